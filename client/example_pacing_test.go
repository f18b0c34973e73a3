package client_test

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

// Two clients use one account, and so share its rate limit.
func ExampleOptions_pacer() {
	ctx, server := context.Background(), shop(clienttest.Fail("rate_limited"))
	defer server.Close()
	first, second := must(server.Dial(ctx)), must(server.Dial(ctx))

	shared := &client.Options{Pacer: new(retry.Pacer), MaxInFlight: 64}
	orders, refunds := client.Wrap(first, shared), client.Wrap(second, shared)

	charge := &mcp.CallToolParams{Name: "charge"}
	fmt.Println(orders.Do(ctx, charge).Attempts, refunds.Do(ctx, charge).Attempts)
	// Output: 2 1
}
