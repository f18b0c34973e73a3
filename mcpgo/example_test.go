package mcpgo_test

import (
	"context"
	"fmt"
	"net/http/httptest"

	mcpclient "github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/mcpgo"
)

func ExampleWrap() {
	// This server charges a card, and then loses its reply.
	shop := clienttest.NewServer(nil)
	defer shop.Close()
	shop.AddTool(clienttest.Tool{Name: "charge", TakesKey: true})
	shop.Script("charge", clienttest.LoseReply())
	endpoint := httptest.NewServer(shop)
	defer endpoint.Close()

	inner, err := transport.NewStreamableHTTP(endpoint.URL, transport.WithHTTPBasicClient(mcpgo.HTTPClient(nil)))
	if err != nil {
		panic(err)
	}
	mcpClient := mcpclient.NewClient(mcpgo.Wrap(inner, &client.Options{ForModel: true, HideKey: true}))
	defer mcpClient.Close()

	ctx := context.Background()
	if err := mcpClient.Start(ctx); err != nil {
		panic(err)
	}
	if _, err := mcpClient.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
		panic(err)
	}

	ctx = mcpgo.OnOutcome(ctx, func(outcome client.Outcome) { fmt.Println(outcome) })
	if _, err := mcpClient.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "charge"}}); err != nil {
		panic(err)
	}
	fmt.Println("charged", shop.Executions("charge"), "time")
	// Output:
	// success after 2 attempts
	// charged 1 time
}

func ExampleAdapter() {
	shop := clienttest.NewServer(nil)
	defer shop.Close()
	shop.AddTool(clienttest.Tool{Name: "ship"})
	shop.Script("ship", clienttest.LoseReply())
	endpoint := httptest.NewServer(shop)
	defer endpoint.Close()

	// The tool takes no key. So the run holds back the repeat, although it comes on a new transport.
	adapter := mcpgo.NewAdapter(&client.Options{ForModel: true})
	ctx := client.WithRun(context.Background(), "conversation-1")
	ctx = mcpgo.OnOutcome(ctx, func(outcome client.Outcome) { fmt.Println(outcome.Code, outcome.Unknown) })
	for range 2 {
		inner, err := transport.NewStreamableHTTP(endpoint.URL, transport.WithHTTPBasicClient(mcpgo.HTTPClient(nil)))
		if err != nil {
			panic(err)
		}
		mcpClient := mcpclient.NewClient(adapter.Wrap(inner))
		if err := mcpClient.Start(ctx); err != nil {
			panic(err)
		}
		if _, err := mcpClient.Initialize(ctx, mcp.InitializeRequest{}); err != nil {
			panic(err)
		}
		if _, err := mcpClient.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: "ship"}}); err != nil {
			panic(err)
		}
		_ = mcpClient.Close()
	}
	fmt.Println("shipped", shop.Executions("ship"), "time")
	// Output:
	// connection_lost true
	// call_in_doubt true
	// shipped 1 time
}
