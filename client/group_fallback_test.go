package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// A serverPair is a server and its fallback, which outlive the groups that call them.
type serverPair struct {
	main, spare *clienttest.Server
	journal     *idempotency.Journal
}

func newServerPair(t *testing.T) serverPair {
	return serverPair{newServer(t, nil), newServer(t, nil), new(idempotency.Journal)}
}

// group stands for a new process, which has only the journal from the last.
func (p serverPair) group(t *testing.T) *client.Group {
	opts := client.Options{Journal: p.journal, Retry: retry.Policy{MaxAttempts: 2}, MaxRepeats: -1}
	return newGroup(t, client.Member{Client: connectLazily(t, "main", p.main.Dial, opts), Fallback: connectLazily(t, "spare", p.spare.Dial, opts)})
}

func TestFallbackTakesOnlyCallsThatDidNotRun(t *testing.T) {
	throttled := errorText("Request failed with status code 429")
	for name, c := range map[string]struct {
		tool, arguments string
		steps           []clienttest.Step // nil means an outage
		want            string
	}{
		"down":                        {"send", `{}`, nil, "spare"},
		"stated refusal":              {"pay", `{}`, times(2, clienttest.Fail("rate_limited")), "spare"},
		"429":                         {"send", `{}`, times(2, clienttest.Status(429, 0)), "spare"},
		"inferred throttle of a read": {"read", `{}`, times(2, throttled), "spare"},
		"inferred throttle":           {"send", `{}`, times(2, throttled), "main"},
		"inferred throttle, keyed":    {"pay", `{}`, times(2, throttled), "main"},
		"lost reply":                  {"send", `{}`, times(1, clienttest.LoseReply()), "main"},
		"lost reply, then a refusal":  {"pay", `{}`, []clienttest.Step{clienttest.LoseReply(), clienttest.Fail("rate_limited")}, "main"},
		"denied":                      {"send", `{}`, times(1, clienttest.Fail("permission_denied")), "main"},
		"mistake":                     {"send", `{}`, times(1, clienttest.Fail("invalid_argument")), "main"},
		"the caller's own key":        {"pay", `{"idempotency_key":"from-yesterday"}`, nil, "main"},
	} {
		bubble(t, name, func(t *testing.T) {
			p := newServerPair(t)
			if p.main.Script(c.tool, c.steps...); c.steps == nil {
				p.main.Outage(time.Hour)
			}
			outcome := p.group(t).Do(t.Context(), call("main__"+c.tool, c.arguments))
			wantEqual(t, "server", outcome.Server(), c.want)
			wantEqual(t, "success", outcome.Class == classify.Success, c.want == "spare")
			wantEqual(t, "sent to the fallback", len(p.spare.Requests(c.tool)) > 0, c.want == "spare")
			for _, key := range p.spare.Keys(c.tool) {
				wantEqual(t, "a key went to both", slices.Contains(p.main.Keys(c.tool), key), false)
			}
		})
	}
}

func TestFallbackStandsInForAServerThatCannotStart(t *testing.T) {
	bubble(t, "no such program", func(t *testing.T) {
		missing := func(context.Context) (*mcp.ClientSession, error) { return nil, exec.ErrNotFound }
		var log bytes.Buffer
		m := client.Member{Client: connectLazily(t, "main", missing, client.Options{Audit: true, Logger: slog.New(slog.NewTextHandler(&log, nil))})}
		m.Fallback = memberOf(t, "spare", newServer(t, nil).Dial).Client
		group := newGroup(t, m)
		wantEqual(t, "tools", fmt.Sprint(listedNames(t, group)), "[main__pay main__put main__read main__send]")
		wantEnding(t, group.Do(t.Context(), call("main__send", `{}`)), succeeded(1))
		// These two clients do not share a journal.
		wantEqual(t, "server of an operation", group.Do(client.WithOperation(t.Context(), "op"), call("main__send", `{}`)).Server(), "main")
		group.Close()
		wantEqual(t, "moves in the log", strings.Count(log.String(), "server=main fallback=spare"), 1)
	})
}

