package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

var (
	chaosCalls = flag.Int("chaos.calls", 1000, "calls per transport; from 10000, a plain backoff loop runs too")
	chaosSeed  = flag.Uint64("chaos.seed", 1, "seed of the faults")
)

const (
	chaosCallers      = 64
	chaosFaultShare   = 0.10
	chaosRestartEvery = 500 // calls
	chaosTimeout      = 3 * time.Second
	chaosWait         = 20 * time.Millisecond
)

// A chaosWorld is a server on one transport, with seeded faults and a ledger.
type chaosWorld struct {
	dial    dialFunc
	restart func()

	runs []atomic.Int32 // executions, by call
	// finals mark the calls that met an answer, such as a 403, that must not be retried.
	finals []func(doomed map[int]bool)

	mu       sync.Mutex
	restarts int
}

func toolFor(id int) string { return []string{"pay", "send"}[id%2] }

func idOf(arguments json.RawMessage) int {
	var parsed struct{ ID int }
	_ = json.Unmarshal(arguments, &parsed)
	return parsed.ID
}

func newChaosWorld(t *testing.T, transport string, base http.RoundTripper) *chaosWorld {
	version := map[string]string{"stdio": stateless, "stateful": stateful, "stateless": stateless}[transport]
	server := newServer(t, &clienttest.Options{ProtocolVersion: version})
	w := &chaosWorld{runs: make([]atomic.Int32, *chaosCalls)}

	faults := toolFaults()
	if transport == "stdio" {
		host := newStdioHost(t, server, version)
		endings := []func(){host.kill, func() { host.print("a stray line") }, func() { host.print(`{"level":"info"}`) }}
		w.dial, w.restart = host.dial, func() { endings[w.restarts%len(endings)]() }
	} else {
		faults = slices.Concat(faults, httpFaults("0"))
		endpoint := listen(t, server)
		t.Cleanup(server.Close)
		w.dial = dialHTTP(endpoint.URL, version, base)
		w.restart = func() {
			endpoint.CloseClientConnections()
			server.Restart()
		}
	}

	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	for _, tool := range []clienttest.Tool{{Name: "pay", TakesKey: true}, {Name: "send"}} {
		tool.Run = func(arguments json.RawMessage) map[string]any {
			w.runs[idOf(arguments)].Add(1)
			return nil
		}
		server.AddTool(tool)
		script := make([]clienttest.Step, 2**chaosCalls)
		var final []int
		for i := range script {
			if random.Float64() < chaosFaultShare {
				f := faults[random.IntN(len(faults))]
				if script[i] = f.step; f.class != classify.RetrySameCall {
					final = append(final, i)
				}
			}
		}
		server.Script(tool.Name, script...)
		w.finals = append(w.finals, func(doomed map[int]bool) {
			requests := server.Requests(tool.Name)
			for _, i := range final {
				if i < len(requests) {
					doomed[idOf(requests[i])] = true
				}
			}
		})
	}
	return w
}

// A chaosScore counts what the ledger and the callers saw.
type chaosScore struct {
	duplicates, silent, unknown int
	keyed, keyedSucceeded       int
	keyedDoomed                 int
}

// run makes every call through send, which reports success and doubt.
func (w *chaosWorld) run(send func(*mcp.CallToolParams) (ok, unknown bool)) chaosScore {
	type report struct{ ok, unknown bool }
	reports := make([]report, len(w.runs))
	var next atomic.Int64
	inParallel(chaosCallers, func(int) {
		for id := int(next.Add(1) - 1); id < len(reports); id = int(next.Add(1) - 1) {
			if id%chaosRestartEvery == chaosRestartEvery/2 {
				w.mu.Lock()
				w.restart()
				w.restarts++
				w.mu.Unlock()
			}
			reports[id].ok, reports[id].unknown = send(call(toolFor(id), fmt.Sprintf(`{"id":%d}`, id)))
		}
	})

	doomed := map[int]bool{}
	for _, mark := range w.finals {
		mark(doomed)
	}
	var score chaosScore
	count := func(counter *int, condition bool) {
		if condition {
			*counter++
		}
	}
	for id, r := range reports {
		runs, keyed := w.runs[id].Load(), toolFor(id) == "pay"
		count(&score.duplicates, runs > 1)
		count(&score.silent, runs > 0 && !r.ok && !r.unknown)
		count(&score.unknown, r.unknown)
		count(&score.keyedDoomed, keyed && doomed[id])
		count(&score.keyed, keyed && !doomed[id])
		count(&score.keyedSucceeded, keyed && !doomed[id] && r.ok)
	}
	return score
}

