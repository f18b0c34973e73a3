package docs_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// This is the README's program, against a server that loses its first reply.
func Example() {
	shop := clienttest.NewServer(nil)
	shop.AddTool(clienttest.Tool{Name: "charge", TakesKey: true})
	shop.Script("charge", clienttest.LoseReply())
	endpoint := httptest.NewServer(shop)
	defer endpoint.Close()
	defer shop.Close()
	ctx, url := context.Background(), endpoint.URL

	c, err := client.Open(ctx, client.Server{URL: url}, nil) // or Command, for a local server
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	outcome := c.Do(ctx, &mcp.CallToolParams{Name: "charge", Arguments: map[string]any{"cents": 4200}})
	switch outcome.Class {
	case classify.Success:
		fmt.Println("charged")
	case classify.FixAndRetry:
		fmt.Println("for the model:", outcome.ForModel().Content)
	default: // stop, or still busy after every attempt
		log.Print(outcome.Err()) // the class and the code, never the payload
	}

	fmt.Println(shop.Executions("charge"), "time")
	// Output:
	// charged
	// 1 time
}
