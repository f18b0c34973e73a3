package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

// scriptedModel makes the mistakes that models make. Like a model, it knows only the text that
// it has been shown.
type scriptedModel struct{}

var doubtID = regexp.MustCompile(`doubt_[a-z0-9]+`)

func (scriptedModel) next(_ []*mcp.Tool, results []*mcp.CallToolResult) *mcp.CallToolParams {
	const (
		invoice  = `{"customer":"acme","cents":4200,"memo":"Consulting work in March."}`
		reworded = `{"customer":"acme","cents":4200,"memo":"For our consulting during March."}`
	)
	switch len(results) {
	case 0: // It misspells the tool.
		return toolCall("send_invoce", invoice)
	case 1: // The invoice goes out, but the reply is lost.
		return toolCall("send_invoice", invoice)
	case 2: // It ignores the warning, and tries again in other words.
		return toolCall("send_invoice", reworded)
	case 3: // It looks for the invoice.
		return toolCall("list_invoices", `{}`)
	case 4: // It reports what it has seen, under the ID that it was told.
		finding := "did_not_run"
		if strings.Contains(textOf(results[3]), "acme") {
			finding = "ran"
		}
		id := doubtID.FindString(textOf(results[2]))
		return toolCall("mcpretry_resolve", fmt.Sprintf(`{"id":%q,"finding":%q}`, id, finding))
	case 5, 6, 7, 8: // It keeps making a call that cannot succeed.
		return toolCall("read_accounts", `{"year":1999}`)
	default:
		return nil
	}
}

func toolCall(name, arguments string) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)}
}

// startServer returns a real go-sdk server whose failures are scripted. Like most tools,
// send_invoice takes no idempotency key.
func startServer() *clienttest.Server {
	var mu sync.Mutex
	var invoices []json.RawMessage
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "send_invoice", Run: func(invoice json.RawMessage) map[string]any {
		mu.Lock()
		defer mu.Unlock()
		invoices = append(invoices, invoice)
		return map[string]any{"number": len(invoices)}
	}})
	server.AddTool(clienttest.Tool{Name: "list_invoices", ReadOnly: true, Run: func(json.RawMessage) map[string]any {
		mu.Lock()
		defer mu.Unlock()
		return map[string]any{"invoices": slices.Clone(invoices)}
	}})
	server.AddTool(clienttest.Tool{Name: "read_accounts", ReadOnly: true})

	server.Script("send_invoice", clienttest.LoseReply())
	leak := clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{
		&mcp.TextContent{Text: "no accounts for that year in postgres://books:hunter2@db.internal/books"},
	}})
	server.Script("read_accounts", leak, leak, leak)
	return server
}
