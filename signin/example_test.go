package signin_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/signin"
	"github.com/mcpretry/mcpretry/signin/testdata/mock"
)

func Example() {
	site := mock.Start(mock.Settings{})
	defer site.Close()
	dir, _ := os.MkdirTemp("", "tokens")
	defer os.RemoveAll(dir)
	// A real program can pass nil, for the user's own browser and keyring.
	opts := &signin.Options{Dir: dir, Browser: mock.Browse, Prompt: func(context.Context, string, bool) string { return "" }}
	ctx, url := context.Background(), site.URL

	signIn := signin.New(url, opts)
	defer signIn.Close()
	c, err := client.Open(ctx, client.Server{URL: url, Transport: signIn}, nil)
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	site.Expire()
	outcome := c.Do(ctx, &mcp.CallToolParams{Name: "send"})
	fmt.Println(outcome.Class, "after", site.Counts().SignIns, "sign-in and", site.Counts().Refreshes, "refresh")
	// Output: success after 1 sign-in and 1 refresh
}
