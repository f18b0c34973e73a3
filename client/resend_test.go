package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

// Each fault meets each kind of tool, on one session that must survive it.
func TestResendTable(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		for _, f := range slices.Concat(httpFaults("7"), toolFaults()) {
			bubble(t, version+"/"+f.name, func(t *testing.T) {
				server := newServer(t, &clienttest.Options{ProtocolVersion: version})
				c := client.Wrap(dial(t, server), &client.Options{AttemptTimeout: time.Minute})
				for _, tool := range []string{"send", "pay", "read", "put"} {
					server.Script(tool, f.step)
					got := c.Do(t.Context(), call(tool, ""))
					want := ending{f.class, f.code, 1, f.mayHaveRun}
					if f.code == "" {
						want.code = got.Code
					}
					if f.class == classify.RetrySameCall {
						want.class = classify.Stop
						if !f.mayHaveRun || tool != "send" {
							want = succeeded(2)
						}
					}
					wantEnding(t, got, want)
					wantNoConnectionError(t, got)
				}
				wantEqual(t, "no duplicate", server.Executions("send") <= 1 && server.Executions("pay") <= 1, true)
				wantEnding(t, c.Do(t.Context(), call("send", another)), succeeded(1))
			})
		}
	}
}

func wantNoConnectionError(t *testing.T, o client.Outcome) {
	t.Helper()
	if !o.Unknown {
		return
	}
	for _, target := range []error{io.EOF, io.ErrUnexpectedEOF, mcp.ErrConnectionClosed, mcp.ErrSessionMissing, &jsonrpc.Error{Code: -32005}} {
		if errors.Is(o.Err(), target) {
			t.Errorf("the error of a call in doubt is %v", target)
		}
	}
}

func TestWithoutHTTPTransportIsStillSafe(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		t.Run(version, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: version, JSONResponse: true})
			c := connect(t, dialHTTP(listen(t, server).URL, version, nil), &client.Options{Retry: quick})
			for _, f := range httpFaults("0") {
				if f.name == "200 wrong id" {
					continue // go-sdk waits for the right one
				}
				for _, tool := range []string{"send", "pay"} {
					before := server.Executions(tool)
					server.Script(tool, f.step)
					got := c.Do(anew(t), call(tool, ""))
					ran := server.Executions(tool) - before
					if ran > 1 || ran == 1 && got.Err() != nil && !got.Unknown {
						t.Errorf("%s: %s ran %d times and gave %v", f.name, tool, ran, got)
					}
					if tool == "pay" && f.class == classify.RetrySameCall && got.Err() != nil {
						t.Errorf("%s: pay gave %v", f.name, got)
					}
					// With a session, go-sdk may report only that the status has ended it.
					denied := version == stateless && slices.Contains([]string{"401", "402", "403 scope"}, f.name)
					if denied && (got.Class != classify.Stop || got.Unknown) || f.name == "429" && got.Err() != nil {
						t.Errorf("%s: %s gave %v", f.name, tool, got)
					}
					wantNoConnectionError(t, got)
					if err := c.Do(t.Context(), call("read", "")).Err(); err != nil {
						t.Fatalf("after %s: %v", f.name, err)
					}
				}
			}
		})
	}
}

func TestDoubtSticksUntilASuccess(t *testing.T) {
	lost := clienttest.LoseReply()
	for name, test := range map[string]struct {
		tool  string
		steps []clienttest.Step
		want  ending
	}{
		"fix":               {"pay", []clienttest.Step{lost, clienttest.Fail("BUDGET_TOO_LOW")}, ending{classify.Stop, "BUDGET_TOO_LOW", 2, true}},
		"stop":              {"pay", []clienttest.Step{lost, clienttest.Fail("unauthorized")}, ending{classify.Stop, "unauthorized", 2, true}},
		"busy":              {"pay", append(times(1, lost), times(4, clienttest.Fail("wait_busy"))...), ending{classify.RetrySameCall, "wait_busy", 5, true}},
		"success":           {"pay", []clienttest.Step{lost, clienttest.Fail("wait_busy")}, succeeded(3)},
		"in flight, no key": {"send", times(5, clienttest.Fail("IDEMPOTENCY_IN_FLIGHT")), ending{classify.Stop, "IDEMPOTENCY_IN_FLIGHT", 1, true}},
		"in flight":         {"pay", append(times(1, lost), times(5, clienttest.Fail("IDEMPOTENCY_IN_FLIGHT"))...), succeeded(7)},
		"a read":            {"read", []clienttest.Step{lost, clienttest.Fail("not_found")}, ending{classify.FixAndRetry, "not_found", 2, true}},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, nil)
			server.Script(test.tool, test.steps...)
			wantEnding(t, c.Do(t.Context(), call(test.tool, "")), test.want)
		})
	}
}

func TestCancellationInFlightIsInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		for tool, class := range map[string]classify.Class{"send": classify.Stop, "pay": classify.RetrySameCall} {
			server.Script(tool, clienttest.AfterRunning(clienttest.Hang()))
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			outcome := c.Do(ctx, call(tool, ""))
			cancel()
			wantEnding(t, outcome, ending{class, "timeout", 1, true})
			wantEqual(t, "is DeadlineExceeded", errors.Is(outcome.Err(), context.DeadlineExceeded), true)
		}
	})
}

func TestOverrides(t *testing.T) {
	yes, no := new(true), new(false)
	for name, test := range map[string]struct {
		opts      client.Options
		tool      string
		arguments string
		resent    bool
		keyedAs   string
	}{
		"a key that the tool does not declare": {tool: "send", arguments: `{"idempotency_key":"k"}`},
		"takes a key":                          {opts: client.Options{AllTools: client.Tool{TakesKey: yes}}, tool: "send", resent: true, keyedAs: "idempotency_key"},
		"names the key":                        {opts: client.Options{Tools: map[string]client.Tool{"send": {KeyArgument: "token"}}}, tool: "send", resent: true, keyedAs: "token"},
		"one tool outranks all":                {opts: client.Options{AllTools: client.Tool{TakesKey: yes}, Tools: map[string]client.Tool{"pay": {TakesKey: no}}}, tool: "pay"},
		"is idempotent":                        {opts: client.Options{Tools: map[string]client.Tool{"send": {Idempotent: yes}}}, tool: "send", resent: true},
		"is not read-only":                     {opts: client.Options{Tools: map[string]client.Tool{"read": {ReadOnly: no}}}, tool: "read"},
		"is not idempotent":                    {opts: client.Options{Tools: map[string]client.Tool{"read": {Idempotent: no}}}, tool: "read"},
		"annotations ignored":                  {opts: client.Options{IgnoreAnnotations: true}, tool: "put"},
		"annotations ignored, key kept":        {opts: client.Options{IgnoreAnnotations: true}, tool: "pay", resent: true, keyedAs: "idempotency_key"},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, &test.opts)
			server.Script(test.tool, clienttest.LoseReply())
			outcome := c.Do(t.Context(), call(test.tool, test.arguments))
			wantEqual(t, "resent", outcome.Attempts == 2, test.resent)
			wantEqual(t, "unknown", outcome.Unknown, !test.resent)
			if test.keyedAs != "" {
				wantEqual(t, "sent", string(server.Requests(test.tool)[1]), fmt.Sprintf("{%q:%q}", test.keyedAs, outcome.Key))
			} else {
				wantEqual(t, "key", outcome.Key, "")
			}
		})
	}
}

func TestRefusedDialIsAlwaysResent(t *testing.T) {
	for _, recorded := range []bool{false, true} {
		server := newServer(t, nil)
		refusals := 0
		var transport http.RoundTripper = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if refusals > 0 {
				refusals--
				return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}}
		if recorded {
			transport = client.HTTPTransport(transport)
		}
		session := must(dialHTTP(listen(t, server).URL, stateless, transport)(t.Context()))
		defer session.Close()
		c := client.Wrap(session, &client.Options{Retry: quick})
		c.Do(t.Context(), call("read", ""))
		refusals = 2
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(3))
		refusals = 5
		wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.RetrySameCall, "connect_failed", 5, false})
	}
}

func TestWrapOfADeadSessionStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
		c := client.Wrap(dial(t, server), nil)
		c.Do(t.Context(), call("read", ""))
		server.Restart()
		wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "session_closed", 1, false})
		outcome := c.Do(t.Context(), call("send", ""))
		wantEnding(t, outcome, ending{classify.Stop, "session_closed", 0, false})
		wantEqual(t, "a framework may reconnect", errors.Is(outcome.Err(), mcp.ErrConnectionClosed), true)
	})
}

func TestOutageSpendsTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		const calls = 300
		server.Script("pay", times(5*calls, clienttest.Status(http.StatusBadGateway, 0))...)
		var last client.Outcome
		for range calls {
			last = c.Do(t.Context(), call("pay", ""))
		}
		wantEqual(t, "reason", last.GaveUp, retry.ErrBudget)
		wantEqual(t, "requests", len(server.Requests("pay")), calls+100)
	})
}
