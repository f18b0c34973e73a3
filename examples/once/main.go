// Once gives an ordinary go-sdk server idempotency keys, and then loses a reply from it.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency/once"
)

type order struct {
	Item string `json:"item"`
}

type receipt struct {
	Number int64 `json:"number"`
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	var placed atomic.Int64
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "order"}, func(context.Context, *mcp.CallToolRequest, order) (*mcp.CallToolResult, receipt, error) {
		return nil, receipt{placed.Add(1)}, nil
	})
	// This is all that the server needs.
	server.AddReceivingMiddleware(once.Middleware(nil))

	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	web := httptest.NewServer(losingFirstReply(handler))
	defer web.Close()

	c, err := client.Connect(ctx, func(ctx context.Context) (*mcp.ClientSession, error) {
		transport := &mcp.StreamableClientTransport{Endpoint: web.URL, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)}}
		return mcp.NewClient(&mcp.Implementation{Name: "buyer", Version: "1"}, nil).Connect(ctx, transport, nil)
	}, nil)
	if err != nil {
		return err
	}
	defer c.Close()

	outcome := c.Do(ctx, &mcp.CallToolParams{Name: "order", Arguments: order{"tea"}})
	fmt.Printf("%v, replayed: %v; orders placed: %d\n", outcome, outcome.Replayed(), placed.Load())
	return outcome.Err()
}

// losingFirstReply stands for a network that fails after the first tool call has run.
func losingFirstReply(next http.Handler) http.HandlerFunc {
	var lost atomic.Bool
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "tools/call" && !lost.Swap(true) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			fmt.Println("The order is placed, but its reply is lost.")
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	}
}
