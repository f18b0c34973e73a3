package once_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/once"
	"github.com/mcpretry/mcpretry/retry"
)

func stateless(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
}

func withSessions(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

func dial(t *testing.T, url string, opts client.Options) *client.Client {
	t.Helper()
	if opts.Retry.MaxAttempts == 0 {
		opts.Retry.MaxAttempts = 5
	}
	opts.Retry = retry.Policy{MaxAttempts: opts.Retry.MaxAttempts, InitialWait: time.Millisecond, MaxWait: 50 * time.Millisecond}
	c, err := client.Connect(t.Context(), func(ctx context.Context) (*mcp.ClientSession, error) {
		return newSDK(nil).Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)}}, nil)
	}, &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// A fleet is replicas with keys in their own memories, behind a balancer that picks one at random.
type fleet struct {
	shop
	url   string
	serve func(*mcp.Server) http.Handler

	mu       sync.Mutex
	dice     *rand.Rand
	replicas []http.Handler
	// These are the shares of tool calls whose request is lost, whose reply is lost, and after
	// which the replica restarts.
	lostRequests, lostReplies, restarts float64
	sends                               int
}

func newFleet(t *testing.T, size int) *fleet { return newFleetOf(t, size, stateless) }

func newFleetOf(t *testing.T, size int, serve func(*mcp.Server) http.Handler) *fleet {
	f := &fleet{serve: serve, dice: rand.New(rand.NewPCG(22, uint64(size)))}
	for range size {
		f.replicas = append(f.replicas, f.serve(f.server(once.Options{})))
	}
	web := httptest.NewServer(f)
	t.Cleanup(web.Close)
	f.url = web.URL
	return f
}

func (f *fleet) setFaults(lostRequests, lostReplies, restarts float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lostRequests, f.lostReplies, f.restarts = lostRequests, lostReplies, restarts
}

func (f *fleet) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		// A session's own stream would hold the lock for good.
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	replica := f.replicas[0]
	// Only tool calls throw the dice, so that the timing of other requests changes no story.
	if bytes.Contains(body, []byte(`"tools/call"`)) {
		i := f.dice.IntN(len(f.replicas))
		replica = f.replicas[i]
		f.sends++
		if f.dice.Float64() < f.restarts {
			f.replicas[i] = f.serve(f.server(once.Options{}))
		}
		if f.dice.Float64() < f.lostRequests {
			panic(http.ErrAbortHandler)
		}
		if f.dice.Float64() < f.lostReplies {
			replica.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
	}
	replica.ServeHTTP(w, r)
}

// A way is one in which a program makes an order, and repeats it if it ends in doubt.
type way func(t *testing.T, url string) func(n int) client.Outcome

func plain(n int) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: "order", Arguments: order{int64(n)}}
}

var ways = map[string]way{
	"plain": func(t *testing.T, url string) func(int) client.Outcome {
		c := dial(t, url, client.Options{})
		return func(n int) client.Outcome { return c.Do(t.Context(), plain(n)) }
	},
	"in a run": func(t *testing.T, url string) func(int) client.Outcome {
		c := dial(t, url, client.Options{HideKey: true})
		return func(n int) client.Outcome { return c.Do(client.WithRun(t.Context(), fmt.Sprint("run", n)), plain(n)) }
	},
	"a model's own key": func(t *testing.T, url string) func(int) client.Outcome {
		c := dial(t, url, client.Options{})
		return func(n int) client.Outcome {
			return c.Do(client.WithRun(t.Context(), "run"), under(fmt.Sprint("key", n), n))
		}
	},
	"the outcome's key, in a new process": func(t *testing.T, url string) func(int) client.Outcome {
		keys := map[int]string{}
		return func(n int) client.Outcome {
			outcome := dial(t, url, client.Options{}).Do(t.Context(), under(keys[n], n))
			keys[n] = outcome.Key
			return outcome
		}
	},
	"an operation's own key, in a new process": func(t *testing.T, url string) func(int) client.Outcome {
		store := new(idempotency.MemoryStore)
		return func(n int) client.Outcome {
			c := dial(t, url, client.Options{Journal: &idempotency.Journal{Store: store}})
			return c.Do(client.WithOperation(t.Context(), fmt.Sprint("order", n)), under(fmt.Sprint("key", n), n))
		}
	},
	"an operation, in a new process": func(t *testing.T, url string) func(int) client.Outcome {
		store := new(idempotency.MemoryStore)
		return func(n int) client.Outcome {
			c := dial(t, url, client.Options{Journal: &idempotency.Journal{Store: store}})
			return c.Do(client.WithOperation(t.Context(), fmt.Sprint("order", n)), plain(n))
		}
	},
}

