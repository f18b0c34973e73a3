package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// startMailbox serves a tool that says whose token it was called with.
func startMailbox() *httptest.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "mail"}, nil)
	server.AddTool(bareTool("whoami"), func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		owner := strings.TrimPrefix(req.Extra.Header.Get("Authorization"), "Bearer token-of-")
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: owner}}}, nil
	})
	return httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

func ExampleNewTenants() {
	mailbox := startMailbox()
	defer mailbox.Close()
	url, tokenOf := mailbox.URL, func(user string) string { return "token-of-" + user }

	tenants := client.NewTenants(func(ctx context.Context, user string) (*client.Client, error) {
		header := http.Header{"Authorization": {"Bearer " + tokenOf(user)}}
		return client.Open(ctx, client.Server{URL: url, Header: header}, nil)
	}, nil)
	defer tenants.Close()

	callAs := func(ctx context.Context, user string, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
		c, release, err := tenants.Get(ctx, user)
		if err != nil {
			return nil, err
		}
		defer release()
		return c.CallTool(ctx, params)
	}

	for _, user := range []string{"first-user", "second-user"} {
		result, err := callAs(context.Background(), user, &mcp.CallToolParams{Name: "whoami"})
		fmt.Println(textOf(result), err)
	}
	// Output:
	// first-user <nil>
	// second-user <nil>
}

func ExampleOptions_approve() {
	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "delete_repo"})

	opts := &client.Options{Approve: func(_ context.Context, _ *mcp.CallToolParams, tool client.ToolReport) error {
		if tool.Destructive {
			return errors.New("this account may not delete or overwrite anything")
		}
		return nil
	}}
	c, err := client.Connect(context.Background(), server.Dial, opts)
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	fmt.Println(textOf(c.Do(context.Background(), &mcp.CallToolParams{Name: "delete_repo"}).ForModel()))
	// Output:
	// The call failed (not_approved): this account may not delete or overwrite anything.
	// It was not sent. Do not repeat it or work around the refusal. Tell the user.
}

func ExampleClient_Shutdown() {
	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "send"})
	ctx := context.Background()
	c, err := client.Connect(ctx, server.Dial, &client.Options{Lazy: true})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	fmt.Println("ready:", c.Ready(ctx))
	fmt.Println("drained:", c.Shutdown(ctx))
	late := c.Do(ctx, &mcp.CallToolParams{Name: "send"})
	fmt.Println(late.Code, "- may have run:", late.Unknown)
	// Output:
	// ready: <nil>
	// drained: <nil>
	// client_closed - may have run: false
}
