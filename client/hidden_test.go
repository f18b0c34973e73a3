package client_test

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// On go-sdk's own transports the client sees neither progress nor rounds. A busy answer must put
// a write in doubt wherever one of them may have come first, and be retried everywhere else.
func TestBusyAnswerOnATransportThatHidesWork(t *testing.T) {
	type tool struct{ inTwoRounds, givenToken, isLogged, hasIdleTimeout, wantsDoubt bool }
	for name, test := range map[string]tool{
		"plain":            {},
		"logged":           {isLogged: true},
		"idle timeout":     {hasIdleTimeout: true},
		"progress":         {givenToken: true, wantsDoubt: true},
		"later round":      {inTwoRounds: true, wantsDoubt: true},
		"logged and later": {inTwoRounds: true, isLogged: true, wantsDoubt: true},
	} {
		for _, way := range []string{"wrap", "decorator", "middleware", "http"} {
			t.Run(name+"/"+way, func(t *testing.T) {
				var starts atomic.Int32
				server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
				server.AddTool(&mcp.Tool{Name: "send", InputSchema: json.RawMessage(`{"type":"object"}`)},
					func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
						if req.Params.RequestState == "" {
							if starts.Add(1); test.inTwoRounds {
								return &mcp.CallToolResult{RequestState: "half done"}, nil
							}
						}
						if starts.Load() == 1 {
							return &mcp.CallToolResult{IsError: true, StructuredContent: map[string]any{"code": "rate_limited"}}, nil
						}
						return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "sent"}}}, nil
					})

				opts, sdk := &client.Options{Retry: quick}, newSDKClient(nil)
				var outcome client.Outcome
				opts.OnCall = func(context.Context, string, string) client.Trace {
					return client.Trace{End: func(o client.Outcome) { outcome = o }}
				}
				if test.hasIdleTimeout {
					opts.IdleTimeout = time.Minute
				}
				if test.isLogged {
					sdk.AddSendingMiddleware(encodingForALog)
				}
				if way == "middleware" {
					sdk.AddSendingMiddleware(client.Middleware(opts))
				}
				var caller client.Session = dialPlainly(t, sdk, server, way == "http", "")
				switch way {
				case "decorator":
					caller = client.Wrap(struct{ client.Session }{caller}, opts)
				case "wrap", "http":
					caller = client.Wrap(caller, opts)
				}

				params := call("send", "")
				if test.givenToken {
					params.SetProgressToken("mine")
				}
				_, _ = caller.CallTool(t.Context(), params)
				wantEqual(t, "in doubt", outcome.Unknown, test.wantsDoubt)
				wantEqual(t, "started only once", starts.Load() == 1, test.wantsDoubt)
			})
		}
	}
}

// Before protocol 2026-07-28 they hide a tool's question too, which only the time can betray.
func TestBusyAnswerThatMayHaveFollowedAQuestion(t *testing.T) {
	answering := &mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "decline"}, nil
	}}
	for name, test := range map[string]struct {
		sdk        *mcp.ClientOptions
		takes      time.Duration
		wantsDoubt bool
	}{
		"slow, to a client that answers questions":  {answering, 5 * time.Second, true},
		"quick, to a client that answers questions": {answering, 0, false},
		"slow, to one that does not":                {nil, 5 * time.Second, false},
	} {
		bubble(t, name, func(t *testing.T) {
			server := newServer(t, nil)
			server.Script("send", slowly(test.takes, clienttest.Fail("rate_limited")))
			outcome := client.Wrap(dialPlainly(t, newSDKClient(test.sdk), server.MCP(), false, stateful), nil).Do(t.Context(), call("send", ""))
			wantEqual(t, "in doubt", outcome.Unknown, test.wantsDoubt)
			wantEqual(t, "sent only once", outcome.Attempts == 1, test.wantsDoubt)
		})
	}
}

func encodingForALog(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		_, _ = json.Marshal(req.GetParams())
		return next(ctx, method, req)
	}
}

// dialPlainly connects with none of this module's transports.
func dialPlainly(t *testing.T, sdk *mcp.Client, server *mcp.Server, overHTTP bool, version string) *mcp.ClientSession {
	var transport mcp.Transport
	if overHTTP {
		handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
		transport = &mcp.StreamableClientTransport{Endpoint: listen(t, handler).URL}
	} else {
		ours, theirs := mcp.NewInMemoryTransports()
		if _, err := server.Connect(t.Context(), theirs, nil); err != nil {
			t.Fatal(err)
		}
		transport = ours
	}
	session, err := sdk.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}
