package once_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency/once"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

func ExampleMiddleware() {
	sent := 0
	server := mcp.NewServer(&mcp.Implementation{Name: "mail", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "send"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		sent++
		return nil, nil, nil
	})
	server.AddReceivingMiddleware(once.Middleware(nil))

	ctx := context.Background()
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, far, nil); err != nil {
		log.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil).Connect(ctx, near, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	for range 2 {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "send", Arguments: map[string]any{"idempotency_key": "7f3c9a1e"}})
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Printf("sent: %d, replayed: %v\n", sent, result.Meta["replayed"] == true)
	}
	// Output:
	// sent: 1, replayed: false
	// sent: 1, replayed: true
}

// Keys in a database outlast a restart, and hold on every replica.
func ExampleOptions() {
	ctx, server := context.Background(), mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)

	store, err := sqlstore.OpenPostgres(ctx, os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer store.Close()
	server.AddReceivingMiddleware(once.Middleware(&once.Options{Store: store}))
}
