package client_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

const (
	invitation = `{"to":"ann@example.com","text":"Come to dinner on Friday."}`
	rewording  = `{"to":"ann@example.com","text":"Will you dine with us on Friday?"}`
	toAnother  = `{"to":"bob@example.com","text":"Come to dinner on Friday."}`
)

var (
	oneAttempt = retry.Policy{MaxAttempts: 1}
	heldBack   = ending{classify.Stop, client.CodeCallInDoubt, 0, true}
)

// A doer is a client or a group.
type doer interface {
	Do(context.Context, *mcp.CallToolParams) client.Outcome
}

// leaveInDoubt has the server run the invitation and lose the reply. A tool with a key needs
// a client with oneAttempt.
func leaveInDoubt(ctx context.Context, t *testing.T, server *clienttest.Server, c doer, tool string) client.Outcome {
	t.Helper()
	server.Script(tool, clienttest.LoseReply())
	o := c.Do(ctx, call(tool, invitation))
	if !o.Unknown || o.DoubtID() == "" {
		t.Fatalf("got %v, with the doubt %q", o, o.DoubtID())
	}
	return o
}

func taking(duration time.Duration, step clienttest.Step) clienttest.Step {
	return clienttest.Progress(0, duration, step)
}

// inBackground starts work, which the test then waits for at its end.
func inBackground(t *testing.T, work func()) {
	var running sync.WaitGroup
	running.Go(work)
	t.Cleanup(running.Wait)
}