func (s chaosScore) String() string {
	return fmt.Sprintf("%d ran twice, %d ran and failed silently, %d unknown; %d of %d keyed calls succeeded, beside %d that met a final answer",
		s.duplicates, s.silent, s.unknown, s.keyedSucceeded, s.keyed, s.keyedDoomed)
}

func TestChaos(t *testing.T) {
	for _, transport := range []string{"stdio", "stateful", "stateless"} {
		t.Run(transport, func(t *testing.T) {
			base := &http.Transport{MaxIdleConnsPerHost: chaosCallers}
			defer base.CloseIdleConnections()
			w := newChaosWorld(t, transport, client.HTTPTransport(base))
			c := connect(t, w.dial, &client.Options{Retry: retry.Policy{InitialWait: chaosWait}, AttemptTimeout: chaosTimeout})
			score := w.run(func(params *mcp.CallToolParams) (bool, bool) {
				outcome := c.Do(t.Context(), params)
				return outcome.Err() == nil, outcome.Unknown
			})
			t.Logf("mcpretry: %v", score)
			// In a short run one unlucky call is more than 0.1%.
			if allowed := max(score.keyed/1000, 2); score.duplicates > 0 || score.silent > 0 || score.keyed-score.keyedSucceeded > allowed {
				t.Error("the guarantee did not hold")
			}
		})
		if *chaosCalls >= 10_000 {
			t.Run(transport+" plain backoff", func(t *testing.T) { runPlainBackoff(t, transport) })
		}
	}
}

// runPlainBackoff is the loop that people write: on any failure, reconnect if
// need be and send the call again.
func runPlainBackoff(t *testing.T, transport string) {
	base := &http.Transport{MaxIdleConnsPerHost: chaosCallers}
	defer base.CloseIdleConnections()
	w := newChaosWorld(t, transport, base)
	var mu sync.Mutex
	var current *mcp.ClientSession
	sessionOtherThan := func(dead *mcp.ClientSession) (_ *mcp.ClientSession, err error) {
		mu.Lock()
		defer mu.Unlock()
		if current == dead || current == nil {
			if current, err = w.dial(context.Background()); err == nil {
				opened := current
				t.Cleanup(func() { _ = opened.Close() })
			}
		}
		return current, err
	}
	score := w.run(func(params *mcp.CallToolParams) (bool, bool) {
		schedule := backoff.WithMaxRetries(backoff.NewExponentialBackOff(backoff.WithInitialInterval(chaosWait)), 4)
		var dead *mcp.ClientSession
		return backoff.Retry(func() error {
			session, err := sessionOtherThan(dead)
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(t.Context(), chaosTimeout)
			defer cancel()
			result, err := session.CallTool(ctx, params)
			if errors.Is(err, mcp.ErrConnectionClosed) || errors.Is(err, mcp.ErrSessionMissing) {
				dead = session
			}
			if err == nil && result.IsError {
				return fmt.Errorf("%s failed", params.Name)
			}
			return err
		}, schedule) == nil, false
	})
	t.Logf("plain backoff: %v", score)
	if score.duplicates == 0 {
		t.Error("the faults were too mild to make a plain loop run anything twice")
	}
}
