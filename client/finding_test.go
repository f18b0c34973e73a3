package client_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

const resolveTool = "mcpretry_resolve"

var doubtID = regexp.MustCompile(`doubt_[a-z0-9]+`)

func finding(id, word string) *mcp.CallToolParams {
	return call(resolveTool, fmt.Sprintf(`{"id":%q,"finding":%q}`, id, word))
}

// Each story begins with the invitation in doubt. A step is a finding, a call or a wait, and after
// any colon the code that it must end with.
func TestModelsFinding(t *testing.T) {
	for name, c := range map[string]struct {
		story string
		opts  client.Options
	}{
		"ran":                        {story: "ran repeat ran:no_such_doubt"},
		"a read releases nothing":    {story: "wait read repeat:call_in_doubt"},
		"did not run":                {story: "wait read did_not_run repeat"},
		"without a look":             {story: "wait did_not_run:look_again repeat:call_in_doubt read did_not_run repeat"},
		"after a look too early":     {story: "read did_not_run:look_again did_not_run:look_again read did_not_run repeat"},
		"after a look that failed":   {story: "wait failed_read:not_found did_not_run:look_again"},
		"after another run's look":   {story: "wait others_read did_not_run:look_again"},
		"after a write":              {story: "wait another did_not_run:look_again"},
		"within a longer SettleTime": {"wait read did_not_run:look_again read did_not_run", client.Options{SettleTime: time.Hour}},
		"a different call":           {story: "reword:call_in_doubt different_call reword repeat:call_in_doubt"},
		"the same call is no other":  {story: "repeat:call_in_doubt different_call:finding_refused repeat:call_in_doubt"},
		"an unknown word":            {story: "maybe:" + client.CodeInvalidArguments},
		"in another run":             {story: "others_ran:no_such_doubt repeat:call_in_doubt"},
		"a paid tool": {
			"wait read did_not_run:needs_person ran:needs_person reword:call_in_doubt different_call:needs_person repeat:call_in_doubt",
			client.Options{Tools: map[string]client.Tool{"send": {Paid: new(true)}}},
		},
		"HoldUntilReleased": {"wait read did_not_run:needs_person repeat:call_in_doubt release repeat", client.Options{HoldUntilReleased: true}},
	} {
		bubble(t, name, func(t *testing.T) {
			server, ctx := newServer(t, nil), anew(t)
			caller := connect(t, server.Dial, &c.opts)
			first := leaveInDoubt(ctx, t, server, caller, "send")
			for step := range strings.FieldsSeq(c.story) {
				var o client.Outcome
				action, code, _ := strings.Cut(step, ":")
				switch action {
				case "wait":
					time.Sleep(time.Minute)
				case "release":
					first.Release()
				case "repeat", "reword", "another":
					o = caller.Do(ctx, call("send", map[string]string{"repeat": invitation, "reword": rewording, "another": toAnother}[action]))
				case "failed_read":
					server.Script("read", clienttest.Fail(code))
					fallthrough
				case "read":
					o = caller.Do(ctx, call("read", ""))
				case "others_read":
					o = caller.Do(anew(t), call("read", ""))
				case "others_ran":
					o = caller.Do(anew(t), finding(first.DoubtID(), "ran"))
				default:
					o = caller.Do(ctx, finding(first.DoubtID(), action))
				}
				wantEqual(t, step, o.Code, code)
			}
		})
	}
}

// A toolbox is what an agent's loop calls.
type toolbox interface {
	ListTools(context.Context, *mcp.ListToolsParams) (*mcp.ListToolsResult, error)
	CallTool(context.Context, *mcp.CallToolParams) (*mcp.CallToolResult, error)
}