func TestJobIsWaitedForWhereItStarted(t *testing.T) {
	bubble(t, "on the fallback", func(t *testing.T) {
		main, opts := newRenderer(t, `{}`)
		spare, _ := newRenderer(t, `{"phase":"ready","output":{"url":"film"}}`)
		main.Outage(time.Minute)
		group := newGroup(t, client.Member{Client: connectLazily(t, "main", main.Dial, *opts), Fallback: connectLazily(t, "spare", spare.Dial, *opts)})
		wantEqual(t, "result", textOf(group.DoAndWait(t.Context(), call("main__render", `{}`), nil).Result), `{"url":"film"}`)

		job := group.Do(t.Context(), call("main__render", `{}`)).Job()
		time.Sleep(time.Hour)
		wantEqual(t, "result from the handle", textOf(group.Wait(t.Context(), job, nil).Result), `{"url":"film"}`)
		wantEqual(t, "polls of the first server", len(main.Requests("look")), 0)
		wantEqual(t, "another group's answer", newGroup(t, memberOf(t, "main", main.Dial)).Wait(t.Context(), job, nil).Code, client.CodeServerChanged)
	})
}

func TestCallInDoubtStaysWithItsServer(t *testing.T) {
	scopes := map[string]func(context.Context) context.Context{
		"alone":     func(ctx context.Context) context.Context { return ctx },
		"run":       func(ctx context.Context) context.Context { return client.WithRun(ctx, "run") },
		"operation": func(ctx context.Context) context.Context { return client.WithOperation(ctx, "op") },
	}
	for name, scope := range scopes {
		for _, tool := range []string{"send", "pay", "put"} {
			bubble(t, name+"/"+tool+"/on the fallback", func(t *testing.T) {
				p, ctx := newServerPair(t), scope(t.Context())
				p.main.Outage(time.Minute)
				p.spare.Script(tool, times(2, clienttest.LoseReply())...)
				group := p.group(t)
				wantEqual(t, "unknown", group.Do(ctx, call("main__"+tool, `{"n":1}`)).Unknown, true)
				time.Sleep(5 * time.Minute)
				group = p.group(t)
				wantEqual(t, "server of the repeat", group.Do(ctx, call("main__"+tool, `{"n": 1}`)).Server(), "spare")
				wantEqual(t, "calls to the first server", len(p.main.Requests(tool)), 0)
				wantEqual(t, "server of another call", group.Do(t.Context(), call("main__"+tool, `{"n":2}`)).Server(), "main")
			})
			bubble(t, name+"/"+tool+"/on the first server", func(t *testing.T) {
				p, ctx := newServerPair(t), scope(t.Context())
				p.main.Script(tool, times(2, clienttest.LoseReply())...)
				group := p.group(t)
				wantEqual(t, "unknown", group.Do(ctx, call("main__"+tool, `{}`)).Unknown, true)
				p.main.Outage(time.Hour)
				p.group(t).Do(ctx, call("main__"+tool, `{}`))
				wantEqual(t, "calls to the fallback", len(p.spare.Requests(tool)), 0)
			})
		}
	}
}

func TestFallbacksKeyLeadsBackFromAnotherProcess(t *testing.T) {
	bubble(t, "key", func(t *testing.T) {
		p := newServerPair(t)
		p.main.Outage(time.Minute)
		p.spare.Script("pay", times(2, clienttest.LoseReply())...)
		first := p.group(t).Do(t.Context(), call("main__pay", `{}`))
		time.Sleep(time.Hour)
		repeat := p.group(t).Do(t.Context(), call("main__pay", fmt.Sprintf(`{"idempotency_key":%q}`, first.Key)))
		wantEqual(t, "replayed", repeat.Replayed(), true)
		wantEqual(t, "payments", p.main.Executions("pay")+p.spare.Executions("pay"), 1)
	})
}

func TestReleaseFreesACallFromTheFallback(t *testing.T) {
	for _, run := range []string{"", "run"} {
		bubble(t, run, func(t *testing.T) {
			p, ctx := newServerPair(t), client.WithRun(t.Context(), run)
			p.main.Outage(time.Minute)
			p.spare.Script("send", clienttest.LoseReply())
			group := p.group(t)
			group.Do(ctx, call("main__send", `{}`)).Release()
			time.Sleep(time.Hour)
			wantEqual(t, "server", group.Do(ctx, call("main__send", `{}`)).Server(), "main")
		})
	}
}

