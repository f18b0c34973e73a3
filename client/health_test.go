package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

func rejection(code int64) clienttest.Step {
	return clienttest.Reject(&jsonrpc.Error{Code: code, Message: "no"})
}

func TestForgottenSessionIsReplaced(t *testing.T) {
	for name, test := range map[string]struct {
		step    clienttest.Step
		refusal bool // the answer says that nothing ran
	}{
		"401":                {answer(401, "", "WWW-Authenticate", `Bearer error="invalid_token"`), true},
		"403":                {answer(403, "go away"), true},
		"409":                {answer(409, ""), true},
		"410":                {answer(410, ""), true},
		"400 with the id":    {answer(400, rpcError("$ID", -32600)), true},
		"500":                {answer(500, ""), false},
		"503":                {answer(503, ""), false},
		"-32000 under a 200": {rejection(-32000), false},
		"-32602 under a 200": {rejection(-32602), true},
		"-32603 under a 200": {rejection(-32603), false},
		"silence":            {clienttest.Hang(), false},
	} {
		for _, tool := range []string{"read", "pay", "send"} {
			bubble(t, name+"/"+tool, func(t *testing.T) {
				d := &flakyDial{server: newServer(t, &clienttest.Options{ProtocolVersion: stateful})}
				c := connect(t, d.dial, &client.Options{AttemptTimeout: time.Minute})
				c.Do(t.Context(), call("put", ""))
				d.server.ForgetSessions(test.step)

				found := c.Do(t.Context(), call(tool, ""))
				switch {
				case tool != "send":
					wantEnding(t, found, succeeded(2))
				case test.refusal:
					// The session may have died of the write, so only the caller may repeat it.
					wantEnding(t, found, ending{classify.RetrySameCall, "session_closed", 1, false})
				default:
					wantEnding(t, found, ending{classify.Stop, found.Code, 1, true})
				}
				wantEnding(t, c.Do(t.Context(), call(tool, another)), succeeded(1))
				wantEqual(t, "dials", d.dials.Load(), 2)
			})
		}
	}
}

func TestSessionThatOnlyFailsCallsIsReplacedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, c := connectStateful(t)
		d.server.Script("send", times(2, answer(401, ""))...)
		for range 3 {
			c.Do(t.Context(), call("send", ""))
		}
		wantEqual(t, "dials", d.dials.Load(), 2)
	})
}

// A session may hold a browser or a login, so a tool's own failures must not cost it.
func TestHealthySessionIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, c := connectStateful(t)
		counter := countMethods(d.server.MCP(), nil)
		for _, step := range []clienttest.Step{
			rejection(-32603), rejection(-32602), rejection(-32001), answer(403, ""), answer(504, ""), clienttest.LoseReply(), clienttest.Fail("timeout"),
		} {
			d.server.Script("send", times(20, step)...)
			for range 20 {
				c.Do(t.Context(), call("send", ""))
			}
			time.Sleep(10 * time.Second)
		}
		wantEqual(t, "dials", d.dials.Load(), 1)
		checks := counter.of("ping") + counter.of("tools/list")
		wantEqual(t, fmt.Sprint(checks, " checks for 140 failures are few"), checks <= 35, true)
	})
}

func TestBrokenListCostsNoSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &flakyDial{server: newServer(t, &clienttest.Options{ProtocolVersion: stateful})}
		countMethods(d.server.MCP(), failListings(999, errors.New("boom")))
		c := connect(t, d.dial, nil)
		d.server.Script("send", times(5, rejection(-32603))...)
		for range 10 {
			c.Do(t.Context(), call("send", ""))
			time.Sleep(time.Minute)
		}
		wantEqual(t, "dials", d.dials.Load(), 1)
	})
}

func TestShortDeadlineCostsNoSlowSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &flakyDial{server: newServer(t, &clienttest.Options{ProtocolVersion: stateful})}
		countMethods(d.server.MCP(), func(string, int) error {
			time.Sleep(700 * time.Millisecond)
			return nil
		})
		c := connect(t, d.dial, nil)
		c.Do(t.Context(), call("read", ""))
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		c.Do(ctx, call("read", ""))
		time.Sleep(time.Minute)
		wantEqual(t, "dials", d.dials.Load(), 1)
	})
}

