package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os/exec"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

// A flakyDial counts its dials, and fails as many as it is told to.
type flakyDial struct {
	server          *clienttest.Server
	dials, failures atomic.Int32
}

func (d *flakyDial) dial(ctx context.Context) (*mcp.ClientSession, error) {
	d.dials.Add(1)
	if d.failures.Add(-1) >= 0 {
		return nil, errors.New("down")
	}
	return d.server.Dial(ctx)
}

func connectStateful(t *testing.T) (*flakyDial, *client.Client) {
	d := &flakyDial{server: newServer(t, &clienttest.Options{ProtocolVersion: stateful})}
	c := connect(t, d.dial, nil)
	wantEnding(t, c.Do(t.Context(), call("read", "")), succeeded(1))
	return d, c
}

func TestRedialsOnceForAllCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, c := connectStateful(t)
		first, _ := c.Session(t.Context())
		d.server.Restart()
		d.failures.Store(2)
		inParallel(64, func(int) { wantEqual(t, "error", c.Do(t.Context(), call("pay", "")).Err(), nil) })
		wantEqual(t, "dials", d.dials.Load(), 4)
		wantEqual(t, "executions", d.server.Executions("pay"), 64)
		if second, err := c.Session(t.Context()); second == first || second.Ping(t.Context(), nil) != nil {
			t.Errorf("Session = the old or a dead one, %v", err)
		}
	})
}

func TestUnknownSessionWasNeverSent(t *testing.T) {
	for name, step := range map[string]clienttest.Step{
		"404":          answer(404, "no"),
		"404 null id":  answer(404, rpcError("null", -32001)),
		"404 with id":  answer(404, rpcError("$ID", -32001)),
		"Python's":     answer(404, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"Session not found"}}`),
		"TypeScript's": answer(400, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Bad Request: No valid session ID provided"}}`),
	} {
		bubble(t, name, func(t *testing.T) {
			d, c := connectStateful(t)
			d.server.Script("send", step)
			wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(2))
			wantEqual(t, "dials", d.dials.Load(), 2)
		})
	}
}

func TestAnotherCallsLostSessionIsNoProof(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
		c := client.Wrap(dial(t, server), nil)
		server.Script("send", clienttest.Handle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})))
		server.Script("read", answer(404, "no"))
		bystander := make(chan client.Outcome)
		go func() { bystander <- c.Do(t.Context(), call("send", "")) }()
		synctest.Wait()
		wantEnding(t, c.Do(t.Context(), call("read", "")), ending{classify.Stop, "session_closed", 1, false})
		wantEnding(t, <-bystander, ending{classify.Stop, "connection_lost", 1, true})
	})
}

func TestRedialRelearnsTheTools(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, c := connectStateful(t)
		d.server.Script("pay", clienttest.LoseReply())
		time.AfterFunc(time.Millisecond, func() {
			d.server.Restart()
			d.server.AddTool(clienttest.Tool{Name: "pay"})
			d.server.AddTool(clienttest.Tool{Name: "send", TakesKey: true})
		})
		wantEnding(t, c.Do(t.Context(), call("pay", "")), ending{classify.Stop, "unsafe_resend", 1, true})
		wantEqual(t, "send is keyed", c.Do(t.Context(), call("send", "")).Key != "", true)
	})
}

func TestClientOutlivesAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, c := connectStateful(t)
		d.server.Restart()
		d.failures.Store(5)
		outcome := c.Do(t.Context(), call("send", ""))
		wantEnding(t, outcome, ending{classify.RetrySameCall, "connect_failed", 1, false})
		wantEqual(t, "reason", outcome.GaveUp, retry.ErrAttempts)
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))
	})
}

func TestFirstDial(t *testing.T) {
	for name, test := range map[string]struct {
		status, failures int
		want             string
	}{
		"passing fault":         {503, 4, ""},
		"no silent downgrade":   {429, 1, ""},
		"credentials are wrong": {401, 99, "mcpretry: stop http_401"},
		"URL is wrong":          {404, 99, "mcpretry: stop http_404"},
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer(t, nil)
			var requests atomic.Int32
			endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if int(requests.Add(1)) <= test.failures {
					w.WriteHeader(test.status)
					return
				}
				server.ServeHTTP(w, r)
			}))
			c, err := client.Connect(t.Context(), dialHTTP(endpoint.URL, "", client.HTTPTransport(nil)), &client.Options{Retry: quick})
			if err != nil {
				wantEqual(t, "error", err.Error(), test.want)
				wantEqual(t, "one dial", requests.Load() <= 2, true)
				return
			}
			defer c.Close()
			wantEqual(t, "error", "", test.want)
			session, _ := c.Session(t.Context())
			wantEqual(t, "version", session.InitializeResult().ProtocolVersion, stateless)
		})
	}
}

func TestMissingCommandIsNotRetried(t *testing.T) {
	dials := 0
	_, err := client.Connect(t.Context(), func(ctx context.Context) (*mcp.ClientSession, error) {
		dials++
		return newSDKClient(nil).Connect(ctx, &mcp.CommandTransport{Command: exec.CommandContext(ctx, "no-such-mcp-server")}, nil)
	}, nil)
	wantEqual(t, "is ErrNotFound", errors.Is(err, exec.ErrNotFound), true)
	wantEqual(t, "dials", dials, 1)
}

