// Adcp creates a media buy with an AdCP seller:
//
//	ADCP_URL=… ADCP_TOKEN=… go run ./examples/adcp REQUEST.json
//
// The file holds the arguments of create_media_buy, without idempotency_key. A
// real seller will book it. Without ADCP_URL the program runs against a local
// stand-in, which refuses a low budget and then loses a reply.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/examples/internal/endpoint"
	"github.com/mcpretry/mcpretry/retry"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	dial, isStandIn, stop := endpoint.FromEnv("ADCP_URL", "ADCP_TOKEN", standIn)
	defer stop()
	requests := []json.RawMessage{[]byte(`{"packages":[{"budget":100}]}`), []byte(`{"packages":[{"budget":5000}]}`)}
	switch {
	case len(args) == 1:
		request, err := os.ReadFile(args[0])
		if err != nil {
			return err
		}
		requests = []json.RawMessage{request}
	case !isStandIn || len(args) > 1:
		return errors.New("usage: adcp REQUEST.json")
	}
	if isStandIn {
		fmt.Println("ADCP_URL is not set, so this is a local stand-in.")
	}

	c, err := client.Connect(ctx, dial, &client.Options{
		// Sellers require the key without declaring it in their schemas.
		Tools: map[string]client.Tool{"create_media_buy": {TakesKey: new(true)}},
		Retry: retry.Policy{InitialWait: 250 * time.Millisecond},
	})
	if err != nil {
		return err
	}
	defer c.Close()

	for _, request := range requests {
		outcome := c.Do(ctx, &mcp.CallToolParams{Name: "create_media_buy", Arguments: request})
		fmt.Printf("%v, replayed: %v\n", outcome, outcome.Replayed())
		if refusal := outcome.AdCP(); refusal != nil {
			fmt.Printf("  field %q, suggestion %q\n", refusal.Field, refusal.Suggestion)
		}
		err = outcome.Err()
	}
	return err
}

func standIn() *clienttest.Server {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "create_media_buy", TakesKey: true})
	server.Script("create_media_buy", clienttest.Reply(&mcp.CallToolResult{
		IsError: true,
		StructuredContent: map[string]any{"adcp_error": map[string]any{
			"code": "BUDGET_TOO_LOW", "message": "The budget is under the floor.", "recovery": "correctable",
			"field": "packages[0].budget", "suggestion": "Raise it to 5000.",
		}},
	}), clienttest.LoseReply())
	return server
}
