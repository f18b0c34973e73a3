package interop

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

// The scenarios share one server, in this order, because Python is slow to start.
func TestServerSDKs(t *testing.T) {
	t.Parallel()
	for _, on := range sdks {
		for transport, denial := range on.transports {
			t.Run(on.name+"/"+transport, func(t *testing.T) {
				t.Parallel()
				s := openShop(t, on, transport)
				t.Run("strict schema gets no key", s.strictSchema)
				t.Run("fixable error", s.fixableError)
				t.Run("rejected request", s.rejectedRequest)
				t.Run("unknown tool", s.unknownTool)
				t.Run("unknown resource", s.unknownResource)
				t.Run("busy code", s.busyCode)
				t.Run("bug in the handler", s.handlerBug)
				t.Run("thrown password", s.thrownPassword)
				t.Run("canceled call", s.canceledCall)
				if s.daemon != nil {
					t.Run("oversized request", s.oversizedRequest)
					t.Run("restart", func(t *testing.T) { s.restart(t, denial) })
				}
				t.Run("crash without a key", s.crashWithoutKey)
				t.Run("crash with a key", s.crashWithKey)
			})
		}
	}
}

func (s *shop) strictSchema(t *testing.T) {
	outcome := call(t, s.client, "order", arguments{"quantity": 1})
	expect(t, outcome, ending{class: classify.Success, attempts: 1})
	if outcome.Key != "" {
		t.Error("the call was given a key")
	}
	s.expectRuns(t, "order")

	// That proves something only if a key would have been rejected.
	forced := s.with(t, client.Options{AllTools: client.Tool{TakesKey: new(true)}})
	expect(t, call(t, forced, "order", arguments{"quantity": 1}), ending{class: classify.FixAndRetry, attempts: 1})
	s.expectRuns(t)
}

func (s *shop) fixableError(t *testing.T) {
	outcome := call(t, s.client, "order", arguments{"quantity": 11})
	expect(t, outcome, ending{class: classify.FixAndRetry, code: "OUT_OF_RANGE", attempts: 1})
	expectModelReads(t, outcome, "order at most 10")
	s.expectRuns(t, "order")
}

func (s *shop) rejectedRequest(t *testing.T) {
	for _, args := range []arguments{{"quantity": "many"}, nil} {
		outcome := call(t, s.client, "order", args)
		expect(t, outcome, ending{class: classify.FixAndRetry, attempts: 1})
		expectModelReads(t, outcome, "quantity")
	}
	s.expectRuns(t)
}

func (s *shop) unknownTool(t *testing.T) {
	outcome := call(t, s.client, "ordr", arguments{"quantity": 1})
	expect(t, outcome, ending{class: classify.FixAndRetry, attempts: 1})
	expectModelReads(t, outcome, "The nearest are: order")

	// Some SDKs send a protocol error, which must not end an agent's run.
	result, err := s.client.CallTool(t.Context(), &mcp.CallToolParams{Name: "ordr"})
	if err != nil || !result.IsError {
		t.Errorf("CallTool = %+v, %v; want a result with IsError", result, err)
	}
	s.expectRuns(t)
}

func (s *shop) unknownResource(t *testing.T) {
	hours, err := s.client.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "shop://hours"})
	if err != nil || len(hours.Contents) != 1 || hours.Contents[0].Text != "9 to 5" {
		t.Errorf("reading a resource that exists: %+v, %v", hours, err)
	}

	_, err = s.client.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "shop://nothing"})
	failure, ok := errors.AsType[*client.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *client.Error", err)
	}
	// Wording gives the class, but only a number or code shows that nothing ran.
	expect(t, failure.Outcome, ending{class: classify.FixAndRetry, attempts: 1, unknown: s.unknownResourceHasNoCode})
}

func (s *shop) busyCode(t *testing.T) {
	outcome := call(t, s.client, "charge", nil)
	expect(t, outcome, ending{class: classify.Success, attempts: 2})
	s.expectRuns(t, "charge "+outcome.Key, "charge "+outcome.Key)
}

func (s *shop) handlerBug(t *testing.T) {
	expect(t, call(t, s.client, "buggy", nil), s.bug)
	s.expectRuns(t, "buggy")
}