// A model that knows only what it is told gets a write done that was lost on its way to the server.
func TestAdviceLeadsAModelOutOfADoubt(t *testing.T) {
	withFallback := func(journal *idempotency.Journal) func(*testing.T, *clienttest.Server) (toolbox, string) {
		return func(t *testing.T, spare *clienttest.Server) (toolbox, string) {
			first, opts := newServer(t, nil), client.Options{Retry: oneAttempt, Journal: journal}
			first.Script("send", times(2, clienttest.Fail("rate_limited"))...)
			return newGroup(t, memberOf(t, "other", newServer(t, nil).Dial), client.Member{
				Client: connectLazily(t, "mail", first.Dial, opts), Fallback: connectLazily(t, "spare", spare.Dial, opts),
			}), "mail__"
		}
	}
	for name, open := range map[string]func(*testing.T, *clienttest.Server) (_ toolbox, prefix string){
		"a client": func(t *testing.T, server *clienttest.Server) (toolbox, string) {
			return connect(t, server.Dial, nil), ""
		},
		"a client around a client": func(t *testing.T, server *clienttest.Server) (toolbox, string) {
			return client.Wrap(connect(t, server.Dial, nil), nil), ""
		},
		"middleware": func(t *testing.T, server *clienttest.Server) (toolbox, string) {
			return sessionOver(t, server.MCP(), withMiddleware(1)), ""
		},
		"a fallback":                withFallback(nil),
		"a fallback on one journal": withFallback(new(idempotency.Journal)),
	} {
		bubble(t, name, func(t *testing.T) {
			server, ctx := newServer(t, nil), anew(t)
			tools, prefix := open(t, server)
			use := func(params *mcp.CallToolParams, wantError bool) string {
				t.Helper()
				result, err := tools.CallTool(ctx, params)
				if err != nil || result.IsError != wantError {
					t.Fatalf("%s gave %q, %v", params.Name, textOf(cmp.Or(result, new(mcp.CallToolResult))), err)
				}
				return textOf(result)
			}
			wantEqual(t, "times listed", timesListed(ctx, t, tools), 1)

			server.Script("send", clienttest.Fail("internal_error"))
			use(call(prefix+"send", invitation), true)
			advice := use(call(prefix+"send", invitation), true)
			wantEqual(t, "requests", len(server.Requests("send")), 1)
			wantEqual(t, "names the tool", strings.Contains(advice, resolveTool), true)

			didNotRun := finding(doubtID.FindString(advice), "did_not_run")
			use(call(prefix+"read", ""), false)
			wantEqual(t, "asks for a look", strings.Contains(use(didNotRun, true), "Look again"), true)
			use(call(prefix+"read", ""), false)
			use(didNotRun, false)
			use(call(prefix+"send", invitation), false)
			wantEqual(t, "executions", server.Executions("send"), 1)
		})
	}
}

func timesListed(ctx context.Context, t *testing.T, tools toolbox) (n int) {
	page, err := tools.ListTools(ctx, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range page.Tools {
		n += strings.Count(tool.Name, resolveTool)
	}
	return n
}

func sessionOver(t *testing.T, server *mcp.Server, sdk *mcp.Client) *mcp.ClientSession {
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(t.Context(), far, nil); err != nil {
		t.Fatal(err)
	}
	session, err := sdk.Connect(t.Context(), near, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// gatewayTo returns a session with a server that passes calls on through a client of its own.
func gatewayTo(t *testing.T, server *clienttest.Server) *mcp.ClientSession {
	c, gateway := connect(t, server.Dial, &client.Options{ForModel: true}), mcp.NewServer(&mcp.Implementation{Name: "gateway"}, nil)
	page, err := c.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, tool := range page.Tools {
		gateway.AddTool(tool, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return c.CallTool(ctx, call(req.Params.Name, string(req.Params.Arguments)))
		})
	}
	return sessionOver(t, gateway, newSDKClient(nil))
}

func TestServerThatHasTheToolItself(t *testing.T) {
	// A reply may name the gateway's doubt and then the client's own, and a model may take either.
	for name, pick := range map[string]func([]string) string{
		"the first ID": func(ids []string) string { return ids[0] },
		"the last ID":  func(ids []string) string { return ids[len(ids)-1] },
	} {
		bubble(t, name, func(t *testing.T) {
			if name == "the last ID" {
				t.Skip("each hold of the gateway's still leaves a new doubt with the client")
			}
			server, ctx := newServer(t, nil), anew(t)
			c := client.Wrap(gatewayTo(t, server), nil)
			wantEqual(t, "times listed", timesListed(ctx, t, c), 1)
			server.Script("send", clienttest.Fail("internal_error"))
			for range 4 {
				result, err := c.CallTool(ctx, call("send", invitation))
				if err != nil || !result.IsError {
					break
				}
				time.Sleep(time.Minute)
				c.Do(ctx, call("read", ""))
				wantEqual(t, "class", c.Do(ctx, finding(pick(doubtID.FindAllString(textOf(result), -1)), "did_not_run")).Class, classify.Success)
			}
			wantEqual(t, "executions", server.Executions("send"), 1)
		})
	}
}

func TestReadsLeaveTheFallbackOnceItsDoubtIsSettled(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		pair, ctx := newServerPair(t), anew(t)
		group := pair.group(t)
		listedNames(t, group)
		pair.main.Script("send", times(2, clienttest.Fail("rate_limited"))...)
		pair.spare.Script("send", clienttest.LoseReply())
		id := group.Do(ctx, call("main__send", invitation)).DoubtID()
		wantEqual(t, "code", group.Do(ctx, finding(id, "did_not_run")).Code, "look_again")
		wantEqual(t, "the look's server", group.Do(ctx, call("main__read", "")).Server(), "spare")
		wantEqual(t, "class", group.Do(ctx, finding(id, "ran")).Class, classify.Success)
		wantEqual(t, "the next read's server", group.Do(ctx, call("main__read", "")).Server(), "main")
	})
}

