package clienttest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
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

func ExampleServer_Outage() {
	server := clienttest.NewServer(nil)
	defer server.Close()

	server.Outage(time.Hour)
	_, err := server.Dial(context.Background())
	fmt.Println("refused:", errors.Is(err, syscall.ECONNREFUSED))

	server.Outage(0)
	_, err = server.Dial(context.Background())
	fmt.Println("back:", err == nil)
	// Output:
	// refused: true
	// back: true
}

func ExampleServer_ForgetSessions() {
	ctx := context.Background()
	server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"})
	defer server.Close()
	session, err := server.Dial(ctx)
	if err != nil {
		log.Print(err)
		return
	}

	server.ForgetSessions(clienttest.Reject(&jsonrpc.Error{Code: -32000, Message: "no such session"}))
	fmt.Println(session.Ping(ctx, nil))
	// Output: calling "ping": no such session
}

func ExampleProgress() {
	ctx := context.Background()
	reports := make(chan float64, 3)
	server := clienttest.NewServer(&clienttest.Options{Client: mcp.NewClient(&mcp.Implementation{Name: "agent"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) {
			reports <- req.Params.Progress
		},
	})})
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "render"})
	server.Script("render", clienttest.Progress(time.Millisecond, 3*time.Millisecond, clienttest.Fail("out_of_memory")))
	session, err := server.Dial(ctx)
	if err != nil {
		log.Print(err)
		return
	}

	params := &mcp.CallToolParams{Name: "render"}
	params.SetProgressToken("render-1")
	result, err := session.CallTool(ctx, params)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(<-reports, <-reports, <-reports, result.StructuredContent)
	// Output: 1 2 3 map[error:map[code:out_of_memory]]
}

func ExampleTool_failing() {
	ctx := context.Background()
	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "charge", TakesKey: true, StoresFailures: true, Try: func(json.RawMessage) (map[string]any, error) {
		return map[string]any{"code": "card_declined"}, errors.New("the card was declined")
	}})
	session, err := server.Dial(ctx)
	if err != nil {
		log.Print(err)
		return
	}

	for range 2 {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "charge", Arguments: map[string]any{"idempotency_key": "a"}})
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Println(result.IsError, result.StructuredContent)
	}
	fmt.Println(server.Executions("charge"), "execution")
	// Output:
	// true map[code:card_declined]
	// true map[code:card_declined replayed:true]
	// 1 execution
}
