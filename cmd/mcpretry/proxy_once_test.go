package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency/once"
	"github.com/mcpretry/mcpretry/retry"
)

// A forgetfulShop has its keys in memory. Its script has a word for each of its next tool calls:
// "restart" before it, "drop" it, "lose" its reply, "crash" after it, or "ok".
type forgetfulShop struct {
	runs atomic.Int64

	mu      sync.Mutex
	script  []string
	process http.Handler
}

func (s *forgetfulShop) restart() {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "order"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return nil, map[string]any{"number": s.runs.Add(1)}, nil
	})
	server.AddReceivingMiddleware(once.Middleware(nil))
	s.process = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

func (s *forgetfulShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	step := "ok"
	if len(s.script) > 0 && bytes.Contains(body, []byte(`"tools/call"`)) {
		step, s.script = s.script[0], s.script[1:]
	}
	if step == "restart" {
		s.restart()
	}
	process := s.process
	if step == "crash" {
		s.restart()
	}
	s.mu.Unlock()

	switch step {
	case "lose", "crash":
		process.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case "drop":
		panic(http.ErrAbortHandler)
	default:
		process.ServeHTTP(w, r)
	}
}

// startProxy returns a session with a new proxy, which ends when the session does.
func startProxy(t *testing.T, args ...string) *mcp.ClientSession {
	in, toProxy := io.Pipe()
	fromProxy, out := io.Pipe()
	var proxy sync.WaitGroup
	proxy.Go(func() {
		defer out.Close()
		run(t.Context(), append([]string{"proxy"}, args...), streams{in, out, io.Discard})
	})
	t.Cleanup(proxy.Wait)
	host := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, nil)
	session, err := host.Connect(t.Context(), &mcp.IOTransport{Reader: fromProxy, Writer: toProxy}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return session
}

// A host that is left in doubt restarts the proxy, and repeats the call.
func TestProxyNeverRunsACallTwiceOnKeysInMemory(t *testing.T) {
	hosts := map[string]func(*mcp.ClientSession, int) (succeeded bool){
		"no key": func(session *mcp.ClientSession, _ int) bool {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "order"})
			return err == nil && !result.IsError
		},
		"a new key each time": func(session *mcp.ClientSession, try int) bool {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "order", Arguments: map[string]any{"idempotency_key": fmt.Sprint("key-", try)}})
			return err == nil && !result.IsError
		},
		"our client": func(session *mcp.ClientSession, _ int) bool {
			c := client.Wrap(session, &client.Options{Retry: retry.Policy{InitialWait: time.Millisecond}})
			defer c.Close()
			return c.Do(t.Context(), &mcp.CallToolParams{Name: "order"}).Err() == nil
		},
	}
	for name, order := range hosts {
		for script, succeeds := range map[string]bool{
			"drop": true, "lose": true, "restart": true, "restart lose": true,
			"crash": false, "restart crash": false,
		} {
			t.Run(name+", "+script, func(t *testing.T) {
				shop := &forgetfulShop{script: strings.Fields(script)}
				shop.restart()
				web := httptest.NewServer(shop)
				t.Cleanup(web.Close)
				config := saveFile(t, "mcp.json", `{"mcpretry": {"retry": {"initial_wait": "1ms"}}, "mcpServers": {"shop": {"url": "`+web.URL+`"}}}`)
				journal := filepath.Join(t.TempDir(), "journal.db")

				succeeded := false
				for try := 0; try < 2 && !succeeded; try++ {
					session := startProxy(t, "--config", config, "--server", "shop", "--journal", journal)
					if succeeded = order(session, try); succeeded != succeeds {
						t.Errorf("try %d succeeded: %v", try, succeeded)
					}
					_ = session.Close()
				}
				if runs := shop.runs.Load(); runs != 1 {
					t.Errorf("the order ran %d times", runs)
				}
			})
		}
	}
}
