package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
)

func measureKeyed(r *report) {
	const rounds = 41
	session := connectInMemory(r)
	defer session.Close()
	bare, keyed := withoutRetry().wrap(session), withMCPRetry(0).wrap(session)
	if outcome := client.Wrap(session, nil).Do(r.Context(), &mcp.CallToolParams{Name: toolName}); outcome.Key == "" {
		r.Fatalf("the call carries no key: %v", outcome)
	}

	r.table("A keyed call over the in-memory transport", "arguments", "bare µs", "keyed µs", "ratio")
	for _, size := range []struct {
		name         string
		bytes, calls int
	}{
		{"1 KB", 1 << 10, 200},
		{"1 MB", 1 << 20, 2},
	} {
		for _, shape := range []struct {
			name      string
			arguments any
		}{
			{"one string", map[string]any{"text": strings.Repeat("x", size.bytes)}},
			{"many fields", manyFields(size.bytes)},
			{"struct", struct{ Text string }{strings.Repeat("x", size.bytes)}},
			{"raw JSON", encode(r, manyFields(size.bytes))},
		} {
			name := size.name + ", " + shape.name
			params := &mcp.CallToolParams{Name: toolName, Arguments: shape.arguments}
			through := func(call callFunc) func() {
				return func() {
					if !call(context.Background(), params) {
						r.Errorf("%s: a call failed", name)
					}
				}
			}
			times := interleave(rounds, 1, size.calls, through(bare), through(keyed))
			ratio := medianRatio(times[1], times[0])
			r.rowf("%s | %.0f | %.0f | %.2f", name, median(times[0])/1e3, median(times[1])/1e3, ratio)
		}
	}
}

func encode(r *report, arguments any) json.RawMessage {
	text, err := json.Marshal(arguments)
	if err != nil {
		r.Fatal(err)
	}
	return text
}

// manyFields returns arguments of about size bytes, in fields of 64.
func manyFields(size int) map[string]any {
	arguments := map[string]any{}
	for i := range size / 64 {
		arguments[fmt.Sprintf("field%05d", i)] = strings.Repeat("x", 48)
	}
	return arguments
}

// connectInMemory returns a session with a go-sdk server whose one tool takes a
// key. The tool does no work, not even decoding, so none hides the key's cost.
func connectInMemory(r *report) *mcp.ClientSession {
	implementation := &mcp.Implementation{Name: "bench", Version: "0"}
	server := mcp.NewServer(implementation, nil)
	server.AddTool(&mcp.Tool{Name: toolName, InputSchema: map[string]any{
		"type":       "object",
		"properties": map[string]any{idempotency.KeyArgument: map[string]any{"type": "string"}},
	}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return success(), nil
	})

	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	if _, err := server.Connect(r.Context(), serverEnd, nil); err != nil {
		r.Fatal(err)
	}
	session, err := mcp.NewClient(implementation, nil).Connect(r.Context(), clientEnd, nil)
	if err != nil {
		r.Fatal(err)
	}
	return session
}