// A caller repeats a write until it succeeds, whatever it is told, while both servers misbehave.
func TestFallbackNeverDoublesAnEffect(t *testing.T) {
	t.Parallel()
	faults := []clienttest.Step{
		{}, clienttest.LoseReply(), clienttest.Fail("rate_limited"), clienttest.Status(429, 0), clienttest.Status(503, 0),
		clienttest.AfterRunning(clienttest.Status(502, 0)), clienttest.AfterRunning(clienttest.Fail("internal_error")),
	}
	for seed := range seedsUpTo(60) {
		bubble(t, fmt.Sprint(seed), func(t *testing.T) {
			random, p := rand.New(rand.NewPCG(seed, 0)), newServerPair(t)
			tool, group := []string{"send", "pay"}[seed%2], p.group(t)
			ctx := client.WithRun(t.Context(), "run")
			if seed%3 == 0 {
				ctx = client.WithOperation(t.Context(), "op")
			}
			for range 6 {
				for _, server := range []*clienttest.Server{p.main, p.spare} {
					server.Script(tool, faults[random.IntN(len(faults))], faults[random.IntN(len(faults))])
					server.Outage(time.Duration(random.IntN(2)) * time.Minute)
				}
				if group.Do(ctx, call("main__"+tool, `{}`)).Class == classify.Success {
					break
				}
				time.Sleep(5 * time.Minute)
			}
			if runs := p.main.Executions(tool) + p.spare.Executions(tool); runs > 1 {
				t.Errorf("%s ran %d times", tool, runs)
			}
		})
	}
}

// Equal arguments are the weakest sign of a repeat, so they must not outrank any other.
func TestLookalikeOnTheFallbackDrawsNoRepeat(t *testing.T) {
	for name, c := range map[string]struct {
		tool, arguments string
		scope           func(context.Context, string) context.Context
	}{
		"run":       {"send", `{}`, client.WithRun},
		"operation": {"send", `{}`, client.WithOperation},
		"key":       {"pay", `{"idempotency_key":"order-1042"}`, client.WithRun},
	} {
		bubble(t, name, func(t *testing.T) {
			main, spare := newServer(t, nil), newServer(t, nil)
			opts := client.Options{Retry: retry.Policy{MaxAttempts: 1}}
			group := newGroup(t, client.Member{Client: connectLazily(t, "main", main.Dial, opts), Fallback: connectLazily(t, "spare", spare.Dial, opts)})
			ctx := c.scope(t.Context(), "id")
			main.Script(c.tool, clienttest.LoseReply(), clienttest.Fail("rate_limited"))
			spare.Script(c.tool, clienttest.LoseReply())
			wantEqual(t, "the call is unknown", group.Do(ctx, call("main__"+c.tool, c.arguments)).Unknown, true)
			wantEqual(t, "server of the lookalike", group.Do(t.Context(), call("main__"+c.tool, `{}`)).Server(), "spare")

			if name == "key" {
				ctx = client.WithRun(t.Context(), "another")
			}
			wantEqual(t, "server of the repeat", group.Do(ctx, call("main__"+c.tool, c.arguments)).Server(), "main")
			wantEqual(t, "effects", main.Executions(c.tool)+spare.Executions(c.tool), 2)
		})
	}
}

// Only wording says that such a call did not run, so its key is all that prevents a duplicate.
func TestKeyedCallThatOnlySeemedRefusedStaysWithItsServer(t *testing.T) {
	ranAndThrottled := times(2, clienttest.AfterRunning(errorText("Request failed with status code 429")))
	for name, scope := range map[string]func(context.Context, string) context.Context{"run": client.WithRun, "operation": client.WithOperation} {
		bubble(t, name+"/on the first server", func(t *testing.T) {
			p, ctx := newServerPair(t), scope(t.Context(), "id")
			p.main.Script("pay", ranAndThrottled...)
			group := p.group(t)
			wantEqual(t, "class", group.Do(ctx, call("main__pay", `{}`)).Class, classify.RetrySameCall)
			p.main.Outage(time.Hour)
			group.Do(ctx, call("main__pay", `{}`))
			time.Sleep(2 * time.Hour)
			wantEqual(t, "class at last", group.Do(ctx, call("main__pay", `{}`)).Class, classify.Success)
			wantEqual(t, "payments", p.main.Executions("pay")+p.spare.Executions("pay"), 1)
		})
		bubble(t, name+"/on the fallback", func(t *testing.T) {
			p, ctx := newServerPair(t), scope(t.Context(), "id")
			p.main.Outage(time.Minute)
			p.spare.Script("pay", ranAndThrottled...)
			group := p.group(t)
			wantEqual(t, "class", group.Do(ctx, call("main__pay", `{}`)).Class, classify.RetrySameCall)
			time.Sleep(time.Hour)
			wantEqual(t, "class at last", group.Do(ctx, call("main__pay", `{}`)).Class, classify.Success)
			wantEqual(t, "payments", p.main.Executions("pay")+p.spare.Executions("pay"), 1)
		})
	}
}