func doubtsOf(t *testing.T, c *client.Client) []client.Doubt {
	t.Helper()
	doubts, err := c.Doubts(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return doubts
}

func entriesOf(t *testing.T, journal *idempotency.Journal) (entries []idempotency.Entry) {
	t.Helper()
	for entry, err := range journal.List(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		entries = append(entries, entry)
	}
	return entries
}

func TestWriteAfterADoubt(t *testing.T) {
	const held, replayed, sent = "held", "replayed", "sent"
	const day, short = 24 * time.Hour, 10 * time.Minute
	for _, c := range []struct {
		tool, firstRun, run, arguments string
		after                          time.Duration
		want                           string
	}{
		{"pay", "a", "a", invitation, day - time.Minute, replayed},
		{"pay", "a", "a", invitation, day + time.Minute, sent},
		{"pay", "", "", invitation, short - time.Minute, replayed},
		{"pay", "", "", invitation, short + time.Minute, sent},
		{"send", "a", "a", invitation, day - time.Minute, held},
		{"send", "a", "a", invitation, day + time.Minute, sent},
		{"send", "", "", invitation, short - time.Minute, held},
		{"send", "", "", invitation, short + time.Minute, sent},
		{"send", "a", "a", rewording, short - time.Minute, held},
		{"pay", "a", "a", rewording, short - time.Minute, held},
		{"send", "a", "a", rewording, short + time.Minute, sent},
		{"send", "", "", rewording, 0, sent},
		{"send", "a", "a", toAnother, 0, sent},
		{"pay", "a", "a", toAnother, 0, sent},
		{"send", "a", "b", invitation, 0, sent},
		{"pay", "a", "", invitation, 0, sent},
		{"send", "", "a", invitation, 0, sent},
	} {
		for _, byReplica := range []bool{false, true} {
			bubble(t, fmt.Sprint(c, byReplica), func(t *testing.T) {
				server, opts := newServer(t, nil), &client.Options{Retry: oneAttempt}
				if byReplica {
					opts.Journal = &idempotency.Journal{Store: new(idempotency.MemoryStore)}
				}
				caller := connect(t, server.Dial, opts)
				first := leaveInDoubt(client.WithRun(t.Context(), c.firstRun), t, server, caller, c.tool)
				if time.Sleep(c.after); byReplica {
					caller = connect(t, server.Dial, opts)
				}

				began := time.Now()
				o := caller.Do(client.WithRun(t.Context(), c.run), call(c.tool, c.arguments))
				wantEqual(t, "the wait", time.Since(began), 0)
				wantEqual(t, "ran", server.Executions(c.tool) == 2, c.want == sent)
				if c.want == held {
					wantEnding(t, o, heldBack)
					wantText(t, o, first.DoubtID())
					return
				}
				wantEnding(t, o, succeeded(1))
				wantEqual(t, "says that it is a repeat", o.Advice() != "", c.want == replayed)
			})
		}
	}
}

func TestWriteBesideAnUnansweredOne(t *testing.T) {
	for name, c := range map[string]struct {
		run, arguments string
		after          time.Duration
		joins          bool
	}{
		"a repeat":     {"a", invitation, 2 * time.Second, true},
		"a twin":       {"a", invitation, time.Second / 2, false},
		"with no run":  {"", invitation, 2 * time.Second, false},
		"other words":  {"a", rewording, 2 * time.Second, false},
		"another call": {"a", toAnother, 2 * time.Second, false},
	} {
		bubble(t, name, func(t *testing.T) {
			server := newServer(t, nil)
			server.Script("send", taking(5*time.Second, clienttest.Step{}))
			caller, ctx := connect(t, server.Dial, nil), client.WithRun(t.Context(), c.run)
			first := make(chan client.Outcome)
			go func() { first <- caller.Do(ctx, call("send", invitation)) }()
			time.Sleep(c.after)

			began := time.Now()
			o := caller.Do(ctx, call("send", c.arguments))
			wantEqual(t, "waited", time.Since(began) > 0, c.joins)
			wantEqual(t, "shares the answer", textOf(o.Result) == textOf((<-first).Result), c.joins)
			wantEqual(t, "says so", o.Advice() != "", c.joins)
			wantEqual(t, "ran once", server.Executions("send") == 1, c.joins)
		})
	}
}

func TestReplicaWaitsForAnUnansweredWrite(t *testing.T) {
	for name, c := range map[string]struct {
		first clienttest.Step
		want  ending
	}{
		"that succeeds":   {clienttest.Step{}, ending{class: classify.Success, code: client.CodeAlreadyDone}},
		"that is refused": {clienttest.Fail("invalid_input"), succeeded(1)},
		"that is lost":    {clienttest.LoseReply(), heldBack},
	} {
		bubble(t, name, func(t *testing.T) {
			server, ctx := newServer(t, nil), anew(t)
			opts := &client.Options{Journal: &idempotency.Journal{Store: new(idempotency.MemoryStore)}}
			first, replica := connect(t, server.Dial, opts), connect(t, server.Dial, opts)
			server.Script("send", taking(45*time.Second, c.first))
			inBackground(t, func() { first.Do(ctx, call("send", invitation)) })
			time.Sleep(2 * time.Second)
			wantEnding(t, replica.Do(ctx, call("send", invitation)), c.want)
			wantEqual(t, "executions", server.Executions("send"), 1)
		})
	}
}

func TestLaterWriteGetsANewKey(t *testing.T) {
	for name, settle := range map[string]func(context.Context, *client.Client, client.Outcome){
		"a replay":  func(ctx context.Context, c *client.Client, _ client.Outcome) { c.Do(ctx, call("pay", invitation)) },
		"the model": func(ctx context.Context, c *client.Client, o client.Outcome) { c.Do(ctx, finding(o.DoubtID(), "ran")) },
		"Resolve": func(ctx context.Context, c *client.Client, o client.Outcome) {
			_ = c.Resolve(ctx, o.DoubtID(), client.Ran)
		},
		"Release": func(_ context.Context, _ *client.Client, o client.Outcome) { o.Release() },
	} {
		bubble(t, name, func(t *testing.T) {
			server, ctx := newServer(t, nil), anew(t)
			c := connect(t, server.Dial, &client.Options{Retry: oneAttempt})
			settle(ctx, c, leaveInDoubt(ctx, t, server, c, "pay"))
			wantEqual(t, "doubts", len(doubtsOf(t, c)), 0)
			wantEqual(t, "executions", server.Executions("pay"), 1)

			wantEnding(t, c.Do(ctx, call("pay", invitation)), succeeded(1))
			wantEqual(t, "executions", server.Executions("pay"), 2)
		})
	}
}

func TestKeyThatAModelMakesUp(t *testing.T) {
	withKey := func(key string) *mcp.CallToolParams { return call("pay", `{"idempotency_key":"`+key+`"}`) }
	bubble(t, "is replaced if keys are hidden", func(t *testing.T) {
		server, c := wrap(t, &client.Options{HideKey: true})
		for ctx := anew(t); len(server.Keys("pay")) < 2; {
			wantEnding(t, c.Do(ctx, withKey("1")), succeeded(1))
		}
		wantEqual(t, "executions", server.Executions("pay"), 2)
	})
	bubble(t, "does not get a repeat past a doubt", func(t *testing.T) {
		server, ctx := newServer(t, nil), anew(t)
		c := connect(t, server.Dial, &client.Options{Retry: oneAttempt})
		server.Script("pay", clienttest.LoseReply())
		c.Do(ctx, withKey("1"))
		wantEnding(t, c.Do(ctx, withKey("2")), succeeded(1))
		wantEqual(t, "keys", fmt.Sprint(server.Keys("pay")), "[1]")
	})
}

func TestUnmarkedRead(t *testing.T) {
	for tool, isRead := range map[string]bool{"list_invoices": true, "get_or_create_user": false} {
		bubble(t, tool, func(t *testing.T) {
			server, ctx := newServer(t, nil), anew(t)
			server.AddTool(clienttest.Tool{Name: tool})
			c := connect(t, server.Dial, nil)
			id := leaveInDoubt(ctx, t, server, c, "send").DoubtID()
			time.Sleep(time.Minute)

			server.Script(tool, clienttest.LoseReply(), errorText("Request failed with status code 429"))
			wantEqual(t, "attempts at a lost call", c.Do(ctx, call(tool, "")).Attempts, 1)
			if !isRead {
				wantEnding(t, c.Do(ctx, call(tool, "")), heldBack)
				return
			}
			wantEnding(t, c.Do(ctx, call(tool, "")), succeeded(2))
			wantEqual(t, "the finding after it", c.Do(ctx, finding(id, "did_not_run")).Class, classify.Success)
		})
	}
}

func TestWritesUnflaggedError(t *testing.T) {
	const failure = `{"error":{"code":"invalid_input","message":"There is no such list."}}`
	bubble(t, "is a failure, and can be a loop", func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", times(3, jsonText(failure))...)
		ctx := anew(t)
		for range 3 {
			o := c.Do(ctx, call("send", invitation))
			wantEnding(t, o, ending{classify.FixAndRetry, "invalid_input", 1, false})
			wantEqual(t, "content", textOf(o.Result), failure)
		}
		wantEqual(t, "code", c.Do(ctx, call("send", invitation)).Code, client.CodeRepeatedCall)
	})
	bubble(t, "resends only what is safe", func(t *testing.T) {
		server, c := wrap(t, nil)
		for tool, attempts := range map[string]int{"send": 1, "pay": 2} {
			server.Script(tool, jsonText(`{"error":{"code":"rate_limited"}}`))
			wantEqual(t, tool+"'s attempts", c.Do(t.Context(), call(tool, "")).Attempts, attempts)
		}
	})
	bubble(t, "that nothing explains comes with a caution", func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", jsonText(`{"error":"The pigeon is tired."}`))
		wantText(t, c.Do(t.Context(), call("send", "")), "may have changed something")
	})
	for tool, class := range map[string]classify.Class{"job_status": classify.Success, "wait_for_job": classify.Success, "change_order_status": classify.FixAndRetry, "tweet_status": classify.FixAndRetry} {
		bubble(t, "from "+tool, func(t *testing.T) {
			server := newServer(t, nil)
			server.AddTool(clienttest.Tool{Name: tool})
			server.Script(tool, jsonText(failure))
			wantEqual(t, "class", connect(t, server.Dial, nil).Do(anew(t), call(tool, "")).Class, class)
		})
	}
	bubble(t, "is a read's data", func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("read", jsonText(failure))
		wantEnding(t, c.Do(anew(t), call("read", "")), succeeded(1))
	})
}

