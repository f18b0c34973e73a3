package once_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/once"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

// BenchmarkCall has a whole call over loopback HTTP, without the middleware and with it.
func BenchmarkCall(b *testing.B) {
	run := func(b *testing.B, server *mcp.Server, params func(n int) *mcp.CallToolParams) {
		web := httptest.NewServer(stateless(server))
		defer web.Close()
		session, err := newSDK(nil).Connect(b.Context(), &mcp.StreamableClientTransport{Endpoint: web.URL}, nil)
		if err != nil {
			b.Fatal(err)
		}
		defer session.Close()
		for n := 0; b.Loop(); n++ {
			if result, err := session.CallTool(b.Context(), params(n)); err != nil || result.IsError {
				b.Fatal(jsonOf(result), err)
			}
		}
	}
	keyed := func(n int) *mcp.CallToolParams { return under(idempotency.NewKey(), n) }
	onStore := func(b *testing.B, open func(context.Context, string) (*sqlstore.Store, error), source string) {
		store, err := open(b.Context(), source)
		if err != nil {
			b.Fatal(err)
		}
		defer store.Close()
		run(b, new(shop).server(once.Options{Store: store}), keyed)
	}
	b.Run("bare", func(b *testing.B) { run(b, new(shop).bareServer(), plain) })
	b.Run("memory", func(b *testing.B) { run(b, new(shop).server(once.Options{}), keyed) })
	b.Run("SQLite", func(b *testing.B) { onStore(b, sqlstore.OpenSQLite, filepath.Join(b.TempDir(), "keys.db")) })
	b.Run("PostgreSQL", func(b *testing.B) {
		source, _ := newPostgres(b)
		onStore(b, sqlstore.OpenPostgres, source)
	})
}

// BenchmarkMiddleware has the middleware alone, in memory, around a handler that does nothing.
func BenchmarkMiddleware(b *testing.B) {
	handle := once.Middleware(nil)(func(_ context.Context, method string, _ mcp.Request) (mcp.Result, error) {
		if method == "tools/list" {
			return &mcp.ListToolsResult{Tools: []*mcp.Tool{{Name: "order"}}}, nil
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: `{"n":1}`}}, StructuredContent: json.RawMessage(`{"n":1}`)}, nil
	})
	for n := 0; b.Loop(); n++ {
		params := &mcp.CallToolParamsRaw{Name: "order", Arguments: fmt.Appendf(nil, `{"n":1,"idempotency_key":"%036d"}`, n)}
		if _, err := handle(b.Context(), "tools/call", &mcp.CallToolRequest{Params: params}); err != nil {
			b.Fatal(err)
		}
	}
}
