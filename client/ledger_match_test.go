package client_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

func TestWhatCountsAsALook(t *testing.T) {
	for name, test := range map[string]struct {
		tool   string
		answer clienttest.Step
		counts bool
	}{
		"an SDK's own hints":  {"list_orders", clienttest.Step{}, true},
		"a refused read":      {"read", clienttest.Fail("invalid_argument"), false},
		"a tool that is none": {"get_nothing", clienttest.Step{}, false},
		"a write":             {"put", clienttest.Step{}, false},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, nil)
			marked := bareTool("list_orders")
			marked.Annotations.DestructiveHint = new(true)
			server.MCP().AddTool(marked, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "[]"}}}, nil
			})
			server.Script("send", clienttest.LoseReply())
			server.Script(test.tool, test.answer)
			run := anew(t)
			id := c.Do(run, call("send", "")).DoubtID()
			time.Sleep(time.Minute)
			c.Do(run, call(test.tool, ""))
			wantEqual(t, "believed", c.Do(run, finding(id, "did_not_run")).Class == classify.Success, test.counts)
		})
	}
}

func TestDifferentCallFreesOnlyTheCallThatWasJustHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", clienttest.LoseReply())
		run, reworded, other := anew(t), call("send", `{"text":"Lunch has arrived"}`), call("send", `{"text":"The lift is broken"}`)
		id := c.Do(run, call("send", `{"text":"Lunch is here"}`)).DoubtID()
		c.Do(run, reworded)
		c.Do(run, other)
		c.Do(run, finding(id, "different_call"))
		wantEnding(t, c.Do(run, other), succeeded(1))
		wantEqual(t, "the rewording", c.Do(run, reworded).Code, client.CodeCallInDoubt)
	})
}

func TestIDThatIsAlsoTheKeyTellsCallsApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", times(5, clienttest.LoseReply())...)
		run := anew(t)
		c.Do(run, call("pay", `{"order_id":"o1","idempotency_key":"o1"}`))
		wantEnding(t, c.Do(run, call("pay", `{"order_id":"o2","idempotency_key":"o2"}`)), succeeded(1))
	})
}

func TestRepeatThatOvertakesASlowReplicaIsNoTwin(t *testing.T) {
	for _, tool := range []string{"send", "pay"} {
		bubble(t, tool, func(t *testing.T) {
			server, run := newServer(t, nil), anew(t)
			journal := &idempotency.Journal{Store: new(idempotency.MemoryStore)}
			slow := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
				time.Sleep(10 * time.Second)
				return server.Dial(ctx)
			}, &client.Options{Journal: journal, Lazy: true})
			fast := connect(t, server.Dial, &client.Options{Journal: journal})
			server.Script(tool, slowly(20*time.Second, clienttest.Step{}))

			go slow.Do(run, call(tool, ""))
			time.Sleep(5 * time.Second)
			fast.Do(run, call(tool, ""))
			time.Sleep(time.Minute)
			wantEqual(t, "executions", server.Executions(tool), 1)
		})
	}
}

func TestRewordingOfAnUnansweredWrite(t *testing.T) {
	for gap, executions := range map[time.Duration]int{5 * time.Second: 2, time.Minute: 1} {
		bubble(t, gap.String(), func(t *testing.T) {
			server, c := wrap(t, nil)
			server.Script("send", slowly(2*time.Minute, clienttest.Step{}))
			run := anew(t)
			go c.Do(run, call("send", `{"to":"ann","text":"Lunch is here"}`))
			time.Sleep(gap)
			c.Do(run, call("send", `{"to":"ann","text":"Lunch has arrived"}`))
			wantEnding(t, c.Do(run, call("send", `{"to":"bob","text":"Lunch is here"}`)), succeeded(1))
			time.Sleep(2 * time.Minute)
			wantEqual(t, "executions for the first address", server.Executions("send")-1, executions)
		})
	}
}

func TestDifferentCallIsNotBelievedOfAnEqualOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", clienttest.LoseReply())
		run, first, reworded := anew(t), call("send", `{"text":"Lunch is here"}`), call("send", `{"text":"Lunch has arrived"}`)
		id := c.Do(run, first).DoubtID()
		c.Do(run, reworded)
		c.Do(run, first)
		wantEqual(t, "the finding", c.Do(run, finding(id, "different_call")).Code, "finding_refused")
		wantEnding(t, c.Do(run, reworded), heldBack)
	})
}

func TestRewordingStaysHeldUntilTheModelHearsOfALateSuccess(t *testing.T) {
	for word, reply := range map[string]string{"ran": "the call ran", "different_call": "send the separate request"} {
		bubble(t, word, func(t *testing.T) {
			server, c := wrap(t, nil)
			server.Script("send", slowly(70*time.Second, clienttest.Step{}))
			run, reworded := anew(t), call("send", `{"text":"Lunch has arrived"}`)
			go c.Do(run, call("send", `{"text":"Lunch is here"}`))
			time.Sleep(time.Minute)
			id := c.Do(run, reworded).DoubtID()
			time.Sleep(time.Minute)
			wantText(t, c.Do(run, finding(id, "did_not_run")), "known to have run")
			wantEnding(t, c.Do(run, reworded), heldBack)
			wantText(t, c.Do(run, finding(id, word)), reply)
			wantEqual(t, "executions", server.Executions("send"), 1)
			wantEnding(t, c.Do(run, reworded), succeeded(1))
		})
	}
}

func TestNoWaitMakesAHoldLastOverADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", clienttest.Status(504, 365*24*time.Hour))
		wantEqual(t, "in doubt", c.Do(t.Context(), call("send", "")).Unknown, true)
		time.Sleep(25 * time.Hour)
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))
	})
}

func TestKeyIsKeptForTheWaitThatIsAdvised(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("pay", clienttest.LoseReply(), clienttest.Status(429, 15*time.Minute))
		time.Sleep(c.Do(t.Context(), call("pay", "")).Wait)
		wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(1))
		wantEqual(t, "executions", server.Executions("pay"), 1)
	})
}
