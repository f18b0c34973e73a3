package clienttest_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

func ExampleServer() {
	ctx := context.Background()
	opts := &client.Options{Retry: retry.Policy{InitialWait: time.Millisecond}}

	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "charge", TakesKey: true})
	server.Script("charge", clienttest.Fail("rate_limited"), clienttest.Status(429, 0), clienttest.LoseReply())
	c, err := client.Connect(ctx, server.Dial, opts)
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	fmt.Println(c.Do(ctx, &mcp.CallToolParams{Name: "charge"}))
	fmt.Println(server.Executions("charge"), "execution,", len(server.Keys("charge")), "key")
	// Output:
	// success after 4 attempts
	// 1 execution, 1 key
}
