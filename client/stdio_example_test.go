//go:build unix

package client_test

import (
	"context"
	"fmt"
	"log"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// chattyServer is a server in shell that prints a banner and a log line among its
// replies. Its one tool greets.
const chattyServer = `
echo 'Greeter 1.0 is running on stdio'
while read -r line; do
	case $line in
	*'"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"greeter"}}' ;;
	*'"tools/list"'*) reply='"result":{"tools":[{"name":"greet","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*) reply='"result":{"content":[{"type":"text","text":"hello"}]}' ;;
	*'"id":'*) reply='"error":{"code":-32601,"message":"no such method"}' ;;
	*) continue ;;
	esac
	id=${line#*'"id":'}
	echo "received $line"
	echo '{"jsonrpc":"2.0","id":'"${id%%[,\}]*},$reply}"
done`

func ExampleStdioTransport() {
	ctx := context.Background()
	agent := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil)
	c, err := client.Connect(ctx, func(ctx context.Context) (*mcp.ClientSession, error) {
		server := exec.CommandContext(ctx, "sh", "-c", chattyServer)
		return agent.Connect(ctx, client.StdioTransport(server), nil)
	}, nil)
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	result, err := c.CallTool(ctx, &mcp.CallToolParams{Name: "greet"})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	// Output: hello
}
