package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

var errOverBudget = errors.New("account 4711 has spent its budget")

func refuseWrites(_ context.Context, _ *mcp.CallToolParams, tool client.ToolReport) error {
	if tool.ReadOnly {
		return nil
	}
	return errOverBudget
}

func TestRefusalIsAStopThatWasNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		journal := &idempotency.Journal{Store: new(idempotency.MemoryStore)}
		server, c := wrap(t, &client.Options{Approve: refuseWrites, Journal: journal, Audit: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		wantEnding(t, c.Do(t.Context(), call("read", "")), succeeded(1))

		o := c.Do(t.Context(), call("pay", ""))
		wantEnding(t, o, ending{class: classify.Stop, code: client.CodeNotApproved})
		wantText(t, o, errOverBudget.Error(), "not sent")
		wantEqual(t, "errors.Is", errors.Is(o.Err(), errOverBudget), true)
		wantEqual(t, "the text is logged", strings.Contains(log.String()+o.Err().Error(), "4711"), false)

		result, err := c.CallTool(t.Context(), call("send", ""))
		wantEqual(t, "CallTool tells the model", err == nil && result.IsError && strings.Contains(textOf(result), "4711"), true)
		wantEqual(t, "requests", len(server.Requests("pay"))+len(server.Requests("send")), 0)
		for entry := range journal.List(t.Context()) {
			t.Errorf("the journal has %v", entry)
		}
	})
}

func TestApprovalIsAskedOnceAndMayTakeLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked []string
		server, c := wrap(t, &client.Options{Approve: func(_ context.Context, params *mcp.CallToolParams, tool client.ToolReport) error {
			asked = append(asked, fmt.Sprintf("%s %q %v", params.Name, tool.KeyArgument, tool.Destructive))
			time.Sleep(time.Hour)
			return nil
		}})
		server.Script("pay", times(2, clienttest.Fail("rate_limited"))...)
		server.Script("send", clienttest.LoseReply())
		ctx := anew(t)
		wantEnding(t, c.Do(ctx, call("pay", "")), succeeded(3))
		c.Do(ctx, call("send", ""))
		wantEqual(t, "the repeat", c.Do(ctx, call("send", "")).Code, client.CodeCallInDoubt)
		wantEqual(t, "questions", strings.Join(asked, "; "), `pay "idempotency_key" true; send "" true`)
	})
}

func TestCloseEndsAQuestionWithoutDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, &client.Options{Approve: func(ctx context.Context, _ *mcp.CallToolParams, _ client.ToolReport) error {
			<-ctx.Done()
			return nil
		}})
		asking := begin(t, c.Do, call("send", ""))
		wantEqual(t, "Close", c.Close(), nil)
		wantEnding(t, asking(), turnedAway)
		wantEqual(t, "executions", server.Executions("send"), 0)
	})
}

func TestModelCannotAskForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := wrap(t, &client.Options{Approve: refuseWrites})
		ctx := anew(t)
		for _, want := range []string{client.CodeNotApproved, client.CodeNotApproved, client.CodeNotApproved, client.CodeRepeatedCall} {
			wantEqual(t, "code", c.Do(ctx, call("send", "")).Code, want)
		}
	})
}

func TestNoOuterClientGetsRoundARefusal(t *testing.T) {
	opts := &client.Options{Approve: refuseWrites}
	for name, inner := range map[string]func(*testing.T, *clienttest.Server, *mcp.Client) client.Session{
		"client": func(t *testing.T, server *clienttest.Server, _ *mcp.Client) client.Session {
			return client.Wrap(dial(t, server), opts)
		},
		"decorator": func(t *testing.T, server *clienttest.Server, _ *mcp.Client) client.Session {
			return struct{ client.Session }{client.Wrap(dial(t, server), opts)}
		},
		"middleware": func(t *testing.T, server *clienttest.Server, sdk *mcp.Client) client.Session {
			sdk.AddSendingMiddleware(client.Middleware(opts))
			return dial(t, server)
		},
	} {
		bubble(t, name, func(t *testing.T) {
			sdk := newSDKClient(nil)
			server := newServer(t, &clienttest.Options{Client: sdk})
			outer := client.Wrap(inner(t, server, sdk), nil)
			wantEnding(t, outer.Do(t.Context(), call("read", "")), succeeded(1))
			o := outer.Do(t.Context(), call("send", ""))
			wantText(t, o, client.CodeNotApproved, errOverBudget.Error())
			wantEqual(t, "unknown", o.Unknown, false)
			wantEqual(t, "executions", server.Executions("send"), 0)
		})
	}
}

func TestCodesWithoutRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		server, c := wrap(t, &client.Options{Audit: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		steps := []clienttest.Step{
			clienttest.Fail("frobnitz"), clienttest.Fail("frobnitz"), errorText("widget 4711 is mauve"),
			clienttest.Fail("not_found"), clienttest.LoseReply(), {},
		}
		server.Script("send", steps...)
		for range steps {
			c.Do(anew(t), call("send", ""))
		}
		if got, want := c.CodesWithoutRule(), map[string]int{"frobnitz": 2, "": 1}; !maps.Equal(got, want) {
			t.Errorf("got %v; want %v", got, want)
		}
		wantEqual(t, "records with no rule", strings.Count(log.String(), "no_rule=true"), 3)
		wantEqual(t, "the text is logged", strings.Contains(log.String(), "4711"), false)

		for i := range 300 {
			server.Script("send", clienttest.Fail(fmt.Sprint("frobnitz_", i)))
			c.Do(anew(t), call("send", ""))
		}
		wantEqual(t, "codes", len(c.CodesWithoutRule()), 256)
	})
}

func TestQuestionLeavesNothingInTheJournal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		journal := &idempotency.Journal{Store: new(idempotency.MemoryStore)}
		_, c := wrap(t, &client.Options{Journal: journal, Approve: func(ctx context.Context, _ *mcp.CallToolParams, _ client.ToolReport) error {
			for entry := range journal.List(ctx) {
				t.Errorf("a crash now would leave %v", entry)
			}
			return nil
		}})
		wantEnding(t, c.Do(anew(t), call("send", "")), succeeded(1))
		wantEnding(t, c.Do(client.WithOperation(t.Context(), "order-1"), call("send", "")), succeeded(1))
	})
}

func TestDoubtThatArisesDuringAQuestionHoldsTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var questions atomic.Int32
		server, c := wrap(t, &client.Options{Approve: func(context.Context, *mcp.CallToolParams, client.ToolReport) error {
			time.Sleep(time.Duration(questions.Add(1)) * time.Minute)
			return nil
		}})
		server.Script("send", clienttest.LoseReply())
		first, second := begin(t, c.Do, call("send", "")), begin(t, c.Do, call("send", ""))
		wantEqual(t, "codes", first().Code+" "+second().Code, "connection_lost call_in_doubt")
	})
}

func TestFallbackIsNoWayRoundARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second := newServer(t, nil), newServer(t, nil)
		first.Outage(time.Hour)
		g, err := client.NewGroup([]client.Member{{
			Client:   connect(t, first.Dial, &client.Options{Name: "shop", Lazy: true, Approve: refuseWrites}),
			Fallback: connect(t, second.Dial, &client.Options{Name: "spare"}),
		}}, nil)
		wantEqual(t, "error", err, nil)
		defer g.Close()
		wantEnding(t, g.Do(t.Context(), call("shop__read", "")), succeeded(1))
		wantEqual(t, "code", g.Do(t.Context(), call("shop__send", "")).Code, client.CodeNotApproved)
		wantEqual(t, "executions", second.Executions("send"), 0)
	})
}
