package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

func failListings(n int, err error) func(string, int) error {
	return func(method string, count int) error {
		if method == "tools/list" && count <= n {
			return err
		}
		return nil
	}
}

var errUnavailable = &jsonrpc.Error{Code: -32000, Data: json.RawMessage(`{"code":"service_unavailable"}`)}

func connectInMemory(t *testing.T, server *mcp.Server, sdk *mcp.Client, version string) *mcp.ClientSession {
	t.Helper()
	clientEnd, serverEnd := mcp.NewInMemoryTransports()
	if _, err := server.Connect(t.Context(), serverEnd, nil); err != nil {
		t.Fatal(err)
	}
	session, err := sdk.Connect(t.Context(), clientEnd, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func TestListsLazilyOnceAndAcrossPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := mcp.NewServer(&mcp.Implementation{Name: "paged"}, &mcp.ServerOptions{PageSize: 2})
		type input struct {
			Key string `json:"idempotencyKey"`
		}
		for i := range 5 {
			mcp.AddTool(server, &mcp.Tool{Name: fmt.Sprint("tool", i)}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, input, error) {
				return nil, in, nil
			})
		}
		counter := countMethods(server, nil)
		c := client.Wrap(connectInMemory(t, server, newSDKClient(nil), stateful), nil)
		wantEqual(t, "pages before a call", counter.of("tools/list"), 0)
		inParallel(100, func(i int) {
			outcome := c.Do(t.Context(), call(fmt.Sprint("tool", i%5), ""))
			wantEqual(t, "result", textOf(outcome.Result), `{"idempotencyKey":"`+outcome.Key+`"}`)
		})
		wantEqual(t, "pages", counter.of("tools/list"), 3)
	})
}

func TestListsAgainWhenToolsMayHaveChanged(t *testing.T) {
	for name, notice := range map[string]func(*testing.T, *clienttest.Server, *client.Client){
		"after five minutes": func(*testing.T, *clienttest.Server, *client.Client) { time.Sleep(5*time.Minute + time.Second) },
		"from ListTools": func(t *testing.T, _ *clienttest.Server, c *client.Client) {
			_, _ = c.ListTools(t.Context(), nil)
		},
		"for a new name": func(t *testing.T, _ *clienttest.Server, c *client.Client) { c.Do(t.Context(), call("new", "")) },
		"when the key is missed": func(t *testing.T, s *clienttest.Server, c *client.Client) {
			s.Script("send", errorText(`required: missing properties: ["idempotency_key"]`))
			c.Do(t.Context(), call("send", ""))
		},
	} {
		bubble(t, name, func(t *testing.T) {
			server, c := wrap(t, nil)
			wantEqual(t, "key", c.Do(t.Context(), call("send", "")).Key, "")
			server.AddTool(clienttest.Tool{Name: "send", TakesKey: true})
			notice(t, server, c)
			wantEqual(t, "is keyed", c.Do(t.Context(), call("send", "")).Key != "", true)
		})
	}
}

func TestServerWithoutAListIsAskedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		counter := countMethods(server.MCP(), failListings(99, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound}))
		for range 10 {
			wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(1))
		}
		wantEqual(t, "listings", counter.of("tools/list"), 1)
	})
}

