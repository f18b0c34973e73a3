package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

var (
	alreadyDone     = ending{classify.Success, "already_done", 0, false}
	inDoubt         = ending{classify.Stop, "operation_in_doubt", 0, true}
	conflict        = ending{classify.Stop, "operation_conflict", 0, false}
	conflictInDoubt = ending{classify.Stop, "operation_conflict", 0, true}
)

func TestOperation(t *testing.T) {
	lost, refused := clienttest.LoseReply(), clienttest.Fail("not_found")
	const a, b = `{"cents":1}`, `{"cents":2}`
	for name, test := range map[string]struct {
		tool       string
		steps      []clienttest.Step
		pause      time.Duration
		arguments  string
		want       ending
		executions int
	}{
		"keyed, in doubt":           {"pay", times(1, lost), 0, a, succeeded(1), 1},
		"keyed, done":               {"pay", nil, 0, a, succeeded(1), 1},
		"keyed, replay fails":       {"pay", []clienttest.Step{{}, refused}, 0, a, ending{classify.Success, "already_done", 1, false}, 1},
		"keyed, doubt sticks":       {"pay", []clienttest.Step{lost, refused}, 0, a, ending{classify.Stop, "not_found", 1, true}, 1},
		"keyed, in doubt, expired":  {"pay", times(1, lost), 24 * time.Hour, a, inDoubt, 1},
		"keyed, done, expired":      {"pay", nil, 24 * time.Hour, a, alreadyDone, 1},
		"keyed, another key":        {"pay", times(1, lost), 0, `{"cents":1,"idempotency_key":"mine"}`, conflictInDoubt, 1},
		"unkeyed, in doubt":         {"send", times(1, lost), 0, a, inDoubt, 1},
		"unkeyed, done":             {"send", nil, 0, a, alreadyDone, 1},
		"unkeyed, refused":          {"send", times(1, refused), 0, a, succeeded(1), 1},
		"other arguments, done":     {"pay", nil, 0, b, conflict, 1},
		"other arguments, in doubt": {"send", times(1, lost), 0, b, conflictInDoubt, 1},
		"other arguments, refused":  {"pay", times(1, refused), 0, b, succeeded(1), 1},
		"read-only":                 {"read", nil, 0, b, succeeded(1), 2},
	} {
		bubble(t, name, func(t *testing.T) {
			server, store := newServer(t, nil), new(idempotency.MemoryStore)
			server.Script(test.tool, test.steps...)
			onNewWorker := func(arguments string) client.Outcome {
				c := client.Wrap(dial(t, server), &client.Options{Journal: &idempotency.Journal{Store: store}, Retry: retry.Policy{MaxAttempts: 1}})
				return c.Do(client.WithOperation(t.Context(), "op"), call(test.tool, arguments))
			}
			first := onNewWorker(a)
			time.Sleep(test.pause)
			second := onNewWorker(test.arguments)
			wantEnding(t, second, test.want)
			wantEqual(t, "executions", server.Executions(test.tool), test.executions)
			if second.Attempts > 0 && test.tool == "pay" {
				wantEqual(t, "same key", second.Key == first.Key, test.arguments == a)
			}
			if second.Code == "already_done" {
				wantEqual(t, "replayed", second.Replayed() && second.ForModel() != nil, true)
			}
		})
	}
}

func TestKeyExpiresBetweenAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, &client.Options{Journal: &idempotency.Journal{ReplayWindow: time.Millisecond}})
		server.Script("pay", clienttest.LoseReply())
		wantEnding(t, c.Do(client.WithOperation(t.Context(), "op"), call("pay", "")), ending{classify.Stop, "unsafe_resend", 1, true})
	})
}

func TestTwoOperationsInARunAreTwoIntents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, once)
		server.Script("pay", clienttest.LoseReply())
		run := client.WithRun(t.Context(), "run")
		c.Do(client.WithOperation(run, "order-1"), call("pay", ""))
		for _, id := range []string{"order-2", "order-1"} {
			wantEnding(t, c.Do(client.WithOperation(run, id), call("pay", "")), succeeded(1))
		}
		wantEqual(t, "executions", server.Executions("pay"), 2)
	})
}

