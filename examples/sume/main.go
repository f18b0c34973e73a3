// Sume calls a tool on Sume's hosted MCP server:
//
//	SUME_MCP_URL=… SUME_API_KEY=… go run ./examples/sume [TOOL [JSON]]
//
// With no tool it only lists the server's tools, which costs nothing. Without
// SUME_MCP_URL it makes a paid call to a local stand-in. Either way it waits for
// any job that the call starts.
//
// Sume's own host was not tried. The stand-in gives the codes that Sume
// documents, in an envelope and under tool names that are guesses.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/examples/internal/endpoint"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	dial, isStandIn, stop := endpoint.FromEnv("SUME_MCP_URL", "SUME_API_KEY", standIn)
	defer stop()
	if isStandIn {
		fmt.Println("SUME_MCP_URL is not set, so this is a local stand-in. Sume's own host was not tried.")
		if len(args) == 0 {
			args = []string{"generate_video", `{"prompt":"a lighthouse at dusk"}`}
		}
	}

	// Sume's codes are built in. The audit log shows each attempt's key and job.
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	c, err := client.Connect(ctx, dial, &client.Options{
		Logger:   logger,
		Audit:    true,
		AllTools: client.Tool{Job: client.ShippedJobDescription("sume")},
	})
	if err != nil {
		return err
	}
	defer c.Close()
	if len(args) == 0 {
		return listTools(ctx, c)
	}

	params := &mcp.CallToolParams{Name: args[0]}
	if len(args) > 1 {
		params.Arguments = json.RawMessage(args[1])
	}
	outcome := c.DoAndWait(ctx, params, nil)
	fmt.Printf("%v, job %q\n", outcome, outcome.JobID())
	return outcome.Err()
}

func listTools(ctx context.Context, c *client.Client) error {
	session, err := c.Session(ctx)
	if err != nil {
		return err
	}
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		fmt.Printf("%q\n", tool.Name)
	}
	return nil
}

func standIn() *clienttest.Server {
	server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"})
	answer := func(data map[string]any) func(json.RawMessage) map[string]any {
		return func(json.RawMessage) map[string]any { return map[string]any{"data": data} }
	}
	server.AddTool(clienttest.Tool{Name: "generate_video", TakesKey: true, Run: answer(map[string]any{
		"job": map[string]any{"id": "job_1"}, "next_poll_after_seconds": 0.1,
	})})
	server.AddTool(clienttest.Tool{Name: "jobs.status", Run: answer(map[string]any{"sume_status": "completed"})})
	server.AddTool(clienttest.Tool{Name: "jobs.result", Run: answer(map[string]any{"result": "a video"})})
	server.Script("generate_video", clienttest.Fail("wait_busy"))
	return server
}
