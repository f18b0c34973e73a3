package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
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

var timedOut = ending{classify.Stop, "timeout", 1, true}

func TestIdleTimeout(t *testing.T) {
	for name, test := range map[string]struct {
		step clienttest.Step
		cap  time.Duration
		want ending
		took time.Duration
	}{
		"silence":                {step: clienttest.Hang(), want: timedOut, took: time.Minute},
		"steady progress":        {step: clienttest.Progress(50*time.Second, time.Hour, clienttest.Step{}), want: succeeded(1), took: time.Hour},
		"progress, then silence": {step: clienttest.Progress(50*time.Second, 120*time.Second, clienttest.Hang()), want: timedOut, took: 160 * time.Second},
		"under AttemptTimeout":   {step: clienttest.Progress(time.Second, time.Hour, clienttest.Step{}), cap: 5 * time.Minute, want: timedOut, took: 5 * time.Minute},
	} {
		bubble(t, name, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
			c := client.Wrap(dial(t, server), &client.Options{IdleTimeout: time.Minute, AttemptTimeout: test.cap})
			server.Script("send", test.step)
			start := time.Now()
			wantEnding(t, c.Do(t.Context(), call("send", "")), test.want)
			wantEqual(t, "time", time.Since(start), test.took)
		})
	}
}

func TestIdleClockStandsStillWhileAPersonAnswers(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		bubble(t, version, func(t *testing.T) {
			sdk := newSDKClient(&mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				time.Sleep(time.Hour)
				return &mcp.ElicitResult{Action: "accept"}, nil
			}})
			server := newServer(t, &clienttest.Options{ProtocolVersion: version, Client: sdk})
			c := client.Wrap(dial(t, server), &client.Options{IdleTimeout: time.Minute})
			server.MCP().AddTool(&mcp.Tool{Name: "ask", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				if len(req.Params.InputResponses) == 0 {
					return confirmation(""), nil
				}
				if string(req.Params.Arguments) != "{}" {
					time.Sleep(2 * time.Minute)
				}
				return &mcp.CallToolResult{}, nil
			})
			wantEnding(t, c.Do(t.Context(), call("ask", "")), succeeded(1))

			start := time.Now()
			wantEnding(t, c.Do(t.Context(), call("ask", `{"slow":true}`)), timedOut)
			wantEqual(t, "time", time.Since(start), time.Hour+time.Minute)
			time.Sleep(time.Hour)
		})
	}
}

func TestLimitsPerTool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, &client.Options{AttemptTimeout: time.Second, Retry: retry.Policy{MaxAttempts: 2}, Tools: map[string]client.Tool{
			"send": {AttemptTimeout: -1},
			"pay":  {Retry: retry.Policy{MaxAttempts: 7}},
		}})
		server.Script("send", clienttest.Progress(0, time.Hour, clienttest.Step{}))
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))
		server.Script("pay", times(6, clienttest.Hang())...)
		wantEnding(t, c.Do(t.Context(), call("pay", "")), succeeded(7))
		server.Script("read", times(6, clienttest.Hang())...)
		wantEnding(t, c.Do(t.Context(), call("read", "")), ending{classify.RetrySameCall, "timeout", 2, true})
	})
}

func TestStalledErrorBodyIsNotAwaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		server.Script("send", clienttest.Handle(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusTooManyRequests)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		})))
		wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(2))
	})
}

func delayListings(server *mcp.Server, delay time.Duration) {
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			if method == "tools/list" {
				select {
				case <-time.After(delay):
				case <-ctx.Done():
				}
			}
			return next(ctx, method, req)
		}
	})
}

