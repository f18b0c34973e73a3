package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

// Two repeats go under the key of a call in doubt. One is lost, and the other then refused.
func TestOneRepeatsRefusalLeavesTheOthersDoubt(t *testing.T) {
	for _, refusal := range []string{"rate_limited", "not_found"} {
		synctest.Test(t, func(t *testing.T) {
			server, c := wrap(t, &client.Options{Retry: once.Retry, DisablePacing: true})
			server.Script("pay", clienttest.Status(502, 0), clienttest.Progress(0, time.Second, clienttest.Fail(refusal)),
				clienttest.LoseReply(), clienttest.Fail("unauthorized"))
			run := client.WithRun(t.Context(), "run")
			c.Do(run, call("pay", ""))
			go c.Do(run, call("pay", ""))
			synctest.Wait()
			c.Do(run, call("pay", ""))
			time.Sleep(time.Minute)
			wantEnding(t, c.Do(run, call("pay", "")), ending{classify.Stop, "unauthorized", 1, true})
			wantEqual(t, "keys", len(server.Keys("pay")), 1)
		})
	}
}

func TestRepeatGoesUnderTheFirstKey(t *testing.T) {
	bubble(t, "whatever key the model makes up", func(t *testing.T) {
		server, c := wrap(t, once)
		server.Script("pay", clienttest.LoseReply())
		run := client.WithRun(t.Context(), "run")
		c.Do(run, call("pay", `{"idempotency_key":"first"}`))
		wantEqual(t, "key", c.Do(run, call("pay", `{"idempotency_key":"second"}`)).Key, "first")
		wantEqual(t, "executions", server.Executions("pay"), 1)
	})
	bubble(t, "after a seeming refusal and then a sign-out", func(t *testing.T) {
		server, c := wrap(t, once)
		server.Script("pay", clienttest.AfterRunning(errorText("Request failed with status code 429")), answer(401, ""))
		run := client.WithRun(t.Context(), "run")
		c.Do(run, call("pay", ""))
		wantEqual(t, "the second call", c.Do(run, call("pay", "")).Code, "http_401")
		wantEnding(t, c.Do(run, call("pay", "")), succeeded(1))
		wantEqual(t, "executions", server.Executions("pay"), 1)
	})
	bubble(t, "when its operation is tried again outside the run", func(t *testing.T) {
		server, c := wrap(t, once)
		server.Script("pay", clienttest.AfterRunning(errorText("Request failed with status code 429")), answer(401, ""))
		operation := client.WithOperation(t.Context(), "op")
		c.Do(client.WithRun(operation, "run"), call("pay", ""))
		c.Do(client.WithRun(operation, "run"), call("pay", ""))
		wantEnding(t, c.Do(operation, call("pay", "")), succeeded(1))
		wantEqual(t, "executions", server.Executions("pay"), 1)
	})
	bubble(t, "while the first call still retries", func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", clienttest.LoseReply())
		run, first := client.WithRun(t.Context(), "run"), make(chan client.Outcome)
		go func() { first <- c.Do(run, call("pay", "")) }()
		synctest.Wait()
		wantEqual(t, "key", c.Do(run, call("pay", "")).Key, (<-first).Key)
		wantEqual(t, "executions", server.Executions("pay"), 1)
	})
	bubble(t, "and is done once the first call is", func(t *testing.T) {
		server, c := wrap(t, &client.Options{AttemptTimeout: time.Minute})
		server.Script("pay", clienttest.LoseReply(), clienttest.Hang(), clienttest.Step{}, clienttest.Fail("unauthorized"))
		run := client.WithRun(t.Context(), "run")
		go c.Do(run, call("pay", ""))
		synctest.Wait()
		wantEnding(t, c.Do(run, call("pay", "")), ending{classify.Success, "already_done", 2, false})
	})
	for _, listing := range []time.Duration{8 * time.Second, time.Hour} {
		bubble(t, fmt.Sprint("after a restart, with a list that takes ", listing), func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
			c := connect(t, server.Dial, &client.Options{Tools: map[string]client.Tool{"pay": {Retry: once.Retry}, "read": {ReadOnly: new(true)}}})
			server.Script("pay", clienttest.LoseReply())
			run := client.WithRun(t.Context(), "run")
			c.Do(run, call("pay", ""))
			server.Restart()
			delayListings(server.MCP(), listing)
			wantEqual(t, "the read's error", c.Do(run, call("read", "")).Err(), nil)
			// Without a list, nothing says that the key still counts.
			wantEqual(t, "replayed", c.Do(run, call("pay", "")).Replayed(), listing < time.Minute)
			wantEqual(t, "executions", server.Executions("pay"), 1)
		})
	}
	bubble(t, "but not once that has expired", func(t *testing.T) {
		server, c := wrap(t, &client.Options{Retry: once.Retry, Journal: &idempotency.Journal{ReplayWindow: time.Hour}})
		server.Script("pay", clienttest.LoseReply())
		run := client.WithRun(t.Context(), "run")
		c.Do(run, call("pay", ""))
		time.Sleep(2 * time.Hour)
		wantEnding(t, c.Do(run, call("pay", "")), held)
	})
}

