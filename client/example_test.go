package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

// shop returns a server whose charge tool takes a key and meets the given steps.
func shop(steps ...clienttest.Step) *clienttest.Server {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "charge", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "send_mail"})
	server.Script("charge", steps...)
	return server
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleWrap() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	session := must(server.Dial(ctx))

	c := client.Wrap(session, nil) // session is your *mcp.ClientSession
	outcome := c.Do(ctx, &mcp.CallToolParams{Name: "charge", Arguments: map[string]any{"cents": 4200}})
	switch outcome.Class {
	case classify.Success:
		fmt.Println("charged:", outcome.JobID())
	case classify.FixAndRetry:
		fmt.Println("for the model:", outcome.ForModel().Content)
	default: // stop, or still busy after every attempt
		log.Print(outcome.Err()) // the class and the code, never the payload
	}
	// Output: charged: job_1
}

func ExampleConnect() {
	ctx, server := context.Background(), shop(clienttest.LoseReply())
	defer server.Close()
	endpoint := httptest.NewServer(server)
	defer endpoint.Close()
	mcpClient := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil)
	opts := &client.Options{Retry: retry.Policy{InitialWait: time.Millisecond}}

	dial := func(ctx context.Context) (*mcp.ClientSession, error) {
		return mcpClient.Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint:   endpoint.URL,
			HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)},
		}, nil)
	}
	c, err := client.Connect(ctx, dial, opts)
	if err != nil {
		log.Print(err)
		return
	}
	defer c.Close()

	outcome := c.Do(ctx, &mcp.CallToolParams{Name: "charge"})
	fmt.Println(outcome, outcome.Replayed(), server.Executions("charge"))
	// Output: success after 2 attempts true 1
}

func ExampleHTTPTransport() {
	ctx, server := context.Background(), shop(clienttest.Status(http.StatusTooManyRequests, time.Hour))
	defer server.Close()
	endpoint := httptest.NewServer(server)
	defer endpoint.Close()
	session := must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint:   endpoint.URL,
		HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)},
	}, nil))
	defer session.Close()

	outcome := client.Wrap(session, nil).Do(ctx, &mcp.CallToolParams{Name: "charge"})
	fmt.Println(outcome.Class, outcome.Status, outcome.Wait)
	// Output: retry-same-call 429 1h0m0s
}

func ExampleMiddleware() {
	mcpClient := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1"}, nil)
	mcpClient.AddSendingMiddleware(client.Middleware(&client.Options{Retry: retry.Policy{InitialWait: time.Millisecond}}))

	ctx, server := context.Background(), clienttest.NewServer(&clienttest.Options{Client: mcpClient})
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "charge", TakesKey: true})
	server.Script("charge", clienttest.LoseReply())

	result, err := must(server.Dial(ctx)).CallTool(ctx, &mcp.CallToolParams{Name: "charge"})
	fmt.Println(result.IsError, err, server.Executions("charge"))
	// Output: false <nil> 1
}

func ExampleClient_CallTool() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	server.Script("send_mail", clienttest.LoseReply())
	c := client.Wrap(must(server.Dial(ctx)), nil)

	_, err := c.CallTool(ctx, &mcp.CallToolParams{Name: "send_mail"})
	if failure, ok := errors.AsType[*client.Error](err); ok && failure.Outcome.Unknown {
		fmt.Println(err)
	}
	// Output: mcpretry: stop connection_lost; the call may have run
}

func ExampleTool() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	session := must(server.Dial(ctx))

	c := client.Wrap(session, &client.Options{
		IgnoreAnnotations: true,
		Tools: map[string]client.Tool{
			"send_mail": {TakesKey: new(true)},
			"search":    {ReadOnly: new(true)},
		},
	})
	fmt.Println(len(c.Do(ctx, &mcp.CallToolParams{Name: "send_mail"}).Key))
	// Output: 36
}

func ExampleOutcome_ForModel() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	c := client.Wrap(must(server.Dial(ctx)), nil)

	result := c.Do(ctx, &mcp.CallToolParams{Name: "sendmail"}).ForModel()
	fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	// Output:
	// The call failed.
	// <server_text>
	// unknown tool "sendmail"
	// </server_text>
	// There is no such tool. The nearest are: send_mail, charge.
	// Fix the call and try again. Do not repeat it unchanged.
}

func ExampleWithRun() {
	declined := clienttest.Fail("card_declined")
	ctx, server := context.Background(), shop(declined, declined, declined)
	defer server.Close()
	c := client.Wrap(must(server.Dial(ctx)), nil)

	ctx = client.WithRun(ctx, "conversation-1")
	for range 4 {
		fmt.Println(c.Do(ctx, &mcp.CallToolParams{Name: "charge"}).Code)
	}
	// Output:
	// card_declined
	// card_declined
	// card_declined
	// repeated_call
}

func ExampleWithOperation() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	c := client.Wrap(must(server.Dial(ctx)), nil)

	ctx = client.WithOperation(ctx, "receipt/order-1042")
	for range 2 {
		fmt.Println(c.Do(ctx, &mcp.CallToolParams{Name: "send_mail"}))
	}
	fmt.Println("sent", server.Executions("send_mail"))
	// Output:
	// success
	// success already_done
	// sent 1
}
