// Quickstart starts an MCP server of its own and shows all four classes.
package main

import (
	"context"
	"fmt"
	"log"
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
	server := startServer()
	defer server.Close()
	session, err := server.Dial(ctx)
	if err != nil {
		return err
	}
	c := client.Wrap(session, &client.Options{OnAttempt: showAttempt})

	fmt.Println("A paid call meets a busy server:")
	paid := c.Do(ctx, &mcp.CallToolParams{Name: "render_video", Arguments: map[string]any{"seconds": 8}})
	if err := paid.Err(); err != nil {
		return err
	}
	fmt.Printf("  %s: %d requests, %d idempotency key, charged %d time\n", paid.JobID(),
		len(server.Requests("render_video")), len(server.Keys("render_video")), server.Executions("render_video"))

	fmt.Println("\nA call names a tool that is gone, and is repaired:")
	job := map[string]any{"job_id": paid.JobID()}
	if wrong := c.Do(ctx, &mcp.CallToolParams{Name: "job_get", Arguments: job}); wrong.Class == classify.FixAndRetry {
		if err := c.Do(ctx, &mcp.CallToolParams{Name: "job_status", Arguments: job}).Err(); err != nil {
			return err
		}
	}

	fmt.Println("\nA call needs a permission that only a person can grant:")
	denied := c.Do(ctx, &mcp.CallToolParams{Name: "publish_video", Arguments: job})
	fmt.Printf("  %v; sent %d time\n", denied.Err(), len(server.Requests("publish_video")))
	return nil
}

// startServer returns a real go-sdk server whose failures are scripted.
func startServer() *clienttest.Server {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "render_video", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "publish_video", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "job_get", ReadOnly: true})
	server.AddTool(clienttest.Tool{Name: "job_status", ReadOnly: true})
	server.Script("render_video", clienttest.Fail("wait_busy"), clienttest.Fail("wait_busy"))
	server.Script("job_get", clienttest.Fail("tool_not_found"))
	server.Script("publish_video", clienttest.Fail("insufficient_scope"))
	return server
}

func showAttempt(_ context.Context, a client.Attempt) {
	fmt.Printf("  %s, attempt %d: %v", a.Name, a.Outcome.Attempts, a.Outcome.Verdict)
	if a.Again {
		fmt.Printf("; waiting %v", a.Wait.Round(100*time.Millisecond))
	}
	fmt.Println()
}