func TestSuspectSessionIsKeptIfNoOtherIsAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &flakyDial{server: newServer(t, &clienttest.Options{ProtocolVersion: stateful})}
		c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
			if d.dials.Load() > 0 {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "already initialized"}
			}
			return d.dial(ctx)
		}, nil)
		d.server.Script("send", times(2, answer(409, ""))...)
		c.Do(t.Context(), call("send", ""))
		c.Do(t.Context(), call("send", ""))
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))
	})
}

func TestCallsOnAReplacedSessionFinish(t *testing.T) {
	for _, step := range []clienttest.Step{{}, answer(409, "")} {
		synctest.Test(t, func(t *testing.T) {
			d, c := connectStateful(t)
			d.server.Script("send", clienttest.Progress(0, time.Hour, clienttest.Step{}))
			running := make(chan client.Outcome)
			go func() { running <- c.Do(t.Context(), call("send", "")) }()
			synctest.Wait()
			d.server.ForgetSessions(step)
			wantEnding(t, c.Do(t.Context(), call("read", "")), succeeded(2))
			wantEnding(t, <-running, succeeded(1))
		})
	}
}

func TestSessionSurvivesAGatewaysOutage(t *testing.T) {
	server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
	var failures atomic.Int32
	endpoint := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if failures.Add(-1) >= 0 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		server.ServeHTTP(w, r)
	}))
	c := connect(t, dialHTTP(endpoint.URL, stateful, client.HTTPTransport(nil)), &client.Options{Retry: quick})
	c.Do(t.Context(), call("read", ""))
	before := must(c.Session(t.Context()))
	failures.Store(3) // the call, the check and a dial
	wantEnding(t, c.Do(t.Context(), call("read", "")), succeeded(2))
	wantEqual(t, "the session", must(c.Session(t.Context())), before)
}

func TestOutage(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		bubble(t, version, func(t *testing.T) {
			d := &flakyDial{server: newServer(t, &clienttest.Options{ProtocolVersion: version})}
			var mu sync.Mutex
			var heard []bool
			c := connect(t, d.dial, &client.Options{OnHealth: func(err error) {
				mu.Lock()
				defer mu.Unlock()
				heard = append(heard, err == nil)
			}})
			c.Do(t.Context(), call("read", ""))

			d.server.Outage(5 * time.Minute)
			end := time.Now().Add(5 * time.Minute)
			c.Do(t.Context(), call("send", ""))
			wantEqual(t, "is up", c.Health() == nil, false)
			for time.Until(end) > time.Second {
				start := time.Now()
				inParallel(10, func(int) {
					outcome := c.Do(t.Context(), call("send", ""))
					wantEnding(t, outcome, ending{classify.RetrySameCall, "connect_failed", 0, false})
					wantEqual(t, "has a wait", outcome.Wait > 0, true)
				})
				wantEqual(t, "time blocked", time.Since(start), 0)
				time.Sleep(700 * time.Millisecond)
			}
			wantEqual(t, "at most a dial a second", d.dials.Load() <= 300, true)

			time.Sleep(2 * time.Second)
			wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))
			wantEqual(t, "Health", c.Health(), nil)
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			wantEqual(t, "changes", fmt.Sprint(heard), "[true false true]")
		})
	}
}

