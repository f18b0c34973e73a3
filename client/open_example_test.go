package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

func ExampleOpen() {
	shop := clienttest.NewServer(nil)
	shop.AddTool(clienttest.Tool{Name: "order"})
	endpoint := httptest.NewServer(shop)
	defer endpoint.Close()
	defer shop.Close()

	ctx := context.Background()
	c, err := client.Open(ctx, client.Server{URL: endpoint.URL}, nil)
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	outcome := c.Do(ctx, &mcp.CallToolParams{Name: "order"})
	fmt.Println(outcome.Class)
	// Output: success
}
