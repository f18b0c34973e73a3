// Agentloop is a complete tool loop. Its model is a script, not a language
// model, so that it runs offline and makes the same mistakes every time.
package main

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	server := startServer()
	defer server.Close()
	c, err := client.Connect(ctx, server.Dial, &client.Options{HideKey: true})
	if err != nil {
		return err
	}
	defer c.Close()

	fmt.Println("The model here is a script, not a language model.")
	if err := converse(ctx, c, scriptedModel{}, "conversation-1"); err != nil {
		return err
	}
	doubts, err := c.Doubts(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("\ninvoices sent: %d; calls still in doubt: %d\n", server.Executions("send_invoice"), len(doubts))
	return nil
}

// A model picks the next tool call, or returns nil when it has finished.
type model interface {
	next(tools []*mcp.Tool, results []*mcp.CallToolResult) *mcp.CallToolParams
}

func converse(ctx context.Context, c *client.Client, model model, conversationID string) error {
	ctx = client.WithRun(ctx, conversationID)
	list, err := c.ListTools(ctx, nil)
	if err != nil {
		return err
	}
	var results []*mcp.CallToolResult
	for call := model.next(list.Tools, results); call != nil; call = model.next(list.Tools, results) {
		outcome := c.Do(ctx, call)
		if ctx.Err() != nil {
			return outcome.Err()
		}
		results = append(results, outcome.ForModel())
		show(call, outcome)
	}
	return nil
}

func show(call *mcp.CallToolParams, outcome client.Outcome) {
	told := strings.ReplaceAll(textOf(outcome.ForModel()), "\n", "\n  | ")
	fmt.Printf("\nmodel: %s %s\n%v\n  | %s\n", call.Name, call.Arguments, outcome.Class, told)
}

func textOf(result *mcp.CallToolResult) string {
	var texts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			texts = append(texts, text.Text)
		}
	}
	return strings.Join(texts, "\n")
}