func (s *shop) thrownPassword(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	c := s.with(t, client.Options{Logger: logger, Audit: true, ForModel: true})

	// The message says that a database cannot be reached, which no change to the
	// arguments would mend, and the handler may have done part of its work.
	outcome := call(t, c, "leaky", nil)
	expect(t, outcome, ending{class: classify.Stop, code: "network_error", attempts: 1, unknown: true})
	if !strings.Contains(outcome.Message(), fakePassword) || log.Len() == 0 {
		t.Fatalf("there is nothing to leak, or nowhere to: message %q, log %q", outcome.Message(), &log)
	}
	logger.Error("the caller's own record", "outcome", outcome, "error", outcome.Err())
	outcome.Release() // or the repeat would be held
	result, err := c.CallTool(t.Context(), &mcp.CallToolParams{Name: "leaky"})
	if err != nil {
		t.Fatal(err)
	}
	s.expectRuns(t, "leaky", "leaky")

	for place, text := range map[string]string{
		"the log":            log.String(),
		"the printed values": fmt.Sprintf("%+v %#v %+v %#v", outcome, outcome, outcome.Err(), outcome.Err()),
		"the encoded value":  encode(t, outcome),
		"ForModel":           encode(t, outcome.ForModel()),
		"CallTool's result":  encode(t, result),
	} {
		if strings.Contains(text, fakePassword) {
			t.Errorf("the password is in %s: %s", place, text)
		}
	}
	if strings.Contains(log.String(), "db.invalid") {
		t.Errorf("the server's text is in the log: %s", &log)
	}
	expectModelReads(t, outcome, "cannot reach postgres://")
}

func (s *shop) canceledCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		defer cancel()
		s.awaitRun(ctx)
	}()
	outcome := s.client.Do(ctx, &mcp.CallToolParams{Name: "slow"})
	expect(t, outcome, ending{class: classify.Stop, code: "canceled", attempts: 1, unknown: true})

	expect(t, call(t, s.client, "order", arguments{"quantity": 1}), ending{class: classify.Success, attempts: 1})
	s.expectRuns(t, "slow", "order")
}

// Most SDKs answer 413 above 4 MiB. The Python ones read it all, and reject the argument.
func (s *shop) oversizedRequest(t *testing.T) {
	outcome := call(t, s.client, "order", arguments{"quantity": strings.Repeat("x", 4<<20+1)})
	expect(t, outcome, ending{class: classify.FixAndRetry, attempts: 1})

	// A Node server stops reading that connection without saying so, and a call
	// written to it would rightly be in doubt. The session itself must survive.
	s.daemon.transport.CloseIdleConnections()
	expect(t, call(t, s.client, "order", arguments{"quantity": 1}), ending{class: classify.Success, attempts: 1})
	s.expectRuns(t, "order")
}

// A denied session proves that the call did not run, so even one without a key is sent again.
func (s *shop) restart(t *testing.T, denial int) {
	s.daemon.restart()
	s.lastDenial.Store(0)
	want := ending{class: classify.Success, attempts: 1}
	if denial != 0 {
		want.attempts++
	}
	expect(t, call(t, s.client, "order", arguments{"quantity": 1}), want)
	s.expectRuns(t, "order")
	if got := int(s.lastDenial.Load()); got != denial {
		t.Errorf("the old session was denied with status %d, want %d", got, denial)
	}
}

func (s *shop) crashWithoutKey(t *testing.T) {
	outcome := call(t, s.client, "die", nil)
	expect(t, outcome, ending{class: classify.Stop, code: "connection_lost", attempts: 1, unknown: true})
	expectModelReads(t, outcome, "may have run")

	expect(t, call(t, s.client, "order", arguments{"quantity": 1}), ending{class: classify.Success})
	s.expectRuns(t, "die", "order")
}

func (s *shop) crashWithKey(t *testing.T) {
	outcome := call(t, s.client, "die_once", nil)
	expect(t, outcome, ending{class: classify.Success})
	s.expectRuns(t, "die_once "+outcome.Key, "die_once "+outcome.Key)
}

func encode(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
