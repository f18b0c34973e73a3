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
				var caller client.Session = dialPlainly(t, sdk, server, way == "http")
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

func encodingForALog(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		_, _ = json.Marshal(req.GetParams())
		return next(ctx, method, req)
	}
}

// dialPlainly connects with none of this module's transports.
func dialPlainly(t *testing.T, sdk *mcp.Client, server *mcp.Server, overHTTP bool) *mcp.ClientSession {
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
	session, err := sdk.Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}
