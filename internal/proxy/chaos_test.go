package proxy_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/serve"
)

var (
	chaosCalls = flag.Int("chaos.calls", 300, "calls for each pair of transports")
	chaosSeed  = flag.Uint64("chaos.seed", 1, "seed of the faults")
)

const (
	chaosCallers      = 64
	chaosFaultShare   = 0.10
	chaosRestartEvery = 500 // calls
	chaosTimeout      = time.Second
)

// chaosFaults returns the ways for an attempt to go wrong, before and after its tool has run.
func chaosFaults(overHTTP bool) []clienttest.Step {
	ran := clienttest.AfterRunning
	reject := func(code int64) clienttest.Step { return clienttest.Reject(&jsonrpc.Error{Code: code, Message: "no"}) }
	faults := []clienttest.Step{
		clienttest.Fail("rate_limited"), clienttest.Fail("insufficient_funds"), reject(-32602),
		ran(clienttest.Fail("SERVICE_UNAVAILABLE")), ran(clienttest.Hang()), ran(reject(-32603)), ran(reject(-32001)), ran(reject(-32004)),
	}
	if !overHTTP {
		return faults
	}

	const half = `{"jsonrpc":"2.0","id":1,"result":{"cont`
	faults = append(faults, clienttest.LoseReply())
	for _, status := range []int{400, 401, 402, 403, 409, 413, 429} {
		faults = append(faults, clienttest.Status(status, 0))
	}
	for _, status := range []int{202, 408, 500, 502, 503, 504} {
		faults = append(faults, ran(clienttest.Status(status, 0)))
	}
	for _, reply := range [][2]string{
		{"text/html", "<html>"}, {"application/json", half}, {"application/json", `{"jsonrpc":"2.0","id":-7,"result":{}}`},
		{"text/event-stream", ""}, {"text/event-stream", "data: " + half}, {"text/event-stream", `data: {"jsonrpc":"2.0","id":-7,"result":{}}` + "\n\n"},
	} {
		for _, cutOff := range []bool{false, true} {
			faults = append(faults, ran(clienttest.Handle(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", reply[0])
				_, _ = io.WriteString(w, reply[1])
				if w.(http.Flusher).Flush(); cutOff {
					panic(http.ErrAbortHandler)
				}
			}))))
		}
	}
	return faults
}

// A caller makes a call through a proxy and returns the answer, or nothing if none came.
type caller func(id int, tool, arguments string) gjson.Result

// stdioCaller makes concurrent calls on one connection, and fails the test on a second answer.
func stdioCaller(t *testing.T, server *proxy.Server, stateless bool) caller {
	h, meta := startHost(t, server), statelessMeta
	if !stateless {
		h.ask("initialize", hostHello)
		meta = ""
	}
	var waiting sync.Map
	var reading sync.WaitGroup
	reading.Go(func() {
		for line := range h.lines {
			m := gjson.Parse(line)
			if answer, ok := waiting.LoadAndDelete(m.Get("id").Raw); ok {
				answer.(chan gjson.Result) <- m
			} else if !m.Get("method").Exists() {
				t.Errorf("nobody asked for %s", line)
			}
		}
	})
	t.Cleanup(func() {
		h.stop()
		reading.Wait()
	})
	return func(id int, tool, arguments string) gjson.Result {
		answer := make(chan gjson.Result, 1)
		waiting.Store(strconv.Itoa(id), answer)
		h.send(request(strconv.Itoa(id), "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"_meta":{%s}}`, tool, arguments, meta)))
		select {
		case m := <-answer:
			return m
		case <-time.After(patience):
			return gjson.Result{}
		}
	}
}

func httpCaller(t *testing.T, server *proxy.Server, stateless bool) caller {
	s := listen(t, serve.Options{}, server)
	if stateless {
		return func(_ int, tool, arguments string) gjson.Result { return s.callStateless(tool, arguments, "").last() }
	}
	session := s.greet().session
	return func(id int, tool, arguments string) gjson.Result {
		call := request(strconv.Itoa(id), "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
		return s.do(http.MethodPost, call, "Mcp-Session-Id", session).last()
	}
}

func TestChaos(t *testing.T) {
	t.Parallel()
	for face, newCaller := range map[string]func(*testing.T, *proxy.Server, bool) caller{"stdio": stdioCaller, "http": httpCaller} {
		for _, transport := range []string{"stdio", "http"} {
			for _, version := range []string{"2025-11-25", "2026-07-28"} {
				t.Run(face+" to "+transport+" "+version, func(t *testing.T) {
					t.Parallel()
					server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: version})
					runs := scriptChaos(server, transport == "http")
					behind := quick(reachOf(t, server, transport))
					behind.Options.AttemptTimeout = chaosTimeout
					runChaos(t, newCaller(t, behind, version == "2026-07-28"), server, runs)
				})
			}
		}
	}
}

// scriptChaos gives the server a keyed and an unkeyed tool, and returns each call's executions.
func scriptChaos(server *clienttest.Server, overHTTP bool) []atomic.Int32 {
	runs, faults := make([]atomic.Int32, *chaosCalls), chaosFaults(overHTTP)
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	for _, tool := range []clienttest.Tool{{Name: "pay", TakesKey: true}, {Name: "send"}} {
		tool.Run = func(arguments json.RawMessage) map[string]any {
			runs[gjson.GetBytes(arguments, "id").Int()].Add(1)
			return nil
		}
		server.AddTool(tool)
		script := make([]clienttest.Step, 2*len(runs))
		for i := range script {
			if random.Float64() < chaosFaultShare {
				script[i] = faults[random.IntN(len(faults))]
			}
		}
		server.Script(tool.Name, script...)
	}
	return runs
}

func runChaos(t *testing.T, call caller, server *clienttest.Server, runs []atomic.Int32) {
	answers := make([]gjson.Result, len(runs))
	var next atomic.Int64
	var callers sync.WaitGroup
	// A short run has fewer callers, so that a busy machine does not time them all out.
	for range min(chaosCallers, 1+len(answers)/20) {
		callers.Go(func() {
			for id := int(next.Add(1) - 1); id < len(answers); id = int(next.Add(1) - 1) {
				if id%chaosRestartEvery == chaosRestartEvery/2 {
					server.Restart()
				}
				answers[id] = call(id, []string{"pay", "send"}[id%2], fmt.Sprintf(`{"id":%d}`, id))
			}
		})
	}
	callers.Wait()

	count := map[string]int{}
	for id, answer := range answers {
		switch {
		case runs[id].Load() > 1:
			count["ran twice"]++
		case !answer.Get("result").Exists():
			count["unanswered"]++
		case !answer.Get("result.isError").Bool():
			count["succeeded"]++
		case strings.Contains(textOf(answer), "may have run"):
			count["in doubt"]++
		case runs[id].Load() > 0:
			count["ran and failed silently"]++
			t.Log(textOf(answer))
		default:
			count["refused"]++
		}
	}
	t.Log(count)
	if count["ran twice"]+count["unanswered"]+count["ran and failed silently"] > 0 || count["succeeded"] < len(answers)/10 {
		t.Error("the guarantee did not hold")
	}
}
