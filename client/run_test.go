package client_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

var (
	once    = &client.Options{Retry: retry.Policy{MaxAttempts: 1}}
	failed  = ending{classify.FixAndRetry, "not_found", 1, false}
	held    = ending{classify.Stop, "call_in_doubt", 0, true}
	blocked = ending{classify.Stop, "repeated_call", 0, false}
)

func TestLoopGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", times(20, clienttest.Fail("not_found"))...)
		run := client.WithRun(t.Context(), "run")
		for _, arguments := range []string{`{"a":1,"b":[2]}`, `{ "b": [2.0], "a": 1 }`, `{"a":1,"b":[2],"idempotency_key":"invented"}`} {
			wantEnding(t, c.Do(run, call("pay", arguments)), failed)
			wantEnding(t, c.Do(run, call("read", "")), succeeded(1))
		}
		same := &mcp.CallToolParams{Name: "pay", Arguments: map[string]any{"a": 1, "b": []int{2}}}
		wantEnding(t, c.Do(run, same), blocked)
		if result, err := c.CallTool(run, same); err != nil || !result.IsError {
			t.Errorf("CallTool = %v, %v; want a result for the model", result, err)
		}

		wantEnding(t, c.Do(run, call("pay", `{"a":2,"b":[2]}`)), failed)
		wantEnding(t, c.Do(client.WithRun(t.Context(), "other"), same), failed)
		for range 5 {
			wantEnding(t, c.Do(t.Context(), same), failed)
		}
		time.Sleep(time.Hour)
		wantEnding(t, c.Do(run, same), failed)
	})
}

func TestSuccessResetsTheGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		run := client.WithRun(t.Context(), "run")
		for range 3 {
			server.Script("send", times(2, clienttest.Fail("not_found"))...)
			for _, want := range []ending{failed, failed, succeeded(1)} {
				wantEnding(t, c.Do(run, call("send", "")), want)
			}
		}
	})
}

func TestGuardCountsMalformedArguments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := wrap(t, nil)
		run := client.WithRun(t.Context(), "run")
		for range 3 {
			wantEqual(t, "code", c.Do(run, call("send", `{"cut`)).Code, "invalid_arguments")
		}
		wantEnding(t, c.Do(run, call("send", `{"cut`)), blocked)
	})
}

func TestUnresolvedCallKeepsItsKey(t *testing.T) {
	for name, step := range map[string]clienttest.Step{"in doubt": clienttest.LoseReply(), "gave up": clienttest.Fail("wait_busy")} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, once)
			server.Script("pay", step)
			run := client.WithRun(t.Context(), "run")
			first := c.Do(run, call("pay", `{"a":1,"b":2}`))
			for _, ctx := range []context.Context{t.Context(), client.WithRun(t.Context(), "other")} {
				wantEqual(t, "shared outside the run", c.Do(ctx, call("pay", `{"a":1,"b":2}`)).Key == first.Key, false)
			}
			repeat := c.Do(run, call("pay", `{"b":2,"a":1}`))
			wantEnding(t, repeat, succeeded(1))
			wantEqual(t, "key", repeat.Key, first.Key)
			wantEqual(t, "executions", server.Executions("pay"), 3)
			wantEqual(t, "shared after a success", c.Do(run, call("pay", `{"a":1,"b":2}`)).Key == first.Key, false)
		})
	}
}

func TestDoubtCarriesToTheRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, once)
		server.Script("pay", clienttest.LoseReply(), clienttest.Fail("rate_limited"))
		server.Script("pay", times(3, clienttest.Fail("not_found"))...)
		run := client.WithRun(t.Context(), "run")
		key := c.Do(run, call("pay", "")).Key
		wantEnding(t, c.Do(run, call("pay", "")), ending{classify.RetrySameCall, "rate_limited", 1, true})
		for range 3 {
			wantEnding(t, c.Do(run, call("pay", "")), ending{classify.Stop, "not_found", 1, true})
		}
		last := c.Do(run, call("pay", ""))
		wantEnding(t, last, ending{classify.Stop, "repeated_call", 0, true})
		wantEqual(t, "key", last.Key, key)

		time.Sleep(2 * time.Hour)
		wantEqual(t, "replayed", c.Do(run, call("pay", "")).Replayed(), true)
		wantEqual(t, "keys", len(server.Keys("pay")), 1)
	})
}

func TestRefusedCallDropsItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", clienttest.Fail("not_found"))
		run := client.WithRun(t.Context(), "run")
		refused := c.Do(run, call("pay", ""))
		wantEqual(t, "same key", c.Do(run, call("pay", "")).Key == refused.Key, false)
	})
}

func TestRunMemoryIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := wrap(t, nil)
		fail := func(run int) string {
			return c.Do(client.WithRun(t.Context(), fmt.Sprint(run)), call("send", "[]")).Code
		}
		for range 3 {
			fail(0)
		}
		for run := 1; run < 10_000; run++ {
			fail(run)
		}
		wantEqual(t, "at the limit", fail(0), "repeated_call")
		fail(10_000)
		wantEqual(t, "past the limit", fail(0), "invalid_arguments")
	})
}

func TestEachDoubtfulTwinKeepsItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, &client.Options{Retry: once.Retry, AttemptTimeout: time.Second})
		server.Script("pay", times(2, clienttest.AfterRunning(clienttest.Hang()))...)
		run := client.WithRun(t.Context(), "run")
		inParallel(2, func(int) { c.Do(run, call("pay", "")) })
		for range 2 {
			wantEqual(t, "replayed", c.Do(run, call("pay", "")).Replayed(), true)
		}
		wantEqual(t, "executions", server.Executions("pay"), 2)
	})
}

func TestUnsentRepeatStillReportsTheDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, once)
		server.Script("pay", clienttest.LoseReply())
		run := client.WithRun(t.Context(), "run")
		key := c.Do(run, call("pay", "")).Key
		_ = c.Close()
		repeat := c.Do(run, call("pay", ""))
		wantEnding(t, repeat, ending{classify.Stop, "client_closed", 0, true})
		wantEqual(t, "key", repeat.Key, key)
	})
}
