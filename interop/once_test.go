package interop

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency/once"
)

// Both clients check a result against the tool's output schema, a replay's too.
func TestOnceReplaysToOtherClients(t *testing.T) {
	t.Parallel()
	type order struct {
		Item string `json:"item"`
	}
	type receipt struct {
		Number int64 `json:"number"`
	}
	for name, host := range map[string][]string{"typescript": {"node", "hosts/repeat.js"}, "python": {python(), "hosts/repeat.py"}} {
		t.Run(name, func(t *testing.T) {
			var placed atomic.Int64
			server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
			mcp.AddTool(server, &mcp.Tool{Name: "order"}, func(context.Context, *mcp.CallToolRequest, order) (*mcp.CallToolResult, receipt, error) {
				return nil, receipt{placed.Add(1)}, nil
			})
			server.AddReceivingMiddleware(once.Middleware(nil))
			web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
			defer web.Close()

			const want = "item idempotency_key\n1 new\n1 replayed\nidempotency_key_reused new\n"
			output, err := newProgram(t, append(host, web.URL)).command(t.Context()).Output()
			if err != nil || string(output) != want || placed.Load() != 1 {
				t.Errorf("%d orders were placed, and the client printed %q: %v", placed.Load(), output, err)
			}
		})
	}
}