func TestGuardStopsOnlyRealLoops(t *testing.T) {
	fails := func(int) clienttest.Step { return clienttest.Fail("not_found") }
	for name, test := range map[string]struct {
		step    func(i int) clienttest.Step
		between func(t *testing.T, c *client.Client, run context.Context)
		opts    client.Options
		sends   int
	}{
		"the same failure":                  {step: fails, sends: 3},
		"a higher threshold":                {step: fails, opts: client.Options{MaxRepeats: 5}, sends: 5},
		"turned off":                        {step: fails, opts: client.Options{MaxRepeats: -1}, sends: 8},
		"throttles":                         {step: func(int) clienttest.Step { return clienttest.Fail("rate_limited") }, sends: 8},
		"busy answers":                      {step: func(int) clienttest.Step { return clienttest.Fail("resource_busy") }, sends: 8},
		"a bare 503":                        {step: func(int) clienttest.Step { return clienttest.Status(503, 0) }, sends: 8},
		"unavailable":                       {step: func(int) clienttest.Step { return clienttest.Fail("UNAVAILABLE") }, sends: 8},
		"a locked database":                 {step: func(int) clienttest.Step { return errorText("database is locked") }, sends: 8},
		"a 500":                             {step: func(int) clienttest.Step { return clienttest.Status(500, 0) }, sends: 3},
		"different errors":                  {step: func(i int) clienttest.Step { return errorText(fmt.Sprint(9-i, " checks fail")) }, sends: 8},
		"new request IDs":                   {step: func(i int) clienttest.Step { return errorText(fmt.Sprint("No such city (req_8f3a91c", i, ")")) }, sends: 3},
		"errors on different lines":         {step: func(i int) clienttest.Step { return errorText(fmt.Sprintf("main.go:1%d:14: test_step fails", i)) }, sends: 8},
		"different details":                 {step: func(i int) clienttest.Step { return structured("The tests fail.", fmt.Sprintf(`{"failing":%d}`, i)) }, sends: 8},
		"long output that ends differently": {step: func(i int) clienttest.Step { return errorText(fmt.Sprint(strings.Repeat("ok\n", 50_000), i)) }, sends: 8},
		"a write between": {step: fails, sends: 8, between: func(t *testing.T, c *client.Client, _ context.Context) {
			c.Do(client.WithRun(t.Context(), "run"), call("send", ""))
		}},
		"a write to another server": {step: fails, sends: 8, between: func(t *testing.T, _ *client.Client, run context.Context) {
			_, other := wrap(t, nil)
			other.Do(run, call("send", ""))
		}},
		"a minute between": {step: fails, sends: 8, between: func(*testing.T, *client.Client, context.Context) { time.Sleep(time.Minute) }},
	} {
		bubble(t, name, func(t *testing.T) {
			test.opts.Retry, test.opts.DisablePacing = once.Retry, true
			server, c := wrap(t, &test.opts)
			run := client.WithRun(t.Context(), "run")
			for i := range 8 {
				server.Script("read", test.step(i))
				c.Do(run, call("read", ""))
				if test.between != nil {
					test.between(t, c, run)
				}
			}
			wantEqual(t, "sends", len(server.Requests("read")), test.sends)
		})
	}
	bubble(t, "two operations", func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", times(8, clienttest.Fail("not_found"))...)
		for i := range 8 {
			wantEnding(t, c.Do(client.WithOperation(client.WithRun(t.Context(), "run"), fmt.Sprint(i)), call("send", "")), failed)
		}
	})
}

func TestCheckSettlesADoubt(t *testing.T) {
	for name, within := range map[string]func(context.Context, string) context.Context{"run": client.WithRun, "operation": client.WithOperation} {
		for finding, want := range map[client.Finding]struct {
			first      ending
			state      idempotency.State
			executions int
		}{
			client.Ran:        {ending{classify.Success, "already_done", 1, false}, idempotency.Done, 0},
			client.DidNotRun:  {ending{classify.RetrySameCall, "http_502", 1, false}, idempotency.Refused, 1},
			client.CannotTell: {ending{classify.Stop, "http_502", 1, true}, idempotency.Pending, 0},
		} {
			bubble(t, fmt.Sprint(name, finding), func(t *testing.T) {
				journal := new(idempotency.Journal)
				server, c := wrap(t, &client.Options{Journal: journal, Check: func(_ context.Context, params *mcp.CallToolParams, o client.Outcome) client.Finding {
					wantEqual(t, "asked about", params.Name == "send" && o.Unknown, true)
					return finding
				}})
				server.Script("send", clienttest.Status(502, 0))
				ctx := within(t.Context(), "id")
				wantEnding(t, c.Do(ctx, call("send", "")), want.first)
				if name == "operation" {
					wantEqual(t, "state", must(journal.Get(ctx, "id")).State, want.state)
				} else if finding == client.Ran {
					want.executions++ // after a success, the same call is a new intent
				}
				c.Do(ctx, call("send", ""))
				wantEqual(t, "executions", server.Executions("send"), want.executions)
			})
		}
		bubble(t, name+" that was held is sent once it is cleared", func(t *testing.T) {
			finding := client.CannotTell
			server, c := wrap(t, &client.Options{Check: func(context.Context, *mcp.CallToolParams, client.Outcome) client.Finding { return finding }})
			server.Script("send", clienttest.Status(502, 0))
			ctx := within(t.Context(), "id")
			c.Do(ctx, call("send", ""))
			finding = client.DidNotRun
			wantEnding(t, c.Do(ctx, call("send", "")), succeeded(1))
		})
	}
}

