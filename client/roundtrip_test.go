package client_test

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

func askToConfirm(state string) clienttest.Step { return clienttest.Reply(confirmation(state)) }

func confirmation(state string) *mcp.CallToolResult {
	return &mcp.CallToolResult{RequestState: state, InputRequests: mcp.InputRequestMap{
		"confirm": &mcp.ElicitParams{Message: "Sure?", RequestedSchema: json.RawMessage(`{"type":"object","properties":{}}`)},
	}}
}

func shedLoad() clienttest.Step {
	return clienttest.Reply(&mcp.CallToolResult{InputRequests: mcp.InputRequestMap{}})
}

func accepting(manual bool) *mcp.Client {
	return newSDKClient(&mcp.ClientOptions{
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: manual},
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	})
}

func TestContinuationKeepsTheKey(t *testing.T) {
	for _, state := range []string{"round-1", ""} {
		bubble(t, "state "+state, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{Client: accepting(true)})
			c := client.Wrap(dial(t, server), &client.Options{ForModel: true})
			server.Script("pay", askToConfirm(state), askToConfirm(state))

			paused := c.Do(t.Context(), call("pay", `{"cents":5}`))
			wantEnding(t, paused, ending{classify.FixAndRetry, "input_required", 1, false})
			continuation := call("pay", `{"cents": 5}`)
			continuation.RequestState = state
			continuation.InputResponses = mcp.InputResponseMap{"confirm": &mcp.ElicitResult{Action: "accept"}}
			result, err := c.CallTool(t.Context(), continuation)
			if err != nil || result.IsError || !result.NeedsInput() || result.RequestState != state || len(result.InputRequests) != 1 {
				t.Fatalf("CallTool changed an input_required: %+v, %v", result, err)
			}

			server.Script("pay", times(5, clienttest.LoseReply())...)
			wantEqual(t, "unknown", c.Do(t.Context(), continuation).Unknown, true)
			wantEnding(t, c.Do(t.Context(), continuation), succeeded(1))
			wantEqual(t, "keys", len(server.Keys("pay")), 1)
			wantEqual(t, "executions", server.Executions("pay"), 1)
			wantEqual(t, "a new call has a new key", c.Do(t.Context(), call("pay", `{"cents":5}`)).Key != paused.Key, true)
		})
	}
}

func TestBusyAnswerToAContinuationMayHaveRun(t *testing.T) {
	bubble(t, "no key", func(t *testing.T) {
		server := newServer(t, &clienttest.Options{Client: accepting(true)})
		c := client.Wrap(dial(t, server), nil)
		server.Script("send", askToConfirm("round-1"), clienttest.Fail("resource_busy"))

		continuation := call("send", "")
		continuation.RequestState = c.Do(t.Context(), continuation).Result.RequestState
		wantEnding(t, c.Do(t.Context(), continuation), ending{classify.Stop, "resource_busy", 1, true})
	})
}

func TestLoadSheddingIsRetried(t *testing.T) {
	for name, test := range map[string]struct {
		version string
		manual  bool
		sheds   int
	}{"manual": {stateless, true, 1}, "automatic": {stateless, false, 3}, "older protocol": {stateful, false, 1}} {
		bubble(t, name, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: test.version, Client: accepting(test.manual)})
			server.Script("send", times(test.sheds, shedLoad())...)
			wantEnding(t, client.Wrap(dial(t, server), nil).Do(t.Context(), call("send", "")), succeeded(2))
		})
	}
}

func TestAutomaticRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, &clienttest.Options{Client: accepting(false)})
		c := client.Wrap(dial(t, server), nil)
		server.Script("pay", askToConfirm("1"), askToConfirm("2"))
		wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(1))
		wantEqual(t, "keys", len(server.Keys("pay")), 1)

		// A resend would repeat the first round, which the server has acted on.
		server.Script("send", askToConfirm("1"), clienttest.Status(429, 0))
		wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "http_429", 1, true})

		server.Script("send", times(10, askToConfirm("again"))...)
		wantEnding(t, c.Do(t.Context(), call("send", another)), ending{classify.Stop, "input_unavailable", 1, true})
	})
}

func TestInputThatNobodyCanGiveStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", askToConfirm("1"))
		outcome := c.Do(t.Context(), call("pay", ""))
		wantEnding(t, outcome, ending{classify.Stop, outcome.Code, 1, false})
	})
}

// answered returns the round that follows a call's question.
func answered(params *mcp.CallToolParams, asked client.Outcome) *mcp.CallToolParams {
	next := *params
	next.RequestState = asked.Result.RequestState
	next.InputResponses = mcp.InputResponseMap{"confirm": &mcp.ElicitResult{Action: "accept"}}
	return &next
}

func TestOperationKeepsItsKeyBetweenRounds(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server := newServer(t, &clienttest.Options{Client: accepting(true)})
		server.Script("pay", askToConfirm("round-1"))
		opts, ctx := &client.Options{Journal: new(idempotency.Journal)}, client.WithOperation(t.Context(), "op")
		asked := connect(t, server.Dial, opts).Do(ctx, call("pay", ""))
		// Another worker has only the journal.
		wantEnding(t, connect(t, server.Dial, opts).Do(ctx, answered(call("pay", ""), asked)), succeeded(1))
		wantEqual(t, "keys", len(server.Keys("pay")), 1)
	})
}

func TestAnswerGoesToTheServerThatAsked(t *testing.T) {
	newPair := func(t *testing.T) serverPair {
		opts := &clienttest.Options{Client: accepting(true)}
		return serverPair{newServer(t, opts), newServer(t, opts), new(idempotency.Journal)}
	}
	for name, scope := range map[string]func(context.Context) context.Context{
		"alone": func(ctx context.Context) context.Context { return ctx },
		"run":   func(ctx context.Context) context.Context { return client.WithRun(ctx, "run") },
	} {
		bubble(t, name+"/the fallback, although the first is back", func(t *testing.T) {
			p, ctx := newPair(t), scope(t.Context())
			p.main.Outage(time.Minute)
			p.spare.Script("send", askToConfirm("round-1"))
			group := p.group(t)
			asked := group.Do(ctx, call("main__send", `{}`))
			time.Sleep(time.Hour)
			wantEnding(t, group.Do(ctx, answered(call("main__send", `{}`), asked)), succeeded(1))
			wantEqual(t, "calls to the first server", len(p.main.Requests("send")), 0)
		})
		bubble(t, name+"/the first, although it is down", func(t *testing.T) {
			p, ctx := newPair(t), scope(t.Context())
			p.main.Script("send", askToConfirm("round-1"))
			group := p.group(t)
			asked := group.Do(ctx, call("main__send", `{}`))
			p.main.Outage(time.Hour)
			wantEqual(t, "server", group.Do(ctx, answered(call("main__send", `{}`), asked)).Server(), "main")
			wantEqual(t, "calls to the fallback", len(p.spare.Requests("send")), 0)
		})
	}
}