func TestKeysInMemoryNeverRunOurClientsCallTwice(t *testing.T) {
	for name, way := range ways {
		for _, size := range []int{1, 3} {
			t.Run(fmt.Sprint(name, " on ", size), func(t *testing.T) {
				t.Parallel()
				f := newFleet(t, size)
				place := way(t, f.url)
				doubts := 0
				for n := range 24 {
					// The first orders meet restarts but lose nothing, and so must succeed.
					isHealthy := n < 6
					if f.setFaults(0.15, 0.4, 0.4); isHealthy {
						f.setFaults(0, 0, 0.2)
					}
					f.runs.Store(0)
					outcome := place(n)
					if outcome.Err() != nil && (isHealthy || !outcome.Unknown) {
						t.Errorf("order %d: %v", n, outcome)
					}
					isRepeated := outcome.Unknown
					for repeats := 0; outcome.Unknown && repeats < 3; repeats++ {
						doubts++
						outcome = place(n)
					}
					if isRepeated && outcome.Err() != nil && !outcome.Unknown {
						t.Errorf("order %d has lost its doubt: %v", n, outcome)
					}
					if runs := f.runs.Load(); runs > 1 || runs == 0 && outcome.Err() == nil {
						t.Errorf("order %d ran %d times: %v", n, runs, outcome)
					}
				}
				if doubts == 0 {
					t.Error("no order was repeated")
				}
			})
		}
	}
}

func TestARestartThatEndsTheSession(t *testing.T) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleetOf(t, 1, withSessions)
			place := way(t, f.url)
			for n, restarts := range []float64{1, 0} {
				f.setFaults(0, 0, restarts)
				if err := place(n).Err(); err != nil {
					t.Error(err)
				}
			}
			f.setFaults(0, 1, 1)
			lost := place(2)
			f.setFaults(0, 0, 0)
			if repeat := place(2); !lost.Unknown || !repeat.Unknown {
				t.Errorf("first %v, and then %v", lost, repeat)
			}
			f.wantRuns(t, 3)
		})
	}
}

func TestOneProcessLeavesNoDoubt(t *testing.T) {
	f := newFleet(t, 1)
	f.setFaults(0.15, 0.15, 0)
	c := dial(t, f.url, client.Options{Retry: retry.Policy{MaxAttempts: 10}})
	for n := range 20 {
		for _, params := range []*mcp.CallToolParams{plain(n), under(fmt.Sprint("key", n), n)} {
			if err := c.Do(t.Context(), params).Err(); err != nil {
				t.Error(err)
			}
		}
	}
	f.wantRuns(t, 40)
}

func TestARestartCostsOneSend(t *testing.T) {
	f := newFleet(t, 1)
	c := dial(t, f.url, client.Options{})
	for n, restarts := range []float64{1, 0, 0, 0} {
		f.setFaults(0, 0, restarts)
		if outcome := c.Do(t.Context(), plain(n)); outcome.Err() != nil || outcome.Attempts != 1 {
			t.Errorf("order %d: %v", n, outcome)
		}
	}
	if f.setFaults(0, 0, 0); f.sends != 5 {
		t.Errorf("4 orders took %d sends", f.sends)
	}
}