func TestCheckIsNotAskedAboutItsOwnCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server *clienttest.Server
		var c *client.Client
		asked := 0
		server, c = wrap(t, &client.Options{Check: func(ctx context.Context, _ *mcp.CallToolParams, _ client.Outcome) client.Finding {
			asked++
			wantEqual(t, "the check's call", c.Do(ctx, call("send", `{"look":true}`)).Code, "connection_lost")
			return client.CannotTell
		}})
		server.Script("send", times(9, clienttest.LoseReply())...)
		c.Do(client.WithOperation(t.Context(), "op"), call("send", ""))
		wantEqual(t, "asked", asked, 1)
	})
}

func TestCheckCannotClearAnOperationThatAnotherWorkerIsSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, &client.Options{Check: func(context.Context, *mcp.CallToolParams, client.Outcome) client.Finding { return client.DidNotRun }})
		server.Script("send", clienttest.Progress(0, 4*time.Minute, clienttest.Step{}))
		op := client.WithOperation(t.Context(), "op")
		go c.Do(op, call("send", ""))
		time.Sleep(45 * time.Second)
		wantEnding(t, c.Do(op, call("send", "")), ending{classify.RetrySameCall, "operation_running", 0, true})
		wantEnding(t, c.Do(op, call("send", "")), alreadyDone)
		wantEqual(t, "executions", server.Executions("send"), 1)
	})
}

func TestRefusedWorkerLearnsOfAnother(t *testing.T) {
	for name, test := range map[string]struct {
		other clienttest.Step
		want  ending
	}{
		"that has finished": {clienttest.Step{}, ending{classify.Success, "already_done", 1, false}},
		"that is in doubt":  {clienttest.LoseReply(), ending{classify.Stop, "not_found", 1, true}},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, once)
			server.Script("pay", clienttest.Progress(0, time.Second, clienttest.Fail("not_found")), test.other)
			op, refused := client.WithOperation(t.Context(), "op"), make(chan client.Outcome)
			go func() { refused <- c.Do(op, call("pay", "")) }()
			synctest.Wait()
			c.Do(op, call("pay", ""))
			wantEnding(t, <-refused, test.want)
		})
	}
}

// A stuckStore works until it is told to fail, or to hang as a locked database does.
type stuckStore struct {
	idempotency.MemoryStore
	readsFail, writesHang bool
}

func (s *stuckStore) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	if s.readsFail {
		return idempotency.Entry{}, errDisk
	}
	return s.MemoryStore.Get(ctx, id)
}

func (s *stuckStore) Swap(ctx context.Context, id, revision string, next *idempotency.Entry) (bool, error) {
	if s.writesHang {
		<-ctx.Done()
	}
	return s.MemoryStore.Swap(ctx, id, revision, next)
}

func TestJournalFailureKeepsTheDoubt(t *testing.T) {
	for _, readsFail := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			store := new(stuckStore)
			server, c := wrap(t, &client.Options{Journal: &idempotency.Journal{Store: store}, Retry: once.Retry})
			server.Script("pay", clienttest.LoseReply())
			op := client.WithOperation(t.Context(), "op")
			c.Do(op, call("pay", ""))
			store.readsFail, store.writesHang = readsFail, true
			start := time.Now()
			wantEnding(t, c.Do(op, call("pay", "")), ending{classify.Stop, "journal_failed", 0, true})
			wantEqual(t, "bounded", time.Since(start) <= time.Minute, true)
		})
	}
}

func TestOperationOfTheFirstReleaseNamesNoServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		journal := new(idempotency.Journal)
		digest := must(idempotency.Freeze(json.RawMessage(`{}`))).Digest("pay", idempotency.KeyArgument)
		must(journal.Begin(t.Context(), idempotency.Operation{ID: "op", Tool: "pay", Digest: digest, Key: "stored"}))
		_, c := wrap(t, &client.Options{Name: "shop", Journal: journal})
		outcome := c.Do(client.WithOperation(t.Context(), "op"), call("pay", ""))
		wantEnding(t, outcome, succeeded(1))
		wantEqual(t, "key", outcome.Key, "stored")
	})
}
