package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

func ExampleNewGroup() {
	ctx := context.Background()
	var members []client.Member
	for _, name := range []string{"web", "wiki"} {
		server := clienttest.NewServer(nil)
		defer server.Close()
		server.AddTool(clienttest.Tool{Name: "search", ReadOnly: true})

		c, err := client.Connect(ctx, server.Dial, &client.Options{Name: name, Lazy: true})
		if err != nil {
			log.Panic(err)
		}
		members = append(members, client.Member{Client: c})
	}
	group, err := client.NewGroup(members, nil)
	if err != nil {
		log.Panic(err)
	}
	defer group.Close()

	list, err := group.ListTools(ctx, nil)
	if err != nil {
		log.Panic(err)
	}
	for _, tool := range list.Tools {
		outcome := group.Do(ctx, &mcp.CallToolParams{Name: tool.Name})
		fmt.Println(tool.Name, outcome.Server(), outcome)
	}
	// Output:
	// web__search web success
	// wiki__search wiki success
}

func ExampleClient_Inspect() {
	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "book", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "get_booking"})
	ctx := context.Background()
	c, err := client.Connect(ctx, server.Dial, nil)
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	reports, err := c.Inspect(ctx)
	if err != nil {
		log.Panic(err)
	}
	for _, report := range reports {
		fmt.Printf("%s: %s (%d warnings)\n", report.Name, report.IfReplyLost, len(report.Warnings))
	}
	// Output:
	// book: sent again under the same key (0 warnings)
	// get_booking: gives up, but may be called again (1 warnings)
}