func TestJournalHoldsNoPayload(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, journal, ctx := newServer(t, nil), new(idempotency.Journal), client.WithRun(t.Context(), "chat with Carol")
		c := connect(t, server.Dial, &client.Options{Journal: journal})
		server.Script("send", errorText("Timed out while mailing ann@example.com; the outcome is unknown."))
		c.Do(ctx, call("send", invitation))
		held := c.Do(ctx, call("send", rewording))
		wantEnding(t, held, heldBack)

		type everyField idempotency.Entry
		written := fmt.Sprint(everyField(entriesOf(t, journal)[0]), held.Err())
		for _, secret := range []string{"ann@", "Friday", "Carol", "mailing", `"text"`} {
			if strings.Contains(written, secret) {
				t.Errorf("%q is in %s", secret, written)
			}
		}
	})
}

func TestHealthyWritesLeaveNothing(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		journal := &idempotency.Journal{Store: new(idempotency.MemoryStore)}
		server, c := wrap(t, &client.Options{Journal: journal})
		for _, ctx := range []context.Context{t.Context(), anew(t)} {
			server.Script("pay", clienttest.Fail("rate_limited"))
			for _, tool := range []string{"send", "read", "put", "pay"} {
				wantEqual(t, tool, c.Do(ctx, call(tool, invitation)).Class, classify.Success)
			}
			server.Script("pay", clienttest.Fail("invalid_input"))
			wantEqual(t, "class", c.Do(ctx, call("pay", invitation)).Class, classify.FixAndRetry)
		}
		wantEqual(t, "entries", len(entriesOf(t, journal)), 0)
	})
}

