package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

func withMiddleware(layers int) *mcp.Client {
	sdk := newSDKClient(nil)
	for range layers {
		sdk.AddSendingMiddleware(client.Middleware(nil))
	}
	return sdk
}

func TestMiddleware(t *testing.T) {
	for _, version := range allVersions {
		bubble(t, version, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: version, Client: withMiddleware(1)})
			session := dial(t, server)

			server.Script("pay", clienttest.Fail("wait_busy"), clienttest.LoseReply())
			arguments := map[string]any{"cents": 5}
			if result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "pay", Arguments: arguments}); err != nil || result.IsError {
				t.Fatalf("CallTool = %v, %v", result, err)
			}
			wantEqual(t, "executions", server.Executions("pay"), 1)
			wantEqual(t, "keys", len(server.Keys("pay")), 1)
			wantEqual(t, "the caller's arguments", len(arguments), 1)

			server.Script("send", clienttest.LoseReply())
			_, err := session.CallTool(t.Context(), call("send", ""))
			if failure, ok := errors.AsType[*client.Error](err); !ok || !failure.Outcome.Unknown || errors.Is(err, io.EOF) {
				t.Errorf("a lost reply gave %v", err)
			}
			if result, err := session.CallTool(t.Context(), call("nope", "")); err != nil || !result.IsError {
				t.Errorf("an unknown tool gave %v, %v", result, err)
			}
			if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 4 {
				t.Errorf("ListTools = %v, %v", list, err)
			}
			if _, err := session.ReadResource(t.Context(), nil); err == nil {
				t.Error("read a resource with no URI")
			}
		})
	}
}

func TestMiddlewareKeepsStatePerSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := &clienttest.Options{Client: withMiddleware(1)}
		keyed, unkeyed := newServer(t, opts), newServer(t, opts)
		unkeyed.AddTool(clienttest.Tool{Name: "pay"})
		for _, server := range []*clienttest.Server{keyed, unkeyed} {
			server.Script("pay", clienttest.LoseReply())
			_, err := dial(t, server).CallTool(t.Context(), call("pay", ""))
			wantEqual(t, "succeeded", err == nil, server == keyed)
			wantEqual(t, "executions", server.Executions("pay"), 1)
		}
	})
}

func TestMiddlewareDoesNotKeepASessionAlive(t *testing.T) {
	sdk, server := withMiddleware(1), newServer(t, nil)
	used := func() weak.Pointer[mcp.ClientSession] {
		clientEnd, serverEnd := mcp.NewInMemoryTransports()
		serverSession, _ := server.MCP().Connect(t.Context(), serverEnd, nil)
		session, _ := sdk.Connect(t.Context(), clientEnd, nil)
		_, err := session.CallTool(t.Context(), call("pay", ""))
		wantEqual(t, "error", errors.Join(err, session.Close(), serverSession.Wait()), nil)
		return weak.Make(session)
	}()
	for i := 0; i < 100 && used.Value() != nil; i++ {
		runtime.Gosched()
		runtime.GC()
	}
	wantEqual(t, "collected", used.Value() == nil, true)
	runtime.KeepAlive(sdk)
}

// decorated hides a client's type, as a user's own wrapper would.
type decorated struct{ client.Session }

func TestNestingDoesNotMultiplyAttempts(t *testing.T) {
	for name, nest := range map[string]func(*testing.T, *clienttest.Server) client.Session{
		"middleware twice": func(t *testing.T, s *clienttest.Server) client.Session { return dial(t, s) },
		"Wrap":             func(t *testing.T, s *clienttest.Server) client.Session { return client.Wrap(dial(t, s), nil) },
		"Wrap twice": func(t *testing.T, s *clienttest.Server) client.Session {
			return client.Wrap(client.Wrap(dial(t, s), nil), nil)
		},
		"Wrap of Connect": func(t *testing.T, s *clienttest.Server) client.Session {
			return client.Wrap(decorated{connect(t, s.Dial, &client.Options{HideKey: true, ForModel: true})}, nil)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{Client: withMiddleware(2)})
			server.Script("pay", times(200, clienttest.Status(502, 0))...)
			_, err := nest(t, server).CallTool(t.Context(), call("pay", ""))
			wantEqual(t, "failed", err != nil, true)
			wantEqual(t, "requests", len(server.Requests("pay")), 5)
			wantEqual(t, "keys", len(server.Keys("pay")), 1)
		})
	}
}

func TestInnerConnectStillRedials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, inner := connectStateful(t)
		c := client.Wrap(inner, nil)
		c.Do(t.Context(), call("read", ""))
		d.server.Restart()
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(2))

		d.server.Restart()
		d.failures.Store(99)
		outcome := c.Do(t.Context(), call("send", ""))
		wantEnding(t, outcome, ending{classify.RetrySameCall, "connect_failed", 1, false})
		wantEqual(t, "dials", d.dials.Load(), 2+5)
	})
}

func TestMiddlewarePanicReachesTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sdk := newSDKClient(nil)
		c := connect(t, newServer(t, &clienttest.Options{Client: sdk}).Dial, &client.Options{MaxInFlight: 1, AttemptTimeout: time.Second})
		sdk.AddSendingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				if params, ok := req.GetParams().(*mcp.CallToolParams); ok && params.Name == "send" {
					panic("mine")
				}
				return next(ctx, method, req)
			}
		})
		func() {
			defer func() { wantEqual(t, "panic", recover(), any("mine")) }()
			c.Do(t.Context(), call("send", ""))
		}()
		wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(1))
	})
}

