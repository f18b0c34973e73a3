package main

import (
	"encoding/json"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

// scriptedModel misspells a tool, repeats a paid call whose reply was lost, and
// then repeats a hopeless call.
type scriptedModel struct{}

func (*scriptedModel) next(_ []*mcp.Tool, results []*mcp.CallToolResult) *mcp.CallToolParams {
	script := [][2]string{
		{"send_invoce", `{"customer":"acme","cents":4200}`},
		{"send_invoice", `{"customer":"acme","cents":4200}`},
		{"send_invoice", `{"cents":4200, "customer":"acme"}`},
		{"read_ledger", `{}`},
		{"read_ledger", `{}`},
		{"read_ledger", `{}`},
		{"read_ledger", `{}`},
	}
	if len(results) == len(script) {
		return nil
	}
	turn := script[len(results)]
	return &mcp.CallToolParams{Name: turn[0], Arguments: json.RawMessage(turn[1])}
}

// shortPolicy gives up soon, so that the model gets to repeat a call.
func shortPolicy() retry.Policy {
	return retry.Policy{MaxAttempts: 2, InitialWait: 10 * time.Millisecond}
}

func startServer() *clienttest.Server {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "send_invoice", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "read_ledger", ReadOnly: true})
	server.Script("send_invoice", clienttest.LoseReply(), clienttest.LoseReply())
	leak := clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{
		&mcp.TextContent{Text: "no ledger for that year in postgres://ledger:hunter2@db.internal/books"},
	}})
	server.Script("read_ledger", leak, leak, leak)
	return server
}
