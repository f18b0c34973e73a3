package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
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
	late    sync.WaitGroup // the writes that have yet to land

	runs []atomic.Int32 // executions, by call
	// finals mark the calls that met an answer, such as a 403, that must not be retried.
	finals []func(doomed map[int]bool)
	// quiet marks those that met a failure which by design raises no doubt, after their work.
	quiet []func(map[int]bool)

	mu       sync.Mutex
	restarts int
}

func toolFor(id int) string { return []string{"pay", "send"}[id%2] }

func idOf(arguments json.RawMessage) int {
	var parsed struct{ ID int }
	_ = json.Unmarshal(arguments, &parsed)
	return parsed.ID
}

// weakSigns are the answers that follow the tool's work and look like refusals.
func weakSigns(overHTTP bool) []fault {
	ran, again := clienttest.AfterRunning, classify.RetrySameCall
	signs := []fault{
		{"key in use", ran(clienttest.Fail("idempotency_key_in_use")), again, true, ""},
		{"key expired", ran(clienttest.Fail("IDEMPOTENCY_EXPIRED")), classify.Stop, true, ""},
		{"exhausted", ran(clienttest.Fail("RESOURCE_EXHAUSTED")), again, true, ""},
		{"overloaded", ran(clienttest.Fail("overloaded_error")), again, true, ""},
		{"a 500 in words", ran(errorText("Request failed with status code 500")), again, true, ""},
		{"a 429 in words", ran(errorText("Request failed with status code 429")), again, false, quietFault},
	}
	if overHTTP {
		signs = append(signs,
			fault{"busy after progress", ran(clienttest.Progress(time.Millisecond, 5*time.Millisecond, clienttest.Fail("resource_busy"))), again, true, ""},
			fault{"the word session", ran(answer(400, `{"error":"session_name is too long"}`)), classify.FixAndRetry, false, quietFault})
	}
	return signs
}

// quietFault, in place of a code, marks a fault that raises no doubt.
const quietFault = "quiet"

// landsLate is a gateway that times out and still delivers the request, after any resend.
func (w *chaosWorld) landsLate(server http.Handler) fault {
	return fault{"lands late", clienttest.Handle(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), chaosTimeout)
		late := r.Clone(ctx)
		w.late.Go(func() {
			defer cancel()
			defer func() { _ = recover() }() // it may meet a step that aborts its connection
			time.Sleep(3 * chaosWait)
			server.ServeHTTP(httptest.NewRecorder(), late)
		})
		out.WriteHeader(http.StatusGatewayTimeout)
	})), classify.RetrySameCall, true, ""}
}

// newChaosWorld serves one transport. Over HTTP the client's requests go through wrap.
func newChaosWorld(t *testing.T, transport string, wrap func(http.RoundTripper) http.RoundTripper) *chaosWorld {
	version := stateless
	if transport == "stateful" {
		version = stateful
	}
	server := newServer(t, &clienttest.Options{ProtocolVersion: version})
	w := &chaosWorld{runs: make([]atomic.Int32, *chaosCalls)}

	faults := slices.Concat(toolFaults(), weakSigns(transport != "stdio"))
	if transport == "stdio" {
		host := newStdioHost(t, server, version)
		endings := []func(){host.kill, func() { host.print("a stray line") }, func() { host.print(`{"level":"info"}`) }}
		w.dial, w.restart = host.dial, func() { endings[w.restarts%len(endings)]() }
	} else {
		faults = append(slices.Concat(faults, httpFaults("0")), w.landsLate(server))
		var endpoint *httptest.Server
		base := &http.Transport{MaxIdleConnsPerHost: chaosCallers}
		if transport == "HTTP2" {
			endpoint, base = listenHTTP2(t, server, protocolError)
		} else {
			endpoint = listen(t, server)
		}
		t.Cleanup(base.CloseIdleConnections)
		t.Cleanup(server.Close)
		w.dial = dialHTTP(endpoint.URL, version, wrap(base))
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
		var final, quiet []int
		for i := range script {
			if random.Float64() < chaosFaultShare {
				f := faults[random.IntN(len(faults))]
				if script[i] = f.step; f.class != classify.RetrySameCall {
					final = append(final, i)
				}
				if f.code == quietFault {
					quiet = append(quiet, i)
				}
			}
		}
		server.Script(tool.Name, script...)
		marker := func(steps []int) func(map[int]bool) {
			return func(calls map[int]bool) {
				requests := server.Requests(tool.Name)
				for _, i := range steps {
					if i < len(requests) {
						calls[idOf(requests[i])] = true
					}
				}
			}
		}
		w.finals, w.quiet = append(w.finals, marker(final)), append(w.quiet, marker(quiet))
	}
	return w
}

// A chaosScore counts what the ledger and the callers saw.
type chaosScore struct {
	duplicates, silent, quiet, unknown int
	keyed, keyedSucceeded              int
	keyedDoomed                        int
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
			reports[id].ok, reports[id].unknown = send(withToken(call(toolFor(id), fmt.Sprintf(`{"id":%d}`, id))))
		}
	})

	w.late.Wait()

	doomed, quiet := map[int]bool{}, map[int]bool{}
	for i := range w.finals {
		w.finals[i](doomed)
		w.quiet[i](quiet)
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
		unreported := runs > 0 && !r.ok && !r.unknown
		count(&score.silent, unreported && !quiet[id])
		count(&score.quiet, unreported && quiet[id])
		count(&score.unknown, r.unknown)
		count(&score.keyedDoomed, keyed && doomed[id])
		count(&score.keyed, keyed && !doomed[id])
		count(&score.keyedSucceeded, keyed && !doomed[id] && r.ok)
	}
	return score
}

func (s chaosScore) String() string {
	return fmt.Sprintf("%d ran twice, %d ran and failed silently, %d more after a seeming refusal, %d unknown; %d of %d keyed calls succeeded, beside %d that met a final answer",
		s.duplicates, s.silent, s.quiet, s.unknown, s.keyedSucceeded, s.keyed, s.keyedDoomed)
}

func TestChaos(t *testing.T) {
	for _, transport := range []string{"stdio", "stateful", "stateless", "HTTP2"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel() // most of its time is spent on calls that hang
			w := newChaosWorld(t, transport, client.HTTPTransport)
			c := connect(t, w.dial, &client.Options{Retry: retry.Policy{InitialWait: chaosWait}, AttemptTimeout: chaosTimeout})
			score := w.run(func(params *mcp.CallToolParams) (bool, bool) {
				outcome := c.Do(t.Context(), params)
				return outcome.Err() == nil, outcome.Unknown
			})
			t.Logf("mcpretry: %v", score)
			if score.duplicates > 0 || score.silent > 0 {
				t.Error("the guarantee did not hold")
			}
			if testing.Short() {
				return // under the race detector a busy machine times out healthy attempts too
			}
			// Among few calls, one that is unlucky is more than 0.1%.
			if allowed := max(score.keyed/1000, 2); score.keyed-score.keyedSucceeded > allowed {
				t.Error("too many keyed calls failed")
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
	w := newChaosWorld(t, transport, func(base http.RoundTripper) http.RoundTripper { return base })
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