func TestConnectContextBoundsOnlyTheFirstDial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var dialContext context.Context
		server := newServer(t, nil)
		c, err := client.Connect(ctx, func(ctx context.Context) (*mcp.ClientSession, error) {
			dialContext = ctx
			return server.Dial(ctx)
		}, nil)
		wantEqual(t, "error", err, nil)

		_, err = client.Connect(ctx, func(ctx context.Context) (*mcp.ClientSession, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, nil)
		wantEqual(t, "a hung dial is DeadlineExceeded", errors.Is(err, context.DeadlineExceeded), true)

		time.Sleep(time.Hour)
		wantEqual(t, "the dial's context", dialContext.Err(), nil)
		wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(1))
		wantEqual(t, "Close", errors.Join(c.Close(), c.Close()), nil)
		wantEqual(t, "the dial's context after Close", dialContext.Err(), context.Canceled)
	})
}

func TestCloseIsPrompt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, c := connectStateful(t)
		d.server.Script("send", clienttest.Hang())
		d.server.Script("pay", errorText(`{"code":"wait_busy","retry_after":60}`))
		outcomes := make(chan client.Outcome)
		for _, tool := range []string{"send", "pay"} {
			go func() { outcomes <- c.Do(t.Context(), call(tool, "")) }()
		}
		synctest.Wait()
		start := time.Now()
		wantEqual(t, "Close", c.Close(), nil)
		for range 2 {
			wantEqual(t, "reason", (<-outcomes).GaveUp, client.ErrClosed)
		}
		wantEqual(t, "prompt", time.Since(start) < 100*time.Millisecond, true)
		wantEnding(t, c.Do(t.Context(), call("send", another)), ending{classify.Stop, "client_closed", 0, false})
	})
}

// A tool that is not told goes on working, and spending, for a client that has left.
func TestServerHearsOfCallsCancelledAroundClose(t *testing.T) {
	for name, patience := range map[string]time.Duration{"by Close": time.Hour, "just before it": time.Second} {
		bubble(t, name, func(t *testing.T) {
			for range 50 { // the order of goroutines decides
				d, c := connectStateful(t)
				counter := countMethods(d.server.MCP(), nil)
				d.server.Script("send", clienttest.Hang())
				time.AfterFunc(2*time.Second, func() { _ = c.Close() })
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(patience, cancel)
				c.Do(ctx, call("send", ""))
				wantEqual(t, "Close", c.Close(), nil)
				synctest.Wait()
				wantEqual(t, "cancellations", counter.of("notifications/cancelled"), 1)
			}
		})
	}
}

func TestStdioChildFailsMidCall(t *testing.T) {
	for name, fail := range map[string]func(*stdioHost){
		"killed":         (*stdioHost).kill,
		"prints text":    func(h *stdioHost) { h.print("starting up") },
		"prints its log": func(h *stdioHost) { h.print(`{"level":"info"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer(t, nil)
			host := newStdioHost(t, server, stateless)
			for _, tool := range []clienttest.Tool{{Name: "send"}, {Name: "pay", TakesKey: true}} {
				tool.Run = func(json.RawMessage) map[string]any {
					fail(host)
					return nil
				}
				server.AddTool(tool)
				server.Script(tool.Name, clienttest.AfterRunning(clienttest.Hang()))
			}
			c := connect(t, host.dial, &client.Options{Retry: quick})

			lost := c.Do(t.Context(), call("send", ""))
			wantEnding(t, lost, ending{classify.Stop, "connection_lost", 1, true})
			wantNoConnectionError(t, lost)
			wantEqual(t, "replayed", c.Do(t.Context(), call("pay", "")).Replayed(), true)
			wantEqual(t, "executions", server.Executions("send")+server.Executions("pay"), 2)

			wantEqual(t, "Close", c.Close(), nil)
			wantEqual(t, "children", len(host.started()), 3)
			for _, child := range host.started() {
				wantEqual(t, "child was reaped", child.ProcessState != nil, true)
			}
		})
	}
}

func TestStdioChildKilledBetweenCalls(t *testing.T) {
	server := newServer(t, nil)
	host := newStdioHost(t, server, stateful)
	c := connect(t, host.dial, &client.Options{Retry: quick})
	session, _ := c.Session(t.Context())
	host.kill()
	_ = session.Wait()
	wantEqual(t, "error", c.Do(t.Context(), call("send", "")).Err(), nil)
	wantEqual(t, "executions", server.Executions("send"), 1)
}

func TestDialWaitPastTheDeadlineReturnsAtOnce(t *testing.T) {
	endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "100")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := client.Connect(ctx, dialHTTP(endpoint.URL, "", client.HTTPTransport(nil)), nil)
	failure, _ := errors.AsType[*client.Error](err)
	wantEnding(t, failure.Outcome, ending{classify.RetrySameCall, "http_429", 0, false})
	wantEqual(t, "reason", failure.Outcome.GaveUp, retry.ErrDeadline)
}

func TestConnectDoesNotWaitForAStuckDial(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stuck, start := make(chan struct{}), time.Now()
		defer close(stuck)
		_, err := client.Connect(ctx, func(context.Context) (*mcp.ClientSession, error) {
			<-stuck
			return nil, errors.New("late")
		}, nil)
		wantEqual(t, "is DeadlineExceeded", errors.Is(err, context.DeadlineExceeded), true)
		wantEqual(t, "prompt", time.Since(start) < 2*time.Second, true)
	})
}