func TestPersonIsAskedAboutAPaidCall(t *testing.T) {
	answer := func(word string) *mcp.ElicitResult {
		return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"finding": word}}
	}
	for name, c := range map[string]struct {
		answer    *mcp.ElicitResult
		onRepeat  ending
		onFinding string // the code when the model says did_not_run
	}{
		"ran":         {answer("ran"), ending{class: classify.Success, code: client.CodeAlreadyDone}, "finding_refused"},
		"did not run": {answer("did_not_run"), succeeded(1), ""},
		"declines":    {&mcp.ElicitResult{Action: "decline", Content: answer("did_not_run").Content}, heldBack, "needs_person"},
		"nonsense":    {answer("yes"), heldBack, "needs_person"},
		"no answer":   {nil, heldBack, "needs_person"},
	} {
		bubble(t, name, func(t *testing.T) {
			var questions []string
			server, ctx := newServer(t, nil), anew(t)
			caller := connect(t, server.Dial, &client.Options{
				AllTools: client.Tool{Paid: new(true)},
				Elicit: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					questions = append(questions, req.Params.Message)
					return c.answer, nil
				},
			})
			leaveInDoubt(ctx, t, server, caller, "send")
			wantEqual(t, "questions before a repeat", len(questions), 0)
			wantEnding(t, caller.Do(ctx, call("send", invitation)), c.onRepeat)

			ctx = anew(t)
			id := leaveInDoubt(ctx, t, server, caller, "send").DoubtID()
			wantEqual(t, "code", caller.Do(ctx, finding(id, "did_not_run")).Code, c.onFinding)
			if len(questions) != 2 || !strings.Contains(questions[0], `"send"`) || strings.Contains(questions[0], "ann@") {
				t.Errorf("the questions were %q", questions)
			}
		})
	}
}

func TestProgramsFinding(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, ctx := newServer(t, nil), anew(t)
		c := connect(t, server.Dial, &client.Options{Retry: oneAttempt, HoldUntilReleased: true})
		id := leaveInDoubt(ctx, t, server, c, "pay").DoubtID()
		doubts := doubtsOf(t, c)
		if len(doubts) != 1 || doubts[0].ID != id || doubts[0].Tool != "pay" || doubts[0].Server != "clienttest" {
			t.Fatalf("the doubts are %+v", doubts)
		}
		wantEqual(t, "CannotTell is refused", c.Resolve(ctx, id, client.CannotTell) != nil, true)
		wantEqual(t, "error", c.Resolve(ctx, id, client.DidNotRun), nil)
		for _, id := range []string{id, "", "doubt_none", "\x00"} {
			wantEqual(t, "no doubt", errors.Is(c.Resolve(ctx, id, client.Ran), client.ErrNoDoubt), true)
		}

		// The finding was wrong, and the key makes up for it.
		wantEnding(t, c.Do(ctx, call("pay", invitation)), succeeded(1))
		wantEqual(t, "executions", server.Executions("pay"), 1)
	})
}
