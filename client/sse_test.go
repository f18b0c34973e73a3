package client_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

func overSSE(server *clienttest.Server) http.Handler {
	return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server.MCP() }, nil)
}

func dialSSE(url string) dialFunc {
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		return newSDKClient(nil).Connect(ctx, &mcp.SSEClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)}}, nil)
	}
}

func TestOlderSSETransport(t *testing.T) {
	server := newServer(t, nil)
	endpoint := listen(t, overSSE(server))
	c := connect(t, dialSSE(endpoint.URL), &client.Options{Retry: quick})
	wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))

	// Progress comes on the shared stream, where only its token says whose it is.
	server.Script("send", clienttest.Progress(time.Millisecond, 20*time.Millisecond, clienttest.Fail("resource_busy")))
	wantEnding(t, c.Do(t.Context(), withToken(call("send", ""))), ending{classify.Stop, "resource_busy", 1, true})

	endpoint.CloseClientConnections()
	wantEqual(t, "after a cut", c.Do(t.Context(), call("pay", "")).Err(), nil)
}

func TestKeyStaysWithItsServerOverSSE(t *testing.T) {
	for next, want := range map[string]ending{
		"/eu":           succeeded(2),
		"/us":           {classify.Stop, "server_changed", 1, true},
		"/eu?project=b": {classify.Stop, "server_changed", 1, true},
	} {
		t.Run(next, func(t *testing.T) {
			server := newServer(t, nil)
			endpoint := listen(t, overSSE(server))
			var hasRun atomic.Bool
			server.AddTool(clienttest.Tool{Name: "pay", TakesKey: true, Run: func(json.RawMessage) map[string]any {
				hasRun.Store(true)
				endpoint.CloseClientConnections()
				return nil
			}})
			c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
				if hasRun.Load() {
					return dialSSE(endpoint.URL + next)(ctx)
				}
				return dialSSE(endpoint.URL + "/eu")(ctx)
			}, &client.Options{Retry: quick})
			outcome := c.Do(t.Context(), call("pay", ""))
			want.attempts = outcome.Attempts // a resend may yet find the dying session
			wantEnding(t, outcome, want)
		})
	}
}

func TestRedirectToAPageIsAStopOverSSE(t *testing.T) {
	for _, status := range []int{302, 307} {
		for location, want := range map[string]ending{
			"/login": {classify.Stop, "sign_in_required", 1, false},
			"/page":  {classify.Stop, "bad_response", 1, true},
		} {
			handler := overSSE(newServer(t, nil))
			var redirects atomic.Bool
			endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == location:
					_, _ = io.WriteString(w, "<html>Hello</html>")
				case redirects.Load() && r.Method == http.MethodPost:
					http.Redirect(w, r, location, status)
				default:
					handler.ServeHTTP(w, r)
				}
			}))
			c := connect(t, dialSSE(endpoint.URL), &client.Options{Retry: quick})
			c.Do(t.Context(), call("read", ""))
			redirects.Store(true)
			wantEnding(t, c.Do(limitedTo(t, time.Minute), call("pay", "")), want)
		}
	}
}
