package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency/once"
)

func TestCheckKey(t *testing.T) {
	numbered := func(_ string, run int64) any { return run }
	for name, c := range map[string]struct {
		usesOnce bool
		receipt  func(key string, run int64) any
		input    string
		exit     int
		runs     int64
		says     []string
	}{
		"honoured":          {true, numbered, "Y\r\n", exitOK, 2, []string{"row:  ok", "refused (stop idempotency_key_reused", "once:   ok"}},
		"ignored":           {false, numbered, "y\n", exitNotHonoured, 5, []string{"row:  FAILED", "arguments: FAILED", "once:   FAILED"}},
		"any arguments":     {false, func(key string, _ int64) any { return key }, "yes", exitNotHonoured, 5, []string{"row:  ok", "arguments: FAILED"}},
		"always one answer": {false, func(string, int64) any { return "placed" }, "y", exitNotHonoured, 5, []string{"row:  unclear", "once:   unclear"}},
		"no key":            {false, nil, "y", exitBadInput, 0, []string{"--key-argument"}},
		"declined":          {true, numbered, "n\n", exitBadInput, 0, []string{"nothing was sent"}},
		"nobody answers":    {true, numbered, "", exitBadInput, 0, []string{"--yes"}},
	} {
		t.Run(name, func(t *testing.T) {
			var runs atomic.Int64
			server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
			mcp.AddTool(server, &mcp.Tool{Name: "order"}, func(_ context.Context, _ *mcp.CallToolRequest, in map[string]any) (*mcp.CallToolResult, any, error) {
				key, _ := in["idempotency_key"].(string)
				return nil, map[string]any{"receipt": c.receipt(key, runs.Add(1))}, nil
			})
			command := []string{"check-key", "--args", `{"n":1}`, "--other-args", `{"n":2}`}
			if c.usesOnce {
				server.AddReceivingMiddleware(once.Middleware(nil))
			} else if c.receipt != nil {
				command = append(command, "--key-argument", "idempotency_key")
			}
			web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
			defer web.Close()
			config := saveFile(t, "mcp.json", `{"mcpServers":{"shop":{"url":"`+web.URL+`"}}}`)

			for _, where := range [][]string{{"--tool", "order", "--url", web.URL}, {"--tool", "shop__order", "--config", config}} {
				runs.Store(0)
				stdout, stderr, exit := runOnInput(t, c.input, append(command, where...)...)
				for _, text := range c.says {
					if exit != c.exit || runs.Load() != c.runs || !strings.Contains(stdout+stderr, text) {
						t.Errorf("exit code %d after %d runs, want %d after %d and %q:\n%s%s", exit, runs.Load(), c.exit, c.runs, text, stdout, stderr)
					}
				}
			}
		})
	}
}