func TestSlowListingStarvesNoCall(t *testing.T) {
	for _, delay := range []time.Duration{8 * time.Second, time.Hour} {
		bubble(t, delay.String(), func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: stateful})
			delayListings(server.MCP(), delay)
			c := connect(t, server.Dial, nil)
			var blocked time.Duration
			var last client.Outcome
			for range 20 {
				ctx, cancel := context.WithTimeout(client.WithRun(t.Context(), "run"), 2*time.Second)
				start := time.Now()
				last = c.Do(ctx, call("pay", ""))
				cancel()
				blocked += time.Since(start)
				wantEnding(t, last, succeeded(1))
				time.Sleep(10 * time.Second)
			}
			wantEqual(t, fmt.Sprint("blocked for ", blocked), blocked <= 2*time.Second, true)
			wantEqual(t, "is keyed in the end", last.Key != "", delay < time.Minute)
		})
	}
}

func TestCloseDuringAListingSendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, c := wrap(t, nil)
		delayListings(server.MCP(), 3*time.Second)
		time.AfterFunc(time.Second, func() { _ = c.Close() })
		wantEnding(t, c.Do(t.Context(), call("pay", "")), ending{classify.Stop, "client_closed", 0, false})
		time.Sleep(time.Minute)
	})
}

func TestPanicInAListingReachesTheCaller(t *testing.T) {
	defer func() { wantEqual(t, "panicked", recover() != nil, true) }()
	client.Wrap(decorated{}, nil).Do(t.Context(), call("send", ""))
}

// A pagedSession lists its tools ten to a page. With no end, every page leads to another.
type pagedSession struct {
	noOpSession
	tools int
	pages atomic.Int64
}

func (s *pagedSession) ListTools(_ context.Context, params *mcp.ListToolsParams) (*mcp.ListToolsResult, error) {
	s.pages.Add(1)
	first, _ := strconv.Atoi(params.Cursor)
	page := new(mcp.ListToolsResult)
	for i := first; i < first+10; i++ {
		page.Tools = append(page.Tools, &mcp.Tool{Name: "tool" + strconv.Itoa(i)})
	}
	if first+10 != s.tools {
		page.NextCursor = strconv.Itoa(first + 10)
	}
	return page, nil
}

func TestEndlessListEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := client.Wrap(&pagedSession{}, nil)
		wantEnding(t, c.Do(t.Context(), call("tool1", "")), succeeded(1))
		var last error
		for _, err := range c.Tools(t.Context(), nil) {
			last = err
		}
		wantEqual(t, "error", fmt.Sprint(last), "mcpretry: stop bad_response: the server's list of tools does not end")
	})
}

func TestUnknownNamesDoNotRefetchALongList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session := &pagedSession{tools: 1000}
		c := client.Wrap(session, nil)
		for range c.Tools(t.Context(), nil) {
			continue
		}
		c.Do(t.Context(), call("tool999", ""))
		wantEqual(t, "pages after the user's own listing", session.pages.Load(), 100)
		for i := range 50 {
			c.Do(t.Context(), call(fmt.Sprint("invented", i), ""))
			time.Sleep(time.Second)
		}
		wantEqual(t, "pages", session.pages.Load(), 200)
	})
}

func BenchmarkPaging(b *testing.B) {
	for _, tools := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(tools), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c := client.Wrap(&pagedSession{tools: tools}, nil)
				c.Do(b.Context(), call("tool1", ""))
				for range c.Tools(b.Context(), nil) {
					continue
				}
			}
		})
	}
}

func BenchmarkLargeArgumentsInARun(b *testing.B) {
	for _, megabytes := range []int{1, 10, 100} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			const row = `{"id":12345,"name":"a row of a table","tags":["x","y"]},`
			rows := bytes.Repeat([]byte(row), megabytes<<20/len(row))
			params := call("send", `{"rows":[`+string(rows)+`{}]}`)
			c := client.Wrap(&noOpSession{}, &client.Options{AllTools: client.Tool{TakesKey: new(true)}})
			b.ReportAllocs()
			for b.Loop() {
				c.Do(client.WithRun(b.Context(), "run"), params)
			}
		})
	}
}
