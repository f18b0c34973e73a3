package once_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency/once"
)

type order struct {
	N int64 `json:"n"`
}

// Work is what the tool "order" does after it has counted its run.
type work func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error)

func failWith(err error) work {
	return func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return nil, err }
}

// A shop counts the runs of its tool, on however many servers.
type shop struct {
	work work // may be nil
	runs atomic.Int64
}

func (s *shop) bareServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "order"}, func(ctx context.Context, req *mcp.CallToolRequest, o order) (result *mcp.CallToolResult, _ order, err error) {
		s.runs.Add(1)
		if s.work != nil {
			result, err = s.work(ctx, req)
		}
		return result, o, err
	})
	return server
}

func (s *shop) server(opts once.Options) *mcp.Server {
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	server := s.bareServer()
	server.AddReceivingMiddleware(once.Middleware(&opts))
	return server
}

func (s *shop) wantRuns(t *testing.T, want int64) {
	t.Helper()
	if got := s.runs.Load(); got != want {
		t.Errorf("the handler ran %d times, want %d", got, want)
	}
}

func newSDK(opts *mcp.ClientOptions) *mcp.Client {
	return mcp.NewClient(&mcp.Implementation{Name: "buyer", Version: "1"}, opts)
}

func connect(t *testing.T, server *mcp.Server, opts *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	near, far := mcp.NewInMemoryTransports()
	served, err := server.Connect(t.Context(), far, nil)
	if err != nil {
		t.Fatal(err)
	}
	session, err := newSDK(opts).Connect(t.Context(), near, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = session.Close(), served.Wait() })
	return session
}

func under(key any, n any) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: "order", Arguments: map[string]any{"n": n, "idempotency_key": key}}
}

// want makes a call, and checks its verdict under the built-in rules and its replay marker.
func want(t *testing.T, session *mcp.ClientSession, params *mcp.CallToolParams, verdict string) *mcp.CallToolResult {
	t.Helper()
	result, err := session.CallTool(t.Context(), params)
	if err != nil {
		t.Fatal(err)
	}
	v := (*classify.Rules)(nil).Classify(classify.Response{Result: result, Arguments: params.Arguments})
	got := v.Class.String()
	if v.Code != "" {
		got += " " + v.Code
	}
	if v.MayHaveRun {
		got += ", may have run"
	}
	if (client.Outcome{Result: result}).Replayed() {
		got += ", replayed"
	}
	if got != verdict {
		t.Errorf("got %q, want %q: %.400s", got, verdict, jsonOf(result))
	}
	return result
}

func jsonOf(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

const (
	ran      = "success"
	replayed = "success, replayed"
	reused   = "stop idempotency_key_reused"
	doubt    = "stop idempotency_outcome_unknown, may have run"

	doubtAgain = doubt + ", replayed"
)