func TestOutageOfABorrowedSession(t *testing.T) {
	for _, how := range []string{"Wrap", "Middleware"} {
		bubble(t, how, func(t *testing.T) {
			sdk := newSDKClient(nil)
			if how == "Middleware" {
				sdk.AddSendingMiddleware(client.Middleware(nil))
			}
			server := newServer(t, &clienttest.Options{Client: sdk})
			var session client.Session = dial(t, server)
			if how == "Wrap" {
				session = client.Wrap(session, nil)
			}
			send := func() error {
				_, err := session.CallTool(t.Context(), call("send", ""))
				return err
			}
			wantEqual(t, "before", send(), nil)

			server.Outage(5 * time.Minute)
			_ = send()
			for range 10 {
				time.Sleep(25 * time.Second)
				start := time.Now()
				failure, _ := errors.AsType[*client.Error](send())
				wantEnding(t, failure.Outcome, ending{classify.RetrySameCall, "connect_failed", 1, false})
				wantEqual(t, "has a wait", failure.Outcome.Wait > 0, true)
				wantEqual(t, "is prompt", time.Since(start) < 100*time.Millisecond, true)
			}
			if c, ok := session.(*client.Client); ok {
				wantEqual(t, "is up", c.Health() == nil, false)
			}

			time.Sleep(time.Minute)
			wantEqual(t, "after", send(), nil)
			server.Outage(2 * time.Second)
			wantEqual(t, "during a restart", send(), nil)

			server.Outage(time.Minute)
			_ = send()
			time.Sleep(time.Hour)
			server.Outage(2 * time.Second)
			wantEqual(t, "during a restart after a return that nobody saw", send(), nil)
		})
	}
}

func TestProbeFindsTheServerWithoutACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newServer(t, nil)
		server.Outage(time.Hour)
		c := connect(t, server.Dial, &client.Options{Lazy: true})
		time.Sleep(time.Hour - time.Second)
		failure, _ := errors.AsType[*client.Error](c.Health())
		wantEnding(t, failure.Outcome, ending{classify.RetrySameCall, "connect_failed", 0, false})
		time.Sleep(time.Minute)
		wantEqual(t, "Health", c.Health(), nil)
		wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(1))
	})
}

func TestShortRestartFailsNoCall(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		bubble(t, version, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: version})
			c := connect(t, server.Dial, &client.Options{RetryBudget: 5})
			server.Script("pay", times(50, clienttest.Progress(0, time.Minute, clienttest.Step{}))...)
			time.AfterFunc(time.Second, func() { server.Outage(2 * time.Second) })
			inParallel(100, func(i int) {
				tool := "pay"
				if i%2 == 1 {
					tool = "send"
					time.Sleep(1500 * time.Millisecond)
				}
				wantEqual(t, "error", c.Do(t.Context(), call(tool, "")).Err(), nil)
			})
			wantEqual(t, "executions", server.Executions("pay")+server.Executions("send"), 100)
		})
	}
}

func TestEveryWaitForASessionIsBounded(t *testing.T) {
	for name, test := range map[string]struct {
		opts client.Options
		want time.Duration
	}{
		"MaxElapsed":  {client.Options{Retry: retry.Policy{MaxElapsed: 10 * time.Second}}, 10 * time.Second},
		"DialTimeout": {client.Options{Retry: once.Retry, DialTimeout: 3 * time.Second}, 3 * time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			test.opts.Lazy = true
			c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			}, &test.opts)
			start := time.Now()
			wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.RetrySameCall, "connect_failed", 0, false})
			wantEqual(t, "time", time.Since(start), test.want)
		})
	}
}

func TestServerThatDiesAtOnceIsNotStartedInATightLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &flakyDial{server: newServer(t, nil)}
		connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
			session, err := d.dial(ctx)
			if err != nil {
				return nil, err
			}
			return session, session.Close()
		}, &client.Options{OnHealth: func(error) {}})
		time.Sleep(10 * time.Second)
		wantEqual(t, "few dials", d.dials.Load() <= 12, true)
	})
}

