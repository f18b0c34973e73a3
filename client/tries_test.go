package client_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/retry"
)

// A mishap is something that befalls one try of a call.
type mishap struct {
	name   string
	befall func(server *clienttest.Server, tool string)
}

func mishaps() []mishap {
	scripted := func(name string, steps ...clienttest.Step) mishap {
		return mishap{name, func(server *clienttest.Server, tool string) { server.Script(tool, steps...) }}
	}
	ran := clienttest.AfterRunning
	return []mishap{
		scripted("lost reply", clienttest.LoseReply()),
		scripted("500 after the work", ran(answer(500, ""))),
		scripted("-32603 after the work", ran(rejection(-32603))),
		scripted("429 in words after the work", ran(errorText("Request failed with status code 429"))),
		scripted("401 in words after the work", ran(errorText("Request failed with status code 401"))),
		scripted("crash after the work", ran(errorText("boom"))),
		scripted("hang", clienttest.Hang()),
		scripted("busy", clienttest.Fail("rate_limited")),
		scripted("429", answer(429, "", "Retry-After", "1")),
		scripted("401", answer(401, "")),
		scripted("400", answer(400, "bad")),
		scripted("404", answer(404, "")),
		{"outage", func(server *clienttest.Server, _ string) { server.Outage(time.Minute) }},
		{"restart", func(server *clienttest.Server, _ string) { server.Restart() }},
	}
}

// A caller repeats one write until it succeeds, and meets random mishaps on the way. Whatever
// their order, a keyed write runs once, and an unkeyed one is not sent after it was in doubt.
func TestRepeatedTriesNeverRunAWriteTwice(t *testing.T) {
	t.Parallel()
	const seeds, tries = 80, 6
	scopes := map[string]func(context.Context) context.Context{
		"run":       func(ctx context.Context) context.Context { return client.WithRun(ctx, "run") },
		"operation": func(ctx context.Context) context.Context { return client.WithOperation(ctx, "op") },
		"both": func(ctx context.Context) context.Context {
			return client.WithOperation(client.WithRun(ctx, "run"), "op")
		},
	}
	for name, scope := range scopes {
		for seed := range seedsUpTo(seeds) {
			bubble(t, fmt.Sprint(name, " ", seed), func(t *testing.T) {
				random, all := rand.New(rand.NewPCG(seed, 0)), mishaps()
				tool := []string{"pay", "pay", "send"}[random.IntN(3)]
				servers, do := newTriesWorld(t, random, tool)
				executions := func() (sum int) {
					for _, server := range servers {
						sum += server.Executions(tool)
					}
					return sum
				}

				var story []string
				allowed, wasInDoubt := 1, false
				for range tries {
					for _, server := range servers {
						mishap := all[random.IntN(len(all))]
						mishap.befall(server, tool)
						story = append(story, mishap.name)
					}
					if tool == "send" && !wasInDoubt {
						// With no key and no sign of doubt, the repeat is the caller's own choice.
						allowed = executions() + 1
					}
					outcome := do(scope(t.Context()))
					story = append(story, "  "+outcome.Server()+": "+outcome.String())
					if executions() > allowed {
						t.Fatalf("%s ran %d times:\n%s", tool, executions(), strings.Join(story, "\n"))
					}
					if outcome.Class == classify.Success {
						return
					}
					if wasInDoubt && !outcome.Unknown {
						t.Fatalf("%s lost its doubt:\n%s", tool, strings.Join(story, "\n"))
					}
					if wasInDoubt = outcome.Unknown; wasInDoubt && tool == "send" {
						allowed = executions()
					}
					time.Sleep(time.Duration(random.IntN(90)) * time.Second)
				}
			})
		}
	}
}

// newTriesWorld returns one server, or one and its fallback, and the way to call their tool.
func newTriesWorld(t *testing.T, random *rand.Rand, tool string) ([]*clienttest.Server, func(context.Context) client.Outcome) {
	version := &clienttest.Options{ProtocolVersion: []string{stateful, stateless}[random.IntN(2)]}
	opts := client.Options{AttemptTimeout: time.Second, Retry: retry.Policy{MaxAttempts: 1 + random.IntN(2)}, Journal: new(idempotency.Journal)}
	main := newServer(t, version)
	if random.IntN(2) == 0 {
		c := connect(t, main.Dial, &opts)
		return []*clienttest.Server{main}, func(ctx context.Context) client.Outcome { return c.Do(ctx, call(tool, "")) }
	}
	spare := newServer(t, version)
	group := newGroup(t, client.Member{Client: connectLazily(t, "main", main.Dial, opts), Fallback: connectLazily(t, "spare", spare.Dial, opts)})
	return []*clienttest.Server{main, spare}, func(ctx context.Context) client.Outcome { return group.Do(ctx, call("main__"+tool, "")) }
}
