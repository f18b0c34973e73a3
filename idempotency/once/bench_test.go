package once_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/once"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

// BenchmarkAddedTime makes calls over loopback HTTP to a bare server and to one with keys, in turn,
// so that a busy machine slows both alike. It reports the medians.
func BenchmarkAddedTime(b *testing.B) {
	onStore := func(b *testing.B, open func(context.Context, string) (*sqlstore.Store, error), source string) {
		store, err := open(b.Context(), source)
		if err != nil {
			b.Fatal(err)
		}
		defer store.Close()
		compareWithBare(b, once.Options{Store: store})
	}
	b.Run("memory", func(b *testing.B) { compareWithBare(b, once.Options{}) })
	b.Run("SQLite", func(b *testing.B) { onStore(b, sqlstore.OpenSQLite, filepath.Join(b.TempDir(), "keys.db")) })
	b.Run("PostgreSQL", func(b *testing.B) {
		source, _ := newPostgres(b)
		onStore(b, sqlstore.OpenPostgres, source)
	})
}

func compareWithBare(b *testing.B, opts once.Options) {
	timeBare, timeKeyed := timerOf(b, new(shop).bareServer()), timerOf(b, new(shop).server(opts))
	var bare, keyed []float64
	for n := 0; b.Loop(); n++ {
		bare = append(bare, timeBare(&mcp.CallToolParams{Name: "order", Arguments: map[string]any{"n": n}}))
		keyed = append(keyed, timeKeyed(under(idempotency.NewKey(), n)))
	}
	slices.Sort(bare)
	slices.Sort(keyed)
	base, added := bare[b.N/2], keyed[b.N/2]-bare[b.N/2]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(base, "bare-µs")
	b.ReportMetric(added, "added-µs")
	b.ReportMetric(100*added/base, "added-%")
}

// timerOf returns a function that calls a server, and says how many microseconds that took.
func timerOf(b *testing.B, server *mcp.Server) func(*mcp.CallToolParams) float64 {
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	b.Cleanup(web.Close)
	session, err := newSDK(nil).Connect(b.Context(), &mcp.StreamableClientTransport{Endpoint: web.URL}, nil)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = session.Close() })
	return func(params *mcp.CallToolParams) float64 {
		start := time.Now()
		if result, err := session.CallTool(b.Context(), params); err != nil || result.IsError {
			b.Fatal(jsonOf(result), err)
		}
		return float64(time.Since(start)) / float64(time.Microsecond)
	}
}