func TestFailureBeforeTheJournalReportsEarlierTries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", clienttest.LoseReply())
		pending, done := client.WithOperation(t.Context(), "pending"), client.WithOperation(t.Context(), "done")
		c.Do(pending, call("send", ""))
		c.Do(done, call("send", ""))

		ended, cancel := context.WithCancel(pending)
		cancel()
		wantEnding(t, c.Do(ended, call("send", "")), ending{classify.Stop, "canceled", 0, true})
		_ = c.Close()
		wantEnding(t, c.Do(pending, call("send", "")), ending{classify.Stop, "client_closed", 0, true})
		wantEnding(t, c.Do(done, call("send", "")), alreadyDone)
	})
}

func TestReplayIsNotResentPastTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, &client.Options{Journal: &idempotency.Journal{ReplayWindow: time.Millisecond}})
		server.Script("pay", clienttest.Step{}, clienttest.Fail("wait_busy"))
		ctx := client.WithOperation(t.Context(), "op")
		c.Do(ctx, call("pay", ""))
		wantEnding(t, c.Do(ctx, call("pay", "")), ending{classify.Success, "already_done", 1, false})
	})
}

func TestWrapInheritsAnInnerJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, inner := wrap(t, &client.Options{Journal: new(idempotency.Journal)})
		ctx := client.WithOperation(t.Context(), "op")
		wantEnding(t, client.Wrap(inner, nil).Do(ctx, call("send", "")), succeeded(1))
		wantEnding(t, client.Wrap(inner, nil).Do(ctx, call("send", "")), alreadyDone)
	})
}

// A brokenStore fails every write after the first few.
type brokenStore struct {
	idempotency.MemoryStore
	writesLeft int
}

var errDisk = errors.New("postgres://app:hunter2@db is down")

func (s *brokenStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if s.writesLeft--; s.writesLeft < 0 {
		return false, errDisk
	}
	return s.MemoryStore.Swap(ctx, id, revision, next)
}

func TestStoreFailure(t *testing.T) {
	bubble(t, "before the send", func(t *testing.T) {
		server, c := wrap(t, &client.Options{Journal: &idempotency.Journal{Store: &brokenStore{}}})
		outcome := c.Do(client.WithOperation(t.Context(), "op"), call("pay", ""))
		wantEqual(t, "error", outcome.Err().Error(), "mcpretry: stop journal_failed")
		wantEqual(t, "is the store's", errors.Is(outcome.Err(), errDisk), true)
		wantEqual(t, "requests", len(server.Requests("pay")), 0)
	})
	bubble(t, "after the send", func(t *testing.T) {
		_, c := wrap(t, &client.Options{Journal: &idempotency.Journal{Store: &brokenStore{writesLeft: 1}}})
		ctx := client.WithOperation(t.Context(), "op")
		wantEnding(t, c.Do(ctx, call("send", "")), succeeded(1))
		wantEnding(t, c.Do(ctx, call("send", "")), inDoubt)
	})
}

func TestBadOperationIDIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := wrap(t, nil)
		for _, id := range []string{"", "a\x00b", "\xff", strings.Repeat("x", 513)} {
			wantEnding(t, c.Do(client.WithOperation(t.Context(), id), call("pay", "")), ending{classify.Stop, "invalid_operation", 0, false})
		}
	})
}

func TestKeyOfAnUnprovenTryOutlivesARefusalOfTheCaller(t *testing.T) {
	for name, test := range map[string]struct {
		refusal clienttest.Step
		class   classify.Class
	}{
		"a busy endpoint": {clienttest.Status(429, 0), classify.RetrySameCall},
		"a busy tool":     {clienttest.Fail("rate_limited"), classify.RetrySameCall},
		"a sign-out":      {clienttest.Fail("unauthenticated"), classify.Stop},
	} {
		for scope, within := range map[string]func(context.Context, string) context.Context{"run": client.WithRun, "operation": client.WithOperation} {
			bubble(t, name+"/"+scope, func(t *testing.T) {
				server, c := wrap(t, once)
				server.Script("pay", clienttest.AfterRunning(errorText("Request failed with status code 429")), test.refusal)
				ctx := within(t.Context(), "id")
				wantEqual(t, "class", c.Do(ctx, call("pay", "")).Class, classify.RetrySameCall)
				wantEqual(t, "class", c.Do(ctx, call("pay", "")).Class, test.class)
				wantEnding(t, c.Do(ctx, call("pay", "")), succeeded(1))
				wantEqual(t, "payments", server.Executions("pay"), 1)
			})
		}
	}
}
