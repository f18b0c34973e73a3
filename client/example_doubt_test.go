package client_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

func ExampleFinding() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	server.Script("send_mail", clienttest.LoseReply())
	session := must(server.Dial(ctx))
	isInOutbox := func(context.Context, *mcp.CallToolParams) bool { return server.Executions("send_mail") > 0 }

	c := client.Wrap(session, &client.Options{
		Check: func(ctx context.Context, params *mcp.CallToolParams, _ client.Outcome) client.Finding {
			if params.Name == "send_mail" && isInOutbox(ctx, params) {
				return client.Ran
			}
			return client.CannotTell // the request may still be on its way
		},
	})
	fmt.Println(c.Do(ctx, &mcp.CallToolParams{Name: "send_mail"}))
	// Output: success already_done
}

func ExampleClient_Doubts() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	server.Script("send_mail", clienttest.LoseReply())
	c := client.Wrap(must(server.Dial(ctx)), &client.Options{Name: "shop"})
	lost := c.Do(ctx, &mcp.CallToolParams{Name: "send_mail"})

	for _, doubt := range must(c.Doubts(ctx)) {
		fmt.Println(doubt.Server, doubt.Tool, doubt.ID == lost.DoubtID())
	}
	// Output: shop send_mail true
}

func ExampleClient_Resolve() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	server.Script("send_mail", clienttest.Status(http.StatusBadGateway, 0))
	c := client.Wrap(must(server.Dial(ctx)), nil)
	mail := &mcp.CallToolParams{Name: "send_mail", Arguments: map[string]any{"to": "ada@example.com"}}

	lost := c.Do(ctx, mail)
	fmt.Println(lost.Code, lost.Unknown) // http_502 true
	fmt.Println(c.Do(ctx, mail).Code)    // call_in_doubt: it was not sent

	// Later, you find that the mail never went out.
	if err := c.Resolve(ctx, lost.DoubtID(), client.DidNotRun); err != nil {
		log.Panic(err)
	}
	fmt.Println(c.Do(ctx, mail)) // success
	// Output:
	// http_502 true
	// call_in_doubt
	// success
}

func ExampleOutcome_Release() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	server.Script("send_mail", clienttest.LoseReply())
	c := client.Wrap(must(server.Dial(ctx)), &client.Options{HoldUntilReleased: true})
	ctx, mail := client.WithRun(ctx, "conversation-1"), &mcp.CallToolParams{Name: "send_mail"}

	lost := c.Do(ctx, mail)
	fmt.Println(c.Do(ctx, mail).Code)
	lost.Release() // the user has said to send it again
	fmt.Println(c.Do(ctx, mail))
	// Output:
	// call_in_doubt
	// success
}

func ExampleClient_Health() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	server.Outage(time.Hour)
	changes := make(chan error, 2)

	c, err := client.Connect(ctx, server.Dial, &client.Options{
		Lazy:     true, // return a client even if the server is down
		OnHealth: func(err error) { changes <- err },
		Retry:    retry.Policy{InitialWait: time.Millisecond},
	})
	if err != nil {
		return
	}
	defer c.Close()
	<-changes
	fmt.Println("up:", c.Health() == nil)
	server.Outage(0)
	<-changes
	fmt.Println("up:", c.Health() == nil)
	// Output:
	// up: false
	// up: true
}

func ExampleClient_Tools() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	c := client.Wrap(must(server.Dial(ctx)), nil)

	for tool, err := range c.Tools(ctx, nil) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(tool.Name)
	}
	// Output:
	// charge
	// send_mail
}

func ExampleTool_limits() {
	ctx, server := context.Background(), shop()
	defer server.Close()
	server.Script("send_mail", clienttest.Hang())
	session := must(server.Dial(ctx))

	c := client.Wrap(session, &client.Options{
		IdleTimeout: time.Minute,
		Tools: map[string]client.Tool{
			"render":    {IdleTimeout: 10 * time.Minute, Retry: retry.Policy{MaxAttempts: 2}},
			"send_mail": {AttemptTimeout: time.Second},
		},
	})
	fmt.Println(c.Do(ctx, &mcp.CallToolParams{Name: "send_mail"}))
	// Output: stop timeout; the call may have run
}