func TestSubscriptionsAndLogLevelOutliveARestart(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		bubble(t, version, func(t *testing.T) {
			var current atomic.Pointer[mcp.Server]
			var counter *methodCounter
			start := func() {
				server := mcp.NewServer(&mcp.Implementation{Name: "news"}, &mcp.ServerOptions{
					SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
					UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
				})
				server.AddResource(&mcp.Resource{Name: "a", URI: "test://a"}, nil)
				counter = countMethods(server, nil)
				current.Store(server)
			}
			start()
			updates := make(chan string, 10)
			sdk := newSDKClient(&mcp.ClientOptions{ResourceUpdatedHandler: func(_ context.Context, req *mcp.ResourceUpdatedNotificationRequest) {
				updates <- req.Params.URI
			}})
			var serverEnd atomic.Pointer[mcp.Connection]
			c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
				near, far := mcp.NewInMemoryTransports()
				serverEnd.Store(new(must(far.Connect(ctx))))
				must(current.Load().Connect(t.Context(), connected{*serverEnd.Load()}, nil))
				return sdk.Connect(ctx, near, &mcp.ClientSessionOptions{ProtocolVersion: version})
			}, nil)

			for _, uri := range []string{"test://a", "test://b"} {
				wantEqual(t, "Subscribe", c.Subscribe(t.Context(), &mcp.SubscribeParams{URI: uri}), nil)
			}
			wantEqual(t, "Unsubscribe", c.Unsubscribe(t.Context(), &mcp.UnsubscribeParams{URI: "test://b"}), nil)
			if version == stateful {
				wantEqual(t, "SetLoggingLevel", c.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: "debug"}), nil)
			}
			synctest.Wait()
			start()
			_ = (*serverEnd.Load()).Close()
			time.Sleep(time.Minute)

			for _, uri := range []string{"test://b", "test://a"} {
				_ = current.Load().ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: uri})
			}
			synctest.Wait()
			wantEqual(t, "updates", len(updates), 1)
			wantEqual(t, "levels set", counter.of("logging/setLevel") == 1, version == stateful)
		})
	}
}

// connected is a transport whose connection the test holds, and so can cut.
type connected struct{ conn mcp.Connection }

func (c connected) Connect(context.Context) (mcp.Connection, error) { return c.conn, nil }

func TestOtherLists(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.MCP().AddPrompt(&mcp.Prompt{Name: "p"}, nil)
		server.MCP().AddResource(&mcp.Resource{Name: "r", URI: "test://r"}, nil)
		server.MCP().AddResourceTemplate(&mcp.ResourceTemplate{Name: "t", URITemplate: "test://{t}"}, nil)
		countMethods(server.MCP(), func(_ string, n int) error {
			if n == 1 {
				return errUnavailable
			}
			return nil
		})
		wantEqual(t, "prompts", len(must(c.ListPrompts(t.Context(), nil)).Prompts), 1)
		wantEqual(t, "resources", len(must(c.ListResources(t.Context(), nil)).Resources), 1)
		wantEqual(t, "templates", len(must(c.ListResourceTemplates(t.Context(), nil)).ResourceTemplates), 1)
		var names []string
		for tool, err := range c.Tools(t.Context(), nil) {
			names = append(names, must(tool, err).Name)
		}
		slices.Sort(names)
		wantEqual(t, "tools", strings.Join(names, " "), "pay put read send")

		_, err := client.Wrap(decorated{c}, nil).ListPrompts(t.Context(), nil)
		wantEqual(t, "without the method", errors.Is(err, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound}), true)
	})
}

func TestAnnouncedChangeOfToolsIsHeeded(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "changing"}, nil)
	declare := func(schema string) {
		server.AddTool(&mcp.Tool{Name: "pay", InputSchema: json.RawMessage(schema)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
	}
	declare(`{"type":"object"}`)
	endpoint := listen(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	announced := make(chan bool, 10)
	sdk := newSDKClient(&mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { announced <- true }})
	c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
		return sdk.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: endpoint.URL, HTTPClient: &http.Client{Transport: client.HTTPTransport(nil)}}, nil)
	}, nil)

	wantEqual(t, "key", c.Do(t.Context(), call("pay", "")).Key, "")
	declare(`{"type":"object","properties":{"idempotency_key":{}}}`)
	<-announced
	wantEqual(t, "is keyed", c.Do(t.Context(), call("pay", "")).Key != "", true)
}