// go-sdk's own transport hides progress, so there the client takes any other refusal for a doubt.
func TestARestartFailsNoCallThatAsksForProgress(t *testing.T) {
	f := newFleet(t, 1)
	session, err := newSDK(nil).Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: f.url}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	c := client.Wrap(session, nil)
	defer c.Close()
	f.setFaults(0, 0, 1)
	for n := range 3 {
		params := plain(n)
		params.Meta = mcp.Meta{"progressToken": "p"}
		if err := c.Do(client.WithRun(t.Context(), "run"), params).Err(); err != nil {
			t.Error(err)
		}
	}
	f.wantRuns(t, 3)
}

func TestAGatewayThatDropsTheStoresNameCausesNoDuplicate(t *testing.T) {
	f := newFleet(t, 1)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		f.ServeHTTP(reply, r)
		w.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
		w.WriteHeader(reply.Code)
		_, _ = io.WriteString(w, strings.ReplaceAll(reply.Body.String(), "mcpretry/key-store", "other"))
	}))
	defer gateway.Close()
	f.setFaults(0, 1, 1)
	if outcome := dial(t, gateway.URL, client.Options{}).Do(t.Context(), plain(1)); !outcome.Unknown {
		t.Error(outcome)
	}
	f.wantRuns(t, 1)
}

// The second round reaches a new store, and a new key would start the call over.
func TestARestartBetweenRoundsIsNoReasonForANewKey(t *testing.T) {
	f := newFleet(t, 1)
	f.work = func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"q": &mcp.ListRootsParams{}}, RequestState: "+"}, nil //nolint:staticcheck // a client answers this with no handler
	}
	c := dial(t, f.url, client.Options{})
	f.setFaults(0, 0, 1)
	if outcome := c.Do(t.Context(), plain(1)); !outcome.Unknown {
		t.Error(outcome)
	}
	f.wantRuns(t, 1)
}

func TestACallThatIsFoundNotToHaveRunRunsAfterARestart(t *testing.T) {
	for _, ctx := range []context.Context{t.Context(), client.WithRun(t.Context(), "run"), client.WithOperation(t.Context(), "order")} {
		f := newFleet(t, 1)
		c := dial(t, f.url, client.Options{Journal: new(idempotency.Journal)})
		f.setFaults(1, 0, 1)
		lost := c.Do(ctx, plain(1))
		f.setFaults(0, 0, 0)
		if repeat := c.Do(ctx, plain(1)); !lost.Unknown || !repeat.Unknown {
			t.Errorf("first %v, and then %v", lost, repeat)
		}
		lost.Release()
		if err := c.Do(ctx, plain(1)).Err(); err != nil {
			t.Error(err)
		}
		f.wantRuns(t, 1)
	}
}

func TestAnIdempotentToolIsResentToAnyReplica(t *testing.T) {
	f := newFleet(t, 3)
	f.setFaults(0, 0.3, 0)
	c := dial(t, f.url, client.Options{Retry: retry.Policy{MaxAttempts: 10}, AllTools: client.Tool{Idempotent: new(true)}})
	for n := range 20 {
		if err := c.Do(t.Context(), plain(n)).Err(); err != nil {
			t.Error(err)
		}
	}
}

func TestARefusalThatAHandlerPassesOnIsNoReasonForANewKey(t *testing.T) {
	f := newFleet(t, 1)
	upstream := connect(t, new(shop).server(once.Options{}), nil)
	f.work = func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return upstream.CallTool(ctx, under("k.once-at.ELSEWHERE.first", 1))
	}
	if outcome := dial(t, f.url, client.Options{}).Do(t.Context(), plain(1)); outcome.Code != "idempotency_key_unknown" {
		t.Error(outcome)
	}
	f.wantRuns(t, 1)
}
