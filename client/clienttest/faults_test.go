package clienttest_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

const (
	stateful  = "2025-11-25"
	stateless = "2026-07-28"
)

// A fixture is a server with the tool "work", and a bare session on it.
type fixture struct {
	*clienttest.Server
	t       *testing.T
	session *mcp.ClientSession
	reports atomic.Int64
}

// inBubble runs a test in virtual time.
func inBubble(t *testing.T, name, version string, test func(*testing.T, *fixture)) {
	t.Run(name+"/"+version, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{t: t}
			agent := mcp.NewClient(&mcp.Implementation{Name: "agent"}, &mcp.ClientOptions{
				ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { f.reports.Add(1) },
			})
			f.Server = clienttest.NewServer(&clienttest.Options{Name: "shop", ProtocolVersion: version, Client: agent})
			defer f.Close()
			f.AddTool(clienttest.Tool{Name: "work"})
			f.redial()
			test(t, f)
		})
	})
}

func (f *fixture) redial() {
	f.t.Helper()
	var err error
	if f.session, err = f.Dial(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
}

// call calls the tool, for at most a minute, and looks for want in what comes back.
func (f *fixture) call(params *mcp.CallToolParams, want string) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	result, err := f.session.CallTool(ctx, params)
	encoded, _ := json.Marshal(result)
	if got := fmt.Sprintf("%s %v", encoded, err); !strings.Contains(got, want) {
		f.t.Errorf("the call gave %s; want %s", got, want)
	}
}

func work() *mcp.CallToolParams {
	params := &mcp.CallToolParams{Name: "work", Arguments: map[string]any{"idempotency_key": "a"}}
	params.SetProgressToken("p")
	return params
}

// noResult is what call sees when there is only an error.
const noResult = "null "

func TestName(t *testing.T) {
	inBubble(t, "name", stateful, func(t *testing.T, f *fixture) {
		if name := f.session.InitializeResult().ServerInfo.Name; name != "shop" {
			t.Errorf("the server calls itself %q", name)
		}
	})
}

func TestOutage(t *testing.T) {
	for version, afterwards := range map[string]string{stateful: "session not found", stateless: "job_1"} {
		inBubble(t, "idle", version, func(t *testing.T, f *fixture) {
			f.Outage(time.Hour)
			f.call(work(), "connection refused")
			time.Sleep(time.Hour - time.Second)
			if _, err := f.Dial(t.Context()); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("a dial in the last second gave %v", err)
			}
			time.Sleep(time.Second)
			f.call(work(), afterwards)
			f.redial()
			f.call(work(), "job_")
		})
		inBubble(t, "in flight", version, func(t *testing.T, f *fixture) {
			f.Script("work", clienttest.Progress(time.Second, 30*time.Second, clienttest.Step{}))
			time.AfterFunc(2500*time.Millisecond, func() { f.Outage(time.Second) })
			start := time.Now()
			f.call(work(), noResult)
			took := time.Since(start)
			time.Sleep(time.Minute)
			if took != 2500*time.Millisecond || f.Executions("work") != 0 {
				t.Errorf("the call took %v and ran %d times", took, f.Executions("work"))
			}
		})
	}
}

func TestForgetSessions(t *testing.T) {
	for want, answer := range map[string]clienttest.Step{
		"session not found": {},
		"Conflict":          clienttest.Status(http.StatusConflict, 0),
		"who are you":       clienttest.Reject(&jsonrpc.Error{Code: -32000, Message: "who are you"}),
		"no_session":        clienttest.Fail("no_session"),
		"deadline exceeded": clienttest.Hang(),
	} {
		inBubble(t, want, stateful, func(t *testing.T, f *fixture) {
			f.Script("work", clienttest.Fail("scripted"))
			f.ForgetSessions(answer)
			f.call(work(), want)
			f.redial()
			f.call(work(), "scripted")
			f.call(work(), "job_1")
			if requests := len(f.Requests("work")); requests != 2 {
				t.Errorf("%d requests were recorded", requests)
			}
		})
	}
	inBubble(t, "in flight", stateful, func(t *testing.T, f *fixture) {
		f.Script("work", clienttest.Progress(time.Second, 5*time.Second, clienttest.Step{}))
		time.AfterFunc(1500*time.Millisecond, func() { f.ForgetSessions(clienttest.Step{}) })
		f.call(work(), "job_1")
		synctest.Wait()
		if open := slices.Collect(f.MCP().Sessions()); len(open) != 0 {
			t.Errorf("%d sessions are still open", len(open))
		}
	})
}