func TestOldDoubtsAreSweptAway(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		const days, perDay = 8, 25
		journal := new(idempotency.Journal)
		server, c := wrap(t, &client.Options{Journal: journal})
		for range days {
			time.Sleep(25 * time.Hour)
			server.Script("send", times(perDay, clienttest.Fail("internal_error"))...)
			for range perDay {
				wantEqual(t, "Unknown", c.Do(anew(t), call("send", invitation)).Unknown, true)
			}
		}
		if n := len(entriesOf(t, journal)); n > 2*perDay {
			t.Errorf("the journal has %d entries", n)
		}
		wantEqual(t, "doubts", len(doubtsOf(t, c)), perDay)
	})
}

func TestFullJournalRefusesWritesAndKeepsItsDoubts(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, journal, ctx := newServer(t, nil), new(idempotency.Journal), anew(t)
		c := connect(t, server.Dial, &client.Options{Journal: journal})
		leaveInDoubt(ctx, t, server, c, "send")
		for i, err := 0, error(nil); err == nil; i++ {
			_, err = journal.Update(ctx, fmt.Sprint("filler ", i), func(e idempotency.Entry) (idempotency.Entry, error) {
				e.State = idempotency.Pending
				return e, nil
			})
		}
		refused := ending{classify.Stop, client.CodeJournalFailed, 0, false}
		wantEnding(t, c.Do(ctx, call("send", invitation)), heldBack)
		wantEnding(t, c.Do(ctx, call("send", toAnother)), refused)
		wantEnding(t, c.Do(ctx, call("read", "")), succeeded(1))

		// A write with no run learns of it only when it has a doubt to leave.
		server.Script("send", clienttest.LoseReply())
		wantEqual(t, "Unknown", c.Do(t.Context(), call("send", toAnother)).Unknown, true)
		wantEnding(t, c.Do(t.Context(), call("send", toAnother)), refused)

		time.Sleep(25 * time.Hour)
		wantEnding(t, c.Do(t.Context(), call("send", toAnother)), succeeded(1))
	})
}

func BenchmarkWriteBesideDoubts(b *testing.B) {
	for _, doubts := range []int{0, 100, 1000} {
		b.Run(fmt.Sprint(doubts), func(b *testing.B) {
			server := clienttest.NewServer(nil)
			defer server.Close()
			server.AddTool(clienttest.Tool{Name: "send"})
			session, err := server.Dial(b.Context())
			if err != nil {
				b.Fatal(err)
			}
			c := client.Wrap(session, nil)
			server.Script("send", times(doubts, clienttest.Fail("internal_error"))...)
			for i := range doubts {
				c.Do(client.WithRun(b.Context(), fmt.Sprint(i)), call("send", invitation))
			}
			ctx, params := client.WithRun(b.Context(), "0"), &mcp.CallToolParams{Name: "send", Arguments: json.RawMessage(toAnother)}
			for b.Loop() {
				if err := c.Do(ctx, params).Err(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestKeyThatACallIsAboutIsLeftAlone(t *testing.T) {
	for _, tool := range []clienttest.Tool{{Name: "payment", ReadOnly: true}, {Name: "get_payment"}, {Name: "cancel_by_idempotency_key"}} {
		server := newServer(t, nil)
		tool.TakesKey = true
		server.AddTool(tool)
		c, run := connect(t, server.Dial, &client.Options{HideKey: true}), anew(t)
		for listed, err := range c.Tools(run, nil) {
			if err == nil && listed.Name == tool.Name && !strings.Contains(fmt.Sprint(listed.InputSchema), "idempotency_key") {
				t.Errorf("%s has lost its argument", tool.Name)
			}
		}
		c.Do(run, call(tool.Name, `{"idempotency_key":"order-77"}`))
		wantEqual(t, tool.Name+"'s keys", fmt.Sprint(server.Keys(tool.Name)), "[order-77]")
	}
}
