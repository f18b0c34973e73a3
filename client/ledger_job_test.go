package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

const (
	jobCutting = `{"phase":"cutting","again_in":20}`
	jobReady   = `{"phase":"ready","output":{"url":"film"}}`
)

// newUnkeyedRenderer is newRenderer for a tool that takes no key.
func newUnkeyedRenderer(t *testing.T, status string) (*clienttest.Server, *client.Options) {
	server, opts := newRenderer(t, status)
	server.AddTool(clienttest.Tool{Name: "render", Run: returning(`{"render":{"id":"r 1"}}`)})
	return server, opts
}

func waitBriefly(ctx context.Context, c *client.Client, arguments string) client.Outcome {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return c.DoAndWait(ctx, call("render", arguments), nil)
}

func TestRunningJobHoldsItsRepeat(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newUnkeyedRenderer(t, jobCutting)
		c, ctx := connect(t, server.Dial, opts), anew(t)
		id := waitBriefly(ctx, c, invitation).DoubtID()
		time.Sleep(time.Minute)
		wantEnding(t, c.Do(ctx, call("look", `{"id":"r 1"}`)), succeeded(1))
		wantEqual(t, "code", c.Do(ctx, finding(id, "did_not_run")).Code, "finding_refused")
		wantEnding(t, c.Do(ctx, call("render", invitation)), heldBack)
		wantEnding(t, waitBriefly(ctx, c, rewording), heldBack)

		server.Script("look", jsonText(jobReady))
		wantEqual(t, "class", waitBriefly(ctx, c, invitation).Class, classify.Success)
		wantEqual(t, "jobs", server.Executions("render"), 1)
		wantEqual(t, "doubts", len(doubtsOf(t, c)), 0)
	})
}

func TestJobThatIsSeenRunningKeepsHoldingWithNoRun(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newUnkeyedRenderer(t, jobCutting)
		c := connect(t, server.Dial, opts)
		for range 10 {
			waitBriefly(t.Context(), c, invitation)
			time.Sleep(5 * time.Minute)
		}
		wantEqual(t, "jobs", server.Executions("render"), 1)
	})
}

func TestJobThatIsBeingFollowedHoldsOnlyARepeat(t *testing.T) {
	for name, c := range map[string]struct {
		run, arguments string
		after          time.Duration
		jobs           int
	}{
		"a repeat":    {"a", invitation, 5 * time.Second, 1},
		"a twin":      {"a", invitation, time.Second / 2, 2},
		"other words": {"a", rewording, 5 * time.Second, 2},
		"with no run": {"", invitation, 5 * time.Second, 2},
	} {
		bubble(t, name, func(t *testing.T) {
			server, opts := newUnkeyedRenderer(t, jobReady)
			server.Script("look", times(2, jsonText(jobCutting))...)
			caller, ctx := connect(t, server.Dial, opts), client.WithRun(t.Context(), c.run)
			inBackground(t, func() { waitBriefly(ctx, caller, invitation) })
			time.Sleep(c.after)
			wantEqual(t, "class", waitBriefly(ctx, caller, c.arguments).Class, classify.Success)
			wantEqual(t, "jobs", server.Executions("render"), c.jobs)
		})
	}
}

func TestReplicaHearsOfAJobThatEndsAtOnce(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newUnkeyedRenderer(t, jobReady)
		server.Script("render", taking(5050*time.Millisecond, clienttest.AfterRunning(jsonText(`{"render":{"id":"r 1"},"again_in":0.001,"phase":"ready"}`))))
		first, replica, ctx := connect(t, server.Dial, opts), connect(t, server.Dial, opts), anew(t)
		inBackground(t, func() { waitBriefly(ctx, first, invitation) })
		time.Sleep(2 * time.Second)
		wantEqual(t, "class", waitBriefly(ctx, replica, invitation).Class, classify.Success)
		wantEqual(t, "jobs", server.Executions("render"), 1)
	})
}

func TestPruneSparesAJobThatNobodyFollowedToItsEnd(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newUnkeyedRenderer(t, jobCutting)
		c, ctx := connect(t, server.Dial, opts), client.WithOperation(t.Context(), "film")
		for want := range 2 {
			waitBriefly(ctx, c, invitation)
			time.Sleep(100 * time.Hour)
			pruned, err := opts.Journal.Prune(ctx, time.Now())
			wantEqual(t, "error", err, nil)
			wantEqual(t, "pruned", pruned, want)
			server.Script("look", jsonText(jobReady))
		}
		wantEqual(t, "jobs", server.Executions("render"), 1)
	})
}

func TestOperationThatAnotherWorkerIsSending(t *testing.T) {
	for takes, want := range map[time.Duration]ending{
		time.Minute: {class: classify.Success, code: client.CodeAlreadyDone},
		time.Hour:   {classify.RetrySameCall, client.CodeOperationRunning, 0, true},
	} {
		bubble(t, takes.String(), func(t *testing.T) {
			server, opts := newServer(t, nil), &client.Options{Journal: new(idempotency.Journal)}
			first, second, ctx := connect(t, server.Dial, opts), connect(t, server.Dial, opts), client.WithOperation(t.Context(), "op")
			server.Script("send", taking(takes, clienttest.Step{}))
			inBackground(t, func() { first.Do(ctx, call("send", invitation)) })
			time.Sleep(time.Second)
			wantEnding(t, second.Do(ctx, call("send", invitation)), want)
			wantEqual(t, "doubts", len(doubtsOf(t, second)), 0)
			wantEqual(t, "requests", len(server.Requests("send")), 1)
		})
	}
}

func TestAnswersOfInFlightUseUpNoAttempt(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", times(7, clienttest.Fail("IDEMPOTENCY_IN_FLIGHT"))...)
		wantEnding(t, c.Do(client.WithOperation(t.Context(), "op"), call("pay", "")), succeeded(8))
	})
}

// A slowStore takes a second over each write, and the write lands whatever its caller is told.
type slowStore struct{ idempotency.MemoryStore }

func (s *slowStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	won, _ := s.MemoryStore.Swap(context.WithoutCancel(ctx), id, revision, next)
	time.Sleep(time.Second)
	return won, ctx.Err()
}

func TestDeadlineDuringTheJournalsWriteLeavesNoDoubt(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, c := wrap(t, &client.Options{Journal: &idempotency.Journal{Store: new(slowStore)}})
		for _, ctx := range []context.Context{client.WithOperation(t.Context(), "op"), anew(t)} {
			hurried, cancel := context.WithTimeout(ctx, time.Second/2)
			o := c.Do(hurried, call("send", invitation))
			cancel()
			wantEqual(t, "Unknown", o.Unknown, false)
			wantEnding(t, c.Do(ctx, call("send", invitation)), succeeded(1))
		}
		wantEqual(t, "executions", server.Executions("send"), 2)
	})
}
