// Quickstart starts an MCP server of its own. It shows what a lost reply does with and without
// mcpretry, and then the other ways in which a call can end.
package main

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	fmt.Println("Without mcpretry, a reply is lost and the model repeats its call:")
	bare := startServer()
	defer bare.Close()
	session, err := bare.Dial(ctx)
	if err != nil {
		return err
	}
	emailTwice(ctx, session)
	fmt.Printf("  emails sent: %d\n", bare.Executions("send_email"))

	fmt.Println("\nWith mcpretry, the repeat is held:")
	server := startServer()
	defer server.Close()
	c, err := client.Connect(ctx, server.Dial, &client.Options{OnAttempt: showWait})
	if err != nil {
		return err
	}
	defer c.Close()
	emailTwice(ctx, c)
	fmt.Printf("  emails sent: %d\n", server.Executions("send_email"))

	fmt.Println("\nA tool that takes an idempotency key is safe to retry, even after a lost reply:")
	paid := c.Do(ctx, &mcp.CallToolParams{Name: "render_video", Arguments: map[string]any{"seconds": 8}})
	if err := paid.Err(); err != nil {
		return err
	}
	fmt.Printf("  %v: %d requests, %d key, charged %d time\n", paid.Class,
		len(server.Requests("render_video")), len(server.Keys("render_video")), server.Executions("render_video"))

	fmt.Println("\nA call that names a tool which is gone is the model's to fix:")
	job := map[string]any{"job_id": paid.JobID()}
	if wrong := c.Do(ctx, &mcp.CallToolParams{Name: "job_get", Arguments: job}); wrong.Class == classify.FixAndRetry {
		fmt.Println("  job_get:", wrong)
		fmt.Println("  job_status:", c.Do(ctx, &mcp.CallToolParams{Name: "job_status", Arguments: job}))
	}

	fmt.Println("\nA call that needs a person's permission is not retried:")
	fmt.Println("  publish_video:", c.Do(ctx, &mcp.CallToolParams{Name: "publish_video", Arguments: job}))
	return nil
}

// emailTwice does what a model does after a failure: it makes the same call again. The session
// is go-sdk's own, or the client that takes its place.
func emailTwice(ctx context.Context, session client.Session) {
	email := &mcp.CallToolParams{Name: "send_email", Arguments: map[string]any{"to": "ada@example.com"}}
	for range 2 {
		switch result, err := session.CallTool(ctx, email); {
		case err != nil:
			fmt.Println("  send_email:", err)
		case result.IsError:
			fmt.Println("  send_email:", firstLine(result))
		default:
			fmt.Println("  send_email: success")
		}
	}
}

func firstLine(result *mcp.CallToolResult) string {
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			line, _, _ := strings.Cut(text.Text, "\n")
			return line
		}
	}
	return ""
}

// startServer returns a real go-sdk server whose failures are scripted.
func startServer() *clienttest.Server {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "send_email"})
	server.AddTool(clienttest.Tool{Name: "render_video", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "publish_video", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "job_get", ReadOnly: true})
	server.AddTool(clienttest.Tool{Name: "job_status", ReadOnly: true})
	server.Script("send_email", clienttest.LoseReply())
	server.Script("render_video", clienttest.Fail("wait_busy"), clienttest.LoseReply())
	server.Script("job_get", clienttest.Fail("tool_not_found"))
	server.Script("publish_video", clienttest.Fail("insufficient_scope"))
	return server
}

func showWait(_ context.Context, a client.Attempt) {
	if a.Again {
		fmt.Printf("  %s, attempt %d: %v; waiting %v\n", a.Name, a.Outcome.Attempts, a.Outcome.Verdict, a.Wait.Round(100*time.Millisecond))
	}
}