func TestFailedListing(t *testing.T) {
	bubble(t, "is retried", func(t *testing.T) {
		server, c := wrap(t, nil)
		countMethods(server.MCP(), failListings(2, errUnavailable))
		wantEqual(t, "is keyed", c.Do(t.Context(), call("pay", "")).Key != "", true)
	})
	bubble(t, "leaves the tool unsafe, for that call only", func(t *testing.T) {
		server, c := wrap(t, nil)
		countMethods(server.MCP(), failListings(1, errors.New("boom")))
		wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(1))
		server.Script("pay", clienttest.LoseReply())
		wantEnding(t, c.Do(t.Context(), call("pay", "")), ending{classify.Stop, "connection_lost", 1, true})
		time.Sleep(2 * time.Second)
		wantEqual(t, "is keyed", c.Do(t.Context(), call("pay", another)).Key != "", true)
	})
	bubble(t, "adds the key after a refusal", func(t *testing.T) {
		server, c := wrap(t, nil)
		countMethods(server.MCP(), failListings(3, errUnavailable))
		server.Script("pay", clienttest.Status(429, 5*time.Second), clienttest.LoseReply())
		wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(3))
		wantEqual(t, "executions", server.Executions("pay"), 1)
	})
	bubble(t, "holds back an operation", func(t *testing.T) {
		server, c := wrap(t, nil)
		countMethods(server.MCP(), failListings(3, errUnavailable))
		wantEnding(t, c.Do(client.WithOperation(t.Context(), "op"), call("pay", "")), ending{classify.RetrySameCall, "service_unavailable", 0, false})
	})
	bubble(t, "lets no key cover a send that lacked it", func(t *testing.T) {
		server, c := wrap(t, nil)
		countMethods(server.MCP(), failListings(1, errors.New("boom")))
		server.Script("pay", clienttest.LoseReply())
		run := client.WithRun(t.Context(), "run")
		wantEnding(t, c.Do(run, call("pay", "")), ending{classify.Stop, "connection_lost", 1, true})
		time.Sleep(time.Minute)
		wantEnding(t, c.Do(run, call("pay", "")), held)
	})
	bubble(t, "heeds a throttle", func(t *testing.T) {
		server, c := wrap(t, nil)
		throttle := &jsonrpc.Error{Code: -32029, Data: json.RawMessage(`{"retry_after":200}`)}
		countMethods(server.MCP(), failListings(1, throttle))
		held := c.Do(t.Context(), call("pay", ""))
		wantEnding(t, held, ending{classify.RetrySameCall, "", 0, false})
		time.Sleep(held.Wait)
		wantEqual(t, "is keyed", c.Do(t.Context(), call("pay", "")).Key != "", true)
	})
}

func TestOneCallersCancellationDoesNotFailAnothersListing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		countMethods(server.MCP(), failListings(1, errUnavailable))
		ctx, cancel := context.WithCancel(t.Context())
		go c.Do(ctx, call("pay", ""))
		synctest.Wait()
		time.AfterFunc(time.Millisecond, cancel)
		wantEqual(t, "is keyed", c.Do(t.Context(), call("pay", "")).Key != "", true)
	})
}

func TestHideKey(t *testing.T) {
	for _, throughMiddleware := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			server := mcp.NewServer(&mcp.Implementation{Name: "strict"}, nil)
			server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
				return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
					result, err := next(ctx, method, req)
					if list, ok := result.(*mcp.ListToolsResult); ok {
						list.TTLMs = 3_600_000 // so that go-sdk caches it
					}
					return result, err
				}
			})
			type input struct {
				Cents int    `json:"cents"`
				Key   string `json:"idempotency_key"`
			}
			mcp.AddTool(server, &mcp.Tool{Name: "pay"}, func(context.Context, *mcp.CallToolRequest, input) (*mcp.CallToolResult, any, error) {
				return nil, nil, nil
			})
			opts, sdk := &client.Options{HideKey: true}, newSDKClient(nil)
			var session client.Session = connectInMemory(t, server, sdk, stateless)
			if throughMiddleware {
				sdk.AddSendingMiddleware(client.Middleware(opts))
			} else {
				session = client.Wrap(session, opts)
			}
			for range 2 {
				list, err := session.ListTools(t.Context(), nil)
				schema, _ := json.Marshal(list.Tools[0].InputSchema)
				if err != nil || strings.Contains(string(schema), "idempotency") || !strings.Contains(string(schema), `"required":["cents"]`) {
					t.Errorf("schema = %s, %v", schema, err)
				}
				time.Sleep(10 * time.Minute)
				if result, err := session.CallTool(t.Context(), call("pay", `{"cents":1}`)); err != nil || result.IsError {
					t.Errorf("the hidden key was not filled in: %v, %v", textOf(result), err)
				}
			}
		})
	}
}

func TestForbiddenToolIsNeitherListedNorSent(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, inner := wrap(t, &client.Options{AllowTool: func(name string) bool { return name != "send" }})
		outer := client.Wrap(inner, &client.Options{AllowTool: func(name string) bool { return name != "put" }})
		var listed []string
		for _, tool := range must(outer.ListTools(t.Context(), nil)).Tools {
			listed = append(listed, tool.Name)
		}
		wantEqual(t, "tools", fmt.Sprint(listed), "[pay read]")
		wantEnding(t, outer.Do(t.Context(), call("send", "")), ending{classify.Stop, client.CodeToolNotAllowed, 0, false})
		decorated := client.Wrap(struct{ client.Session }{inner}, nil)
		wantEqual(t, "code through a decorator", decorated.Do(t.Context(), call("send", "")).Code, client.CodeToolNotAllowed)
		wantEqual(t, "requests", len(server.Requests("send")), 0)
	})
}