func TestRunKeepsItsKeyWhenAFrameworkReconnects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, &clienttest.Options{Client: withMiddleware(1)})
		server.Script("pay", times(5, clienttest.LoseReply())...)
		for _, succeeds := range []bool{false, true} {
			_, err := dial(t, server).CallTool(client.WithRun(t.Context(), "run"), call("pay", ""))
			wantEqual(t, "succeeded", err == nil, succeeds)
		}
		wantEqual(t, "executions", server.Executions("pay"), 1)
	})
}

func TestMiddlewareListsWithoutTheCallsMeta(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, &clienttest.Options{Client: withMiddleware(1)})
		server.MCP().AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				wantEqual(t, method+" has the payment", req.GetParams().GetMeta()["x402/payment"] != nil, method == "tools/call")
				return next(ctx, method, req)
			}
		})
		_, err := dial(t, server).CallTool(t.Context(), &mcp.CallToolParams{Name: "pay", Meta: mcp.Meta{"x402/payment": "signed"}})
		wantEqual(t, "error", err, nil)
		wantEqual(t, "keys", len(server.Keys("pay")), 1)
	})
}

// auditing is a decorator that makes a call of its own before each.
type auditing struct {
	client.Session
	log *client.Client
}

func (a auditing) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	if err := a.log.Do(ctx, call("pay", "")).Err(); err != nil {
		return nil, err
	}
	return a.Session.CallTool(ctx, params)
}

func TestADecoratorsOwnCallIsNotNested(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logServer, log := wrap(t, nil)
		logServer.Script("pay", clienttest.LoseReply())
		c := client.Wrap(auditing{dial(t, newServer(t, nil)), log}, nil)
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))
		wantEqual(t, "executions", logServer.Executions("pay"), 1)
	})
}

// renaming is a decorator that offers an inner client's tools under a prefix.
type renaming struct{ client.Session }

func (r renaming) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	renamed := *params
	renamed.Name = strings.TrimPrefix(params.Name, "shop_")
	return r.Session.CallTool(ctx, &renamed)
}

func TestRenamingDecoratorHidesNoDoubtAndMultipliesNothing(t *testing.T) {
	lost, busy := times(1, clienttest.LoseReply()), times(30, clienttest.Fail("rate_limited"))
	for name, test := range map[string]struct {
		steps    []clienttest.Step
		want     ending
		requests int
	}{
		"busy":            {busy, ending{classify.RetrySameCall, "rate_limited", 1, false}, 5},
		"lost, then busy": {append(lost, busy...), ending{classify.Stop, "rate_limited", 1, true}, 5},
		"lost, then fix":  {append(lost, clienttest.Fail("not_found")), ending{classify.Stop, "not_found", 1, true}, 2},
	} {
		bubble(t, name, func(t *testing.T) {
			server, inner := wrap(t, nil)
			server.Script("pay", test.steps...)
			wantEnding(t, client.Wrap(renaming{inner}, nil).Do(t.Context(), call("shop_pay", "")), test.want)
			wantEqual(t, "requests", len(server.Requests("pay")), test.requests)
			wantEqual(t, "keys", len(server.Keys("pay")), 1)
		})
	}
}

func TestDroppedClientIsCollected(t *testing.T) {
	pacer := func() weak.Pointer[retry.Pacer] {
		opts := &client.Options{Pacer: new(retry.Pacer)}
		client.Wrap(&noOpSession{}, opts).Do(t.Context(), call("send", ""))
		return weak.Make(opts.Pacer)
	}()
	runtime.GC()
	wantEqual(t, "what the client held is collected", pacer.Value() == nil, true)
}

// watching is a decorator that reads the outcomes of an inner client.
type watching struct {
	client.Session
	inner *client.Client
	seen  *[]client.Outcome
}

func (w watching) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	outcome := w.inner.Do(ctx, params)
	*w.seen = append(*w.seen, outcome)
	if outcome.Result != nil {
		return outcome.Result, nil
	}
	return nil, outcome.Err()
}

func TestDecoratorThatCallsDoSeesEachAttempt(t *testing.T) {
	for tool, test := range map[string]struct {
		want     ending
		attempts string
	}{
		"pay":  {succeeded(3), "[rate_limited connection_lost ]"},
		"send": {stoppedInDoubt(client.CodeConnectionLost, 2), "[rate_limited connection_lost]"},
	} {
		bubble(t, tool, func(t *testing.T) {
			server, inner := wrap(t, nil)
			server.Script(tool, clienttest.Fail("rate_limited"), clienttest.LoseReply())
			var seen []client.Outcome
			wantEnding(t, client.Wrap(watching{inner, inner, &seen}, nil).Do(t.Context(), call(tool, "")), test.want)
			var codes []string
			for _, attempt := range seen {
				codes = append(codes, attempt.Code)
			}
			wantEqual(t, "attempts", fmt.Sprint(codes), test.attempts)
			wantEqual(t, "executions", server.Executions(tool), 1)
		})
	}
}