// Whoever uses a session while its DELETE waits is blocked on a lock of go-sdk's, and
// that would stop a bubble's clock for good.
func TestClosingASessionNeverWaits(t *testing.T) {
	for name, hinder := range map[string]func(*fixture){
		"wedged": func(f *fixture) { f.ForgetSessions(clienttest.Hang()) },
		"a tool at work": func(f *fixture) {
			f.AddTool(clienttest.Tool{Name: "work", Run: func(json.RawMessage) map[string]any {
				time.Sleep(time.Hour)
				return nil
			}})
			f.call(work(), "deadline exceeded")
			synctest.Wait()
		},
	} {
		inBubble(t, name, stateful, func(t *testing.T, f *fixture) {
			hinder(f)
			start := time.Now()
			_ = f.session.Close() // the server may refuse it
			if took := time.Since(start); took != 0 {
				t.Errorf("closing took %v", took)
			}
			time.Sleep(time.Hour)
			if open := slices.Collect(f.MCP().Sessions()); len(open) != 0 {
				t.Errorf("%d sessions are still open", len(open))
			}
		})
	}
}

func TestProgress(t *testing.T) {
	slowly := func(step clienttest.Step) clienttest.Step {
		return clienttest.Progress(time.Second, 3500*time.Millisecond, step)
	}
	const once = 3500 * time.Millisecond
	for name, test := range map[string]struct {
		step          clienttest.Step
		noToken       bool
		want          string
		reports, runs int
		took          time.Duration
	}{
		"then the tool":   {step: slowly(clienttest.Step{}), want: "job_1", reports: 3, runs: 1, took: once},
		"no token":        {step: slowly(clienttest.Step{}), noToken: true, want: "job_1", runs: 1, took: once},
		"no interval":     {step: clienttest.Progress(0, once, clienttest.Step{}), want: "job_1", runs: 1, took: once},
		"then a failure":  {step: slowly(clienttest.Fail("busy")), want: "busy", reports: 3, took: once},
		"then silence":    {step: slowly(clienttest.Hang()), want: "deadline exceeded", reports: 3, took: time.Minute},
		"then a drop":     {step: slowly(clienttest.LoseReply()), want: noResult, reports: 3, runs: 1, took: once},
		"then a status":   {step: slowly(clienttest.Status(http.StatusBadGateway, 0)), noToken: true, want: "Bad Gateway", took: once},
		"then more":       {step: slowly(slowly(clienttest.Step{})), want: "job_1", reports: 6, runs: 1, took: 2 * once},
		"after it is run": {step: clienttest.AfterRunning(slowly(clienttest.Step{})), want: "job_1", reports: 3, runs: 1, took: once},
	} {
		for _, version := range []string{stateful, stateless} {
			inBubble(t, name, version, func(t *testing.T, f *fixture) {
				f.Script("work", test.step)
				params := work()
				if test.noToken {
					params.Meta = nil
				}
				start := time.Now()
				f.call(params, test.want)
				synctest.Wait()
				got := fmt.Sprint(f.reports.Load(), f.Executions("work"), time.Since(start))
				if want := fmt.Sprint(test.reports, test.runs, test.took); got != want {
					t.Errorf("reports, runs and time are %s, want %s", got, want)
				}
			})
		}
	}
}

func TestFailureFreesItsKeyUnlessStored(t *testing.T) {
	for stored, second := range map[bool]string{false: `{"paid":true}`, true: `{"replayed":true},"isError":true`} {
		inBubble(t, fmt.Sprint("stored=", stored), stateless, func(_ *testing.T, f *fixture) {
			f.AddTool(clienttest.Tool{Name: "work", TakesKey: true, StoresFailures: stored, Try: func(json.RawMessage) (map[string]any, error) {
				if f.Executions("work") == 1 {
					return nil, errors.New("the ledger is locked")
				}
				return map[string]any{"paid": true}, nil
			}})
			f.call(work(), "the ledger is locked")
			f.call(work(), second)
		})
	}
}

func TestServerDoesNotGrowWithUse(t *testing.T) {
	inBubble(t, "dials", stateful, func(t *testing.T, f *fixture) {
		heapAfter := func(dials int) int64 {
			for i := range dials {
				f.redial()
				f.call(work(), "job_")
				switch i % 3 {
				case 0:
					f.ForgetSessions(clienttest.Status(http.StatusUnauthorized, 0))
				case 1:
					f.Outage(time.Second)
				}
				_ = f.session.Close() // the server may refuse it
				time.Sleep(time.Minute)
			}
			f.ClearHistory()
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // the second empties the pools
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		const dials = 300
		before := heapAfter(30)
		if growth := (heapAfter(dials) - before) / dials; growth > 500 {
			t.Errorf("the heap grew by %d bytes a dial", growth)
		} else {
			t.Logf("%d bytes a dial", growth)
		}
	})
}
