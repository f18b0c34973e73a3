package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

func TestWeakSignIsNoRefusal(t *testing.T) {
	for name, test := range map[string]struct {
		step    clienttest.Step
		unknown bool
	}{
		"a 400 about a session's name":   {answer(400, `{"error":"session_name is too long"}`), false},
		"a 400 that echoes the id":       {answer(400, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32000,"message":"Invalid session ID"}}`), true},
		"a key in use, and we sent none": {clienttest.Fail("idempotency_key_in_use"), true},
		"an expired key":                 {clienttest.Fail("IDEMPOTENCY_EXPIRED"), true},
		"exhausted, with no wait":        {clienttest.Fail("RESOURCE_EXHAUSTED"), true},
		"a throttle in words":            {errorText("Shop API error: 429 Too Many Requests"), false},
	} {
		bubble(t, name, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
			server.Script("send", clienttest.AfterRunning(test.step))
			outcome := connect(t, server.Dial, nil).Do(t.Context(), call("send", ""))
			wantEqual(t, "executions", server.Executions("send"), 1)
			wantEqual(t, "unknown", outcome.Unknown, test.unknown)
		})
	}
}

func TestInferredThrottleResendsWhatIsSafe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		for _, tool := range []string{"read", "put", "pay", "send"} {
			server.Script(tool, errorText("Shop API error: 429 Too Many Requests"))
		}
		for _, tool := range []string{"read", "put", "pay"} {
			wantEnding(t, c.Do(t.Context(), call(tool, "")), succeeded(2))
		}
		outcome := c.Do(t.Context(), call("send", ""))
		wantEnding(t, outcome, ending{classify.RetrySameCall, outcome.Code, 1, false})
		wantText(t, outcome, "Wait 1 s", "check first")
	})
}

func TestUsersCanDistrustTheirGateways503(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := must(classify.New(classify.Codes{"http_503": {Class: classify.RetrySameCall, MayHaveRun: true}}))
		server, c := wrap(t, &client.Options{Rules: rules})
		server.Script("send", clienttest.AfterRunning(clienttest.Status(503, time.Minute)))
		wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "http_503", 1, true})
	})
}

func withToken(params *mcp.CallToolParams) *mcp.CallToolParams {
	params.Meta = mcp.Meta{"progressToken": 7}
	return params
}

func TestBusyAfterTheToolHasBegun(t *testing.T) {
	const tick = time.Millisecond
	busy := clienttest.Fail("wait_busy")
	for _, transport := range []string{"HTTP", "stdio"} {
		t.Run(transport, func(t *testing.T) {
			sdk := accepting(false)
			server := newServer(t, &clienttest.Options{Client: sdk})
			dial := server.Dial
			if transport == "stdio" {
				dial = newStdioHost(t, server, stateless).dialOurs(sdk)
			}
			c := connect(t, dial, &client.Options{Retry: quick, Rules: must(classify.New(classify.Codes{"wait_busy": {Class: classify.RetrySameCall}}))})

			for _, steps := range [][]clienttest.Step{{clienttest.Progress(tick, 20*tick, busy)}, {askToConfirm("1"), busy}} {
				server.Script("send", steps...)
				wantEnding(t, c.Do(anew(t), withToken(call("send", ""))), ending{classify.Stop, "wait_busy", 1, true})
				server.Script("pay", steps...)
				wantEnding(t, c.Do(t.Context(), withToken(call("pay", ""))), succeeded(2))
			}

			// A round that only sheds load is no sign of work, and a build may fail after its progress.
			server.Script("send", shedLoad(), busy)
			wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(2))
			server.Script("send", clienttest.Progress(tick, 20*tick, clienttest.Fail("not_found")))
			wantEnding(t, c.Do(t.Context(), withToken(call("send", ""))), failed)
		})
	}
}

func TestLaterRoundThatIsTurnedAwayIsInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, &clienttest.Options{Client: accepting(false)})
		server.Script("send", askToConfirm("1"), clienttest.Status(413, 0))
		wantEnding(t, client.Wrap(dial(t, server), nil).Do(t.Context(), call("send", "")), ending{classify.Stop, "http_413", 1, true})
	})
}

func TestPaidToolsUnexplainedErrorMayHaveRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, &client.Options{Tools: map[string]client.Tool{"send": {Paid: new(true)}}})
		const bug = "Cannot read properties of undefined"
		server.Script("send", errorText(bug), clienttest.Fail("not_found"))
		wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "", 1, true})
		wantEnding(t, c.Do(t.Context(), call("send", another)), failed)

		server.Script("put", errorText(bug))
		outcome := c.Do(t.Context(), call("put", ""))
		wantEnding(t, outcome, ending{classify.FixAndRetry, "", 1, false})
		wantText(t, outcome, "may have changed something")
	})
}

func TestPaidToolIsNotReadOnlyOnTheServersWord(t *testing.T) {
	for name, test := range map[string]struct {
		opts       client.Options
		executions int
	}{
		"paid":                   {client.Options{Tools: map[string]client.Tool{"read": {Paid: new(true)}}}, 1},
		"and read-only too":      {client.Options{Tools: map[string]client.Tool{"read": {Paid: new(true), ReadOnly: new(true)}}}, 3},
		"among all of its tools": {client.Options{AllTools: client.Tool{Paid: new(true)}}, 3},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, &test.opts)
			server.Script("read", clienttest.LoseReply())
			for range 2 {
				c.Do(client.WithOperation(t.Context(), "op"), call("read", ""))
			}
			wantEqual(t, "executions", server.Executions("read"), test.executions)
		})
	}
}

func storingFailure(code string, failures int32) clienttest.Tool {
	var runs atomic.Int32
	return clienttest.Tool{Name: "pay", TakesKey: true, StoresFailures: true, Try: func(json.RawMessage) (map[string]any, error) {
		if runs.Add(1) > failures {
			return nil, nil
		}
		return map[string]any{"error": map[string]any{"code": code}}, errors.New("no")
	}}
}

func TestStoredFailure(t *testing.T) {
	bubble(t, "is not asked for again and again", func(t *testing.T) {
		server, c := wrap(t, nil)
		server.AddTool(storingFailure("internal_server_error", 9))
		wantEnding(t, c.Do(t.Context(), call("pay", "")), ending{classify.Stop, "internal_server_error", 2, true})
	})
	for name, within := range map[string]func(context.Context, string) context.Context{"run": client.WithRun, "operation": client.WithOperation} {
		for _, code := range []string{"insufficient_funds", "rate_limited"} {
			bubble(t, code+" does not bind the "+name, func(t *testing.T) {
				server, c := wrap(t, nil)
				server.AddTool(storingFailure(code, 1))
				ctx := within(t.Context(), "id")
				wantEqual(t, "class", c.Do(ctx, call("pay", "")).Class, classify.Stop)
				wantEnding(t, c.Do(ctx, call("pay", "")), succeeded(1))
			})
		}
		bubble(t, "without proof of a refusal the "+name+" keeps its key", func(t *testing.T) {
			server, c := wrap(t, nil)
			server.Script("pay", clienttest.AfterRunning(errorText("Cannot read properties of undefined")))
			ctx := within(t.Context(), "id")
			c.Do(ctx, call("pay", ""))
			wantEnding(t, c.Do(ctx, call("pay", "")), succeeded(1))
			wantEqual(t, "executions", server.Executions("pay"), 1)
		})
	}
}

// failOver dials primary and, if that is down, fallback.
func failOver(primary, fallback *clienttest.Server) dialFunc {
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		if session, err := primary.Dial(ctx); err == nil {
			return session, nil
		}
		return fallback.Dial(ctx)
	}
}

func TestKeyStaysWithItsServer(t *testing.T) {
	twoServers := func(t *testing.T, fallbackName string) (primary, fallback *clienttest.Server) {
		return newServer(t, &clienttest.Options{ProtocolVersion: stateful, Name: "shop"}),
			newServer(t, &clienttest.Options{ProtocolVersion: stateful, Name: fallbackName})
	}
	for name, test := range map[string]struct {
		fallbackName, clientName string
		decorate                 bool
	}{
		"another name":                    {fallbackName: "other"},
		"the same name at another URL":    {fallbackName: "shop"},
		"another name under Options.Name": {fallbackName: "other", clientName: "shop"},
		"behind a decorator":              {fallbackName: "other", decorate: true},
	} {
		for _, tool := range []string{"pay", "put"} {
			bubble(t, name+"/"+tool, func(t *testing.T) {
				primary, fallback := twoServers(t, test.fallbackName)
				c := connect(t, failOver(primary, fallback), &client.Options{Name: test.clientName})
				if test.decorate {
					c = client.Wrap(decorated{c}, nil)
				}
				primary.Script(tool, clienttest.LoseReply())
				time.AfterFunc(time.Millisecond, func() { primary.Outage(time.Hour) })
				run := client.WithRun(t.Context(), "run")
				outcome := c.Do(run, call(tool, ""))
				wantEnding(t, outcome, ending{classify.Stop, "server_changed", outcome.Attempts, true})
				if !test.decorate {
					c.Do(run, call("read", ""))
					wantEnding(t, c.Do(run, call(tool, "")), held)
				}
				wantEqual(t, "requests to the fallback", len(fallback.Requests(tool)), 0)
			})
		}
	}
	bubble(t, "a refused call moves under a new key", func(t *testing.T) {
		primary, fallback := twoServers(t, "other")
		c := connect(t, failOver(primary, fallback), nil)
		primary.Script("pay", clienttest.Fail("wait_busy"))
		time.AfterFunc(time.Millisecond, func() { primary.Outage(time.Hour) })
		wantEqual(t, "error", c.Do(t.Context(), call("pay", "")).Err(), nil)
		wantEqual(t, "same key", primary.Keys("pay")[0] == fallback.Keys("pay")[0], false)
	})
	bubble(t, "a refused operation is stored anew before it moves", func(t *testing.T) {
		primary, fallback := twoServers(t, "other")
		c := connect(t, failOver(primary, fallback), nil)
		primary.Script("pay", clienttest.Fail("wait_busy"))
		time.AfterFunc(time.Millisecond, func() { primary.Outage(time.Hour) })
		op := client.WithOperation(t.Context(), "op")
		moved := c.Do(op, call("pay", ""))
		wantEqual(t, "error", moved.Err(), nil)
		wantEqual(t, "the key of the next try", c.Do(op, call("pay", "")).Key, moved.Key)
		wantEqual(t, "payments", fallback.Executions("pay"), 1)
		wantEqual(t, "same key", primary.Keys("pay")[0] == fallback.Keys("pay")[0], false)
	})
	bubble(t, "an operation in doubt stays too", func(t *testing.T) {
		primary, fallback := twoServers(t, "shop")
		c := connect(t, failOver(primary, fallback), nil)
		primary.Script("pay", clienttest.LoseReply())
		time.AfterFunc(time.Millisecond, func() { primary.Outage(time.Hour) })
		op := client.WithOperation(t.Context(), "op")
		c.Do(op, call("pay", ""))
		wantEnding(t, c.Do(op, call("pay", "")), inDoubt)
	})
	t.Run("another query", func(t *testing.T) {
		server, run := newServer(t, nil), client.WithRun(t.Context(), "run")
		url, sdk := listen(t, server).URL, newSDKClient(nil)
		sdk.AddSendingMiddleware(client.Middleware(once))
		server.Script("pay", clienttest.LoseReply())
		for _, query := range []string{"?project=a", "?project=b"} {
			session := must(sdk.Connect(run, &mcp.StreamableClientTransport{Endpoint: url + query, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)}}, nil))
			_, _ = session.CallTool(run, call("pay", ""))
			_ = session.Close()
		}
		wantEqual(t, "keys", len(server.Keys("pay")), 2)
	})
	bubble(t, "a shared journal", func(t *testing.T) {
		primary, fallback := twoServers(t, "shop")
		journal, op := new(idempotency.Journal), client.WithOperation(t.Context(), "op")
		primary.Script("pay", clienttest.LoseReply())
		client.Wrap(dial(t, primary), &client.Options{Name: "eu", Journal: journal, Retry: once.Retry}).Do(op, call("pay", ""))
		outcome := client.Wrap(dial(t, fallback), &client.Options{Name: "us", Journal: journal}).Do(op, call("pay", ""))
		wantEnding(t, outcome, inDoubt)
		wantEqual(t, "key", outcome.Key, "")
	})
}

func TestMiddlewareTellsServersOfOneNameApart(t *testing.T) {
	for _, closeFirst := range []bool{false, true} {
		bubble(t, fmt.Sprint("the first session has ended: ", closeFirst), func(t *testing.T) {
			sdk, run := withMiddleware(1), client.WithRun(t.Context(), "run")
			first, second := newServer(t, nil), newServer(t, nil)
			first.Script("pay", times(5, clienttest.AfterRunning(clienttest.Fail("timeout")))...)
			session := connectInMemory(t, first.MCP(), sdk, stateful)
			_, _ = session.CallTool(run, call("pay", ""))
			if closeFirst {
				_ = session.Close()
			}
			_, err := connectInMemory(t, second.MCP(), sdk, stateful).CallTool(run, call("pay", ""))
			wantEqual(t, "error", err, nil)
			wantEqual(t, "same key", first.Keys("pay")[0] == second.Keys("pay")[0], closeFirst)
		})
	}
	bubble(t, "but knows one whose list is slow", func(t *testing.T) {
		server, run := newServer(t, &clienttest.Options{Client: withMiddleware(1)}), client.WithRun(t.Context(), "run")
		server.Script("send", clienttest.LoseReply())
		for range 2 {
			_, _ = dial(t, server).CallTool(run, call("send", ""))
			delayListings(server.MCP(), 8*time.Second)
		}
		wantEqual(t, "executions", server.Executions("send"), 1)
		time.Sleep(time.Minute)
	})
	bubble(t, "at two URLs", func(t *testing.T) {
		opts := &clienttest.Options{Client: withMiddleware(1)}
		first, second := newServer(t, opts), newServer(t, opts)
		first.Script("pay", times(5, clienttest.LoseReply())...)
		for _, server := range []*clienttest.Server{first, second} {
			session := dial(t, server)
			_, _ = session.CallTool(client.WithRun(t.Context(), "run"), call("pay", ""))
			_ = session.Close()
		}
		wantEqual(t, "same key", first.Keys("pay")[0] == second.Keys("pay")[0], false)
	})
}

func TestNestingKeepsTheInnerClientsFacts(t *testing.T) {
	inner := &client.Options{Tools: map[string]client.Tool{"put": {Idempotent: new(false)}, "pay": {TakesKey: new(false)}, "read": {ReadOnly: new(false)}}}
	outer := &client.Options{Tools: map[string]client.Tool{"other": {ReadOnly: new(true)}, "put": {AttemptTimeout: time.Minute}}}
	for name, nest := range map[string]func(*testing.T) (*clienttest.Server, client.Session){
		"Wrap": func(t *testing.T) (*clienttest.Server, client.Session) { return wrap(t, inner) },
		"a decorator": func(t *testing.T) (*clienttest.Server, client.Session) {
			server, c := wrap(t, inner)
			return server, decorated{c}
		},
		"Middleware": func(t *testing.T) (*clienttest.Server, client.Session) {
			sdk := newSDKClient(nil)
			sdk.AddSendingMiddleware(client.Middleware(inner))
			server := newServer(t, &clienttest.Options{Client: sdk})
			return server, dial(t, server)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			server, session := nest(t)
			c, run := client.Wrap(session, outer), client.WithRun(t.Context(), "run")
			for _, tool := range []string{"put", "pay", "read"} {
				server.Script(tool, clienttest.LoseReply())
				wantEnding(t, c.Do(run, call(tool, "")), ending{classify.Stop, "connection_lost", 1, true})
				wantEqual(t, "the repeat is unknown", c.Do(run, call(tool, "")).Unknown, true)
				wantEqual(t, "requests", len(server.Requests(tool)), 1)
			}

			op := client.WithOperation(t.Context(), "op")
			server.Script("read", clienttest.LoseReply())
			wantEnding(t, c.Do(op, call("read", "")), ending{classify.Stop, "connection_lost", 1, true})
			wantEnding(t, c.Do(op, call("read", "")), inDoubt)
		})
	}
}

func TestOnlyThisSessionsListJustifiesAResend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, c := connectStateful(t)
		d.server.Script("put", clienttest.LoseReply())
		time.AfterFunc(time.Millisecond, func() {
			d.server.Restart()
			countMethods(d.server.MCP(), failListings(99, errors.New("boom")))
		})
		outcome := c.Do(t.Context(), call("put", ""))
		wantEnding(t, outcome, ending{classify.Stop, "unsafe_resend", outcome.Attempts, true})
		wantEqual(t, "executions", d.server.Executions("put"), 1)
	})
}
