package client_test

import (
	"context"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// A meteredSession counts the tool calls that are sent on it.
type meteredSession struct {
	*mcp.ClientSession
	sends int
}

func (s *meteredSession) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	s.sends++
	return s.ClientSession.CallTool(ctx, params)
}

func ExampleConnectLive() {
	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "search"})

	ctx := context.Background()
	c, err := client.ConnectLive(ctx, func(ctx context.Context) (client.LiveSession, error) {
		session, err := server.Dial(ctx)
		if err != nil {
			return nil, err
		}
		return &meteredSession{ClientSession: session}, nil
	}, nil)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer c.Close()

	outcome := c.Do(ctx, &mcp.CallToolParams{Name: "search"})
	live, err := c.Live(ctx)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(outcome, live.(*meteredSession).sends)
	// Output: success 1
}
