package main

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/examples/internal/endpoint"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

// work renders one order. It is the same code in both of the worker's lives.
func work(ctx context.Context, url, journalPath string) error {
	dial := endpoint.Dialer(url, "")
	tools := map[string]client.Tool{"render": {Job: &client.JobDescription{
		ID:         "job_id",
		StatusTool: "render_status",
		State:      "state",
		Succeeded:  []string{"done"},
		Failed:     []string{"failed"},
		Result:     "output",
		Error:      "error",
		PollAfter:  "poll_after",
	}}}

	store, err := sqlstore.OpenSQLite(ctx, journalPath)
	if err != nil {
		return err
	}
	defer store.Close()
	c, err := client.Connect(ctx, dial, &client.Options{Journal: &idempotency.Journal{Store: store}, Tools: tools})
	if err != nil {
		return err
	}
	defer c.Close()

	ctx = client.WithOperation(ctx, "render/order-1042")
	outcome := c.DoAndWait(ctx, &mcp.CallToolParams{Name: "render", Arguments: map[string]any{"scene": "harbour"}}, nil)
	if err := outcome.Err(); err != nil {
		return err
	}
	fmt.Printf("worker: collected %v from %s\n", outcome.Result.StructuredContent, outcome.JobID())
	return nil
}
