package proxy_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/proxy/serve"
	"github.com/mcpretry/mcpretry/retry"
)

const (
	pipeVariable = "MCPRETRY_TEST_PIPE"
	// patience only ends a test that has already gone wrong.
	patience = 30 * time.Second

	hostHello     = `{"protocolVersion":"2025-11-25","capabilities":{"tasks":{},"x-host":1},"clientInfo":{"name":"host","version":"1"}}`
	statelessMeta = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}`
)

// TestMain lets the test binary be a child that joins its standard streams to a server in the
// test, whose records then outlive the child.
func TestMain(m *testing.M) {
	address := os.Getenv(pipeVariable)
	if address == "" {
		goleak.VerifyTestMain(m)
	}
	conn, err := net.Dial("tcp", address)
	if err != nil {
		os.Exit(1)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn)
}

// child returns a server that is a real process, and whose connections go to serve.
func child(t testing.TB, serve func(net.Conn)) *dial.Target {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				serve(conn)
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return &dial.Target{Command: func(context.Context) *exec.Cmd {
		cmd := exec.Command(os.Args[0])
		// Under the race detector a process otherwise sleeps for a second on exit.
		cmd.Env = append(os.Environ(), pipeVariable+"="+listener.Addr().String(), "GORACE=atexit_sleep_ms=0")
		return cmd
	}}
}

func endpoint(t testing.TB, url string) *dial.Target {
	transport := &http.Transport{MaxIdleConnsPerHost: 64}
	t.Cleanup(transport.CloseIdleConnections)
	return &dial.Target{URL: url, Transport: transport}
}

// quick returns a server whose waits are short.
func quick(reach *dial.Target) *proxy.Server {
	return &proxy.Server{Target: reach, Options: client.Options{Retry: retry.Policy{InitialWait: 5 * time.Millisecond}}}
}

// A host speaks raw JSON-RPC to a proxy over stdio.
type host struct {
	t       testing.TB
	in      io.WriteCloser
	lines   chan string // closed when the proxy has ended
	skipped []gjson.Result
	stop    func()
	lastID  int
}

func startHost(t testing.TB, servers ...*proxy.Server) *host {
	fromHost, in := io.Pipe()
	out, toHost := io.Pipe()
	ctx, stop := context.WithCancel(context.Background())
	h := &host{t: t, in: in, lines: make(chan string, 10_000), stop: stop}
	go func() {
		defer toHost.Close()
		serve.Stdio(ctx, proxy.New(servers, "test"), "run", fromHost, toHost)
	}()
	go func() {
		defer close(h.lines)
		lines := bufio.NewScanner(out)
		for lines.Buffer(nil, 100<<20); lines.Scan(); {
			h.lines <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		stop()
		h.rest()
		_ = in.Close()
	})
	return h
}

// greeted returns a host that has made its handshake.
func greeted(t testing.TB, servers ...*proxy.Server) *host {
	h := startHost(t, servers...)
	h.ask("initialize", hostHello)
	h.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return h
}

func (h *host) send(line string) { _, _ = io.WriteString(h.in, line+"\n") }

func request(id, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params)
}

// begin sends a request and returns its ID.
func (h *host) begin(method, params string) string {
	h.lastID++
	id := fmt.Sprintf(`"h%d"`, h.lastID)
	h.send(request(id, method, params))
	return id
}

func (h *host) ask(method, params string) gjson.Result {
	h.t.Helper()
	return h.answer(h.begin(method, params))
}

func (h *host) answer(id string) gjson.Result {
	h.t.Helper()
	return h.await("the answer to "+id, func(m gjson.Result) bool { return m.Get("id").Raw == id && !m.Get("method").Exists() })
}

func (h *host) hear(method string) gjson.Result {
	h.t.Helper()
	return h.await(method, func(m gjson.Result) bool { return m.Get("method").Str == method })
}

// await returns the first message that is wanted, and keeps the others for later.
func (h *host) await(what string, wanted func(gjson.Result) bool) gjson.Result {
	h.t.Helper()
	timeout := time.After(patience)
	for i := 0; ; i++ {
		if i == len(h.skipped) {
			select {
			case line, ok := <-h.lines:
				if !ok || !gjson.Valid(line) {
					h.t.Fatalf("waiting for %s, got %q after %v", what, line, h.skipped)
				}
				h.skipped = append(h.skipped, gjson.Parse(line))
			case <-timeout:
				h.t.Fatalf("waiting for %s, got only %v", what, h.skipped)
			}
		}
		if m := h.skipped[i]; wanted(m) {
			h.skipped = append(h.skipped[:i], h.skipped[i+1:]...)
			return m
		}
	}
}

// rest returns all that has not been awaited, once the proxy has ended.
func (h *host) rest() []gjson.Result {
	for line := range h.lines {
		h.skipped = append(h.skipped, gjson.Parse(line))
	}
	return h.skipped
}

// textOf returns what a model reads of an answer.
func textOf(answer gjson.Result) string {
	var texts []string
	for text := range answer.Get("result.content.#.text").Values() {
		texts = append(texts, text.Str)
	}
	return strings.Join(texts, "\n")
}

func wantJSON(t testing.TB, what string, got gjson.Result, want string) {
	t.Helper()
	if got.Raw != want {
		t.Errorf("%s is\n%s, want\n%s", what, got.Raw, want)
	}
}

func wantFailure(t testing.TB, answer gjson.Result, words string) {
	t.Helper()
	if !answer.Get("result.isError").Bool() || !strings.Contains(textOf(answer), words) {
		t.Errorf("got %s, want a failure that says %q", answer, words)
	}
}
