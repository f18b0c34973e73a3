// Adcp creates a media buy with an AdCP seller:
//
//	ADCP_URL=… ADCP_TOKEN=… go run ./examples/adcp REQUEST.json
//
// The file holds the arguments of create_media_buy, without idempotency_key. A
// real seller will book it, and the program waits for that. Without ADCP_URL it runs
// against a local stand-in, which refuses a low budget, loses a reply, and then
// takes a moment to approve the buy.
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

	// The seller's own declaration says whether it honours idempotency keys.
	c, err := client.Connect(ctx, dial, &client.Options{Retry: retry.Policy{InitialWait: 50 * time.Millisecond}})
	if err != nil {
		return err
	}
	defer c.Close()

	for _, request := range requests {
		outcome := c.DoAndWait(ctx, &mcp.CallToolParams{Name: "create_media_buy", Arguments: request}, nil)
		fmt.Printf("%v, task %q\n", outcome, outcome.JobID())
		if refusal := outcome.AdCP(); refusal != nil {
			fmt.Printf("  field %q, suggestion %q\n", refusal.Field, refusal.Suggestion)
		}
		err = outcome.Err()
	}
	return err
}

func standIn() *clienttest.Server {
	server := clienttest.NewServer(nil)
	answer := func(content map[string]any) func(json.RawMessage) map[string]any {
		return func(json.RawMessage) map[string]any { return content }
	}
	server.AddTool(clienttest.Tool{Name: "get_adcp_capabilities", Run: answer(map[string]any{
		"adcp": map[string]any{"idempotency": map[string]any{"supported": true, "replay_ttl_seconds": 3600}},
	})})
	server.AddTool(clienttest.Tool{Name: "create_media_buy", TakesKey: true, Run: answer(map[string]any{
		"status": "submitted", "task_id": "task_1",
	})})
	server.AddTool(clienttest.Tool{Name: "get_task_status", Run: answer(map[string]any{
		"status": "completed", "result": map[string]any{"media_buy_id": "buy_1"},
	})})
	server.Script("create_media_buy", clienttest.Reply(&mcp.CallToolResult{
		IsError: true,
		StructuredContent: map[string]any{"adcp_error": map[string]any{
			"code": "BUDGET_TOO_LOW", "message": "The budget is under the floor.", "recovery": "correctable",
			"field": "packages[0].budget", "suggestion": "Raise it to 5000.",
		}},
	}), clienttest.LoseReply())
	return server
}
