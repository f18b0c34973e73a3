package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// scriptedModel forgets a prefix, looks up an order, charges for it and mails the receipt.
type scriptedModel struct {
	turn int
	call *mcp.CallToolParams
	err  error
}

// plan picks the next call from the tools, or reports false when there is none.
func (m *scriptedModel) plan(list *mcp.ListToolsResult, err error) bool {
	script := [][2]string{
		{"get_order", `{"id":1042}`},
		{"shop__get_order", `{"id":1042}`},
		{"shop__charge", `{"order":1042}`},
		{"mail__send", `{"to":"acme","receipt":1042}`},
	}
	if m.err = err; err != nil || m.turn == len(script) {
		return false
	}
	if m.turn == 0 {
		fmt.Print("tools:")
		for _, tool := range list.Tools {
			fmt.Print(" ", tool.Name)
		}
		fmt.Println()
	}
	name, arguments := script[m.turn][0], script[m.turn][1]
	m.turn, m.call = m.turn+1, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)}
	fmt.Printf("\nmodel: %s %s\n", name, arguments)
	return true
}

func (*scriptedModel) read(result *mcp.CallToolResult) {
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			fmt.Println("  |", strings.ReplaceAll(text.Text, "\n", "\n  | "))
		}
	}
}
