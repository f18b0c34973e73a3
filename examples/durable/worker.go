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

// work charges one order. It is the same code in both of the worker's lives.
func work(ctx context.Context, url, journalPath string) error {
	dial := endpoint.Dialer(url, "")
	store, err := sqlstore.OpenSQLite(ctx, journalPath)
	if err != nil {
		return err
	}
	defer store.Close()
	c, err := client.Connect(ctx, dial, &client.Options{Journal: &idempotency.Journal{Store: store}})
	if err != nil {
		return err
	}
	defer c.Close()

	ctx = client.WithOperation(ctx, "charge/order-1042")
	outcome := c.Do(ctx, &mcp.CallToolParams{Name: "charge", Arguments: map[string]any{"cents": 4200}})
	fmt.Printf("worker: %v, %s, replayed: %v\n", outcome.Class, outcome.JobID(), outcome.Replayed())
	return outcome.Err()
}
