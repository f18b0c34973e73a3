package client_test

import (
	"context"
	"testing"

	"github.com/cenkalti/backoff/v4"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// noOpSession answers at once, so that only the client's own work is left.
type noOpSession struct {
	client.Session
	result mcp.CallToolResult
}

func (s *noOpSession) CallTool(context.Context, *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	return &s.result, nil
}

func (*noOpSession) ListTools(context.Context, *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	return &mcp.ListToolsResult{Tools: []*mcp.Tool{{Name: "send"}}}, nil
}

// InitializeResult names a protocol whose calls have no rounds. Where they may, and the transport
// would hide them, counting those takes six allocations more.
func (*noOpSession) InitializeResult() *mcp.InitializeResult {
	return &mcp.InitializeResult{ProtocolVersion: stateful}
}

func TestSuccessAllocatesTwice(t *testing.T) {
	c, ctx := client.Wrap(&noOpSession{}, nil), t.Context()
	for _, arguments := range []any{nil, map[string]any{"a": 1}, &struct{ A int }{1}} {
		params := &mcp.CallToolParams{Name: "send", Arguments: arguments}
		wantEqual(t, "allocations of Do", testing.AllocsPerRun(100, func() { c.Do(ctx, params) }), 2)
		wantEqual(t, "allocations of CallTool", testing.AllocsPerRun(100, func() { _, _ = c.CallTool(ctx, params) }), 2)
	}
}

func BenchmarkSuccess(b *testing.B) {
	var session client.Session = &noOpSession{}
	c, ctx := client.Wrap(session, nil), b.Context()
	params := &mcp.CallToolParams{Name: "send", Arguments: map[string]any{"a": 1}}
	b.Run("Do", func(b *testing.B) {
		for b.Loop() {
			c.Do(ctx, params)
		}
	})
	b.Run("CallTool", func(b *testing.B) {
		for b.Loop() {
			_, _ = c.CallTool(ctx, params)
		}
	})
	b.Run("backoff.Retry", func(b *testing.B) {
		for b.Loop() {
			_ = backoff.Retry(func() error {
				_, err := session.CallTool(ctx, params)
				return err
			}, backoff.WithContext(backoff.NewExponentialBackOff(), ctx))
		}
	})
}