func TestOperationThatOnlySeemedRefusedIsNotSentToTheOtherServer(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		p, ctx := newServerPair(t), client.WithOperation(t.Context(), "op")
		p.main.Script("pay", times(2, clienttest.AfterRunning(errorText("Request failed with status code 429")))...)
		// This worker chooses its route first, and falls back only after the other has been answered.
		unreachable := newServer(t, nil)
		unreachable.Outage(time.Hour)
		opts := client.Options{Journal: p.journal}
		cutOff := newGroup(t, client.Member{Client: connectLazily(t, "main", unreachable.Dial, opts), Fallback: connectLazily(t, "spare", p.spare.Dial, opts)})
		workers := []*client.Group{cutOff, p.group(t)}
		inParallel(2, func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			workers[i].Do(ctx, call("main__pay", `{}`))
		})
		wantEqual(t, "payments", p.main.Executions("pay")+p.spare.Executions("pay"), 1)
	})
}

func TestDeadFallbackHoldsNoOperationForGood(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		p, resolved := newServerPair(t), client.WithOperation(t.Context(), "resolved")
		p.main.Outage(time.Minute)
		p.spare.Script("pay", times(4, clienttest.Status(502, 0))...)
		g := p.group(t)
		wantEqual(t, "unknown", g.Do(resolved, call("main__pay", `{}`)).Unknown, true)
		wantEqual(t, "unknown", g.Do(t.Context(), call("main__pay", `{}`)).Unknown, true)
		p.spare.Outage(1000 * time.Hour)
		time.Sleep(72 * time.Hour)

		wantEqual(t, "resolving", p.journal.Resolve(resolved, "resolved", idempotency.Refused), nil)
		wantEnding(t, g.Do(resolved, call("main__pay", `{}`)), succeeded(1))
		wantEnding(t, g.Do(client.WithOperation(t.Context(), "new"), call("main__pay", `{}`)), succeeded(1))
	})
}

func TestGroupCancelsAJobWhereItStarted(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		main, opts := newRenderer(t, `{}`)
		spare, _ := newRenderer(t, `{}`)
		main.AddTool(clienttest.Tool{Name: "stop"})
		spare.AddTool(clienttest.Tool{Name: "stop"})
		opts.Tools["render"].Job.CancelTool = "stop"
		main.Outage(time.Minute)
		group := newGroup(t, client.Member{Client: connectLazily(t, "main", main.Dial, *opts), Fallback: connectLazily(t, "spare", spare.Dial, *opts)})
		onSpare := group.Do(t.Context(), call("main__render", `{}`)).Job()
		time.Sleep(time.Hour)
		onMain := group.Do(t.Context(), call("main__render", `{}`)).Job()
		codeOf := func(err error) string {
			if failure, ok := errors.AsType[*client.Error](err); ok {
				return failure.Outcome.Code
			}
			return fmt.Sprint(err)
		}

		wantEqual(t, "the fallback's job", group.CancelJob(t.Context(), onSpare), nil)
		wantEqual(t, "requests to the fallback", fmt.Sprintf("%s", spare.Requests("stop")), `[{"id":"r 1"}]`)
		wantEqual(t, "no job", codeOf(group.CancelJob(t.Context(), client.Job{})), client.CodeJobUnsupported)
		stranger := newGroup(t, memberOf(t, "main", main.Dial))
		wantEqual(t, "another group's job", codeOf(stranger.CancelJob(t.Context(), onSpare)), client.CodeServerChanged)
		wantEqual(t, "requests to the first server", len(main.Requests("stop")), 0)

		main.Outage(time.Hour)
		wantEqual(t, "a job on a server that is down", codeOf(group.CancelJob(t.Context(), onMain)), client.CodeConnectFailed)
		group.Close()
		wantEqual(t, "after Close", errors.Is(group.CancelJob(t.Context(), onSpare), client.ErrClosed), true)
		wantEqual(t, "requests to the fallback in all", len(spare.Requests("stop")), 1)
	})
}
