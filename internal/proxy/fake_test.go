package proxy_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/internal/dial"
)

const (
	serverHello = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true},"tasks":{"list":{}},"x":[1]},` +
		`"serverInfo":{"name":"fake","version":"1"},"instructions":"a < b"}`
	serverTools = `{"tools":[` +
		`{"name":"send","inputSchema":{"type":"object"},"execution":{"taskSupport":"optional"}},` +
		`{"name":"read","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},` +
		`{"name":"pay","inputSchema":{"type":"object","required":["z","idempotency_key"],"properties":{"z":{"maximum":1e400},"idempotency_key":{},"a":true}},"x":1}` +
		`],"x-page":2}`
)

// A fake is a server that writes raw JSON-RPC, which no SDK would let a test do. It serves HTTP
// and, through a child, stdio.
type fake struct {
	t testing.TB

	mu    sync.Mutex
	steps map[string][]func(*incoming) // by method
	got   []*incoming
	epoch int  // a restart raises it, and sessions are named by it
	down  bool // it hangs up on everyone
	conns []net.Conn
	http  *httptest.Server
}

// An incoming is a message that the fake has got.
type incoming struct {
	gjson.Result
	header http.Header
	w      http.ResponseWriter // nil over stdio
	write  func(line string)
	hangUp func()
	gone   <-chan struct{}
}

func (in *incoming) reply(result string) {
	in.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, in.Get("id").Raw, result))
}

func (in *incoming) reject(failure string) {
	in.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":%s}`, in.Get("id").Raw, failure))
}

func (in *incoming) notify(method, params string) {
	in.write(fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params))
}

func replying(result string) func(*incoming) { return func(in *incoming) { in.reply(result) } }

func rejecting(failure string) func(*incoming) { return func(in *incoming) { in.reject(failure) } }

func hanging(in *incoming) { <-in.gone }

func hangingUp(in *incoming) { in.hangUp() }

func newFake(t testing.TB) *fake {
	return &fake{t: t, steps: map[string][]func(*incoming){
		"initialize": {replying(serverHello)},
		"ping":       {replying(`{}`)},
		"tools/list": {replying(serverTools)},
		"tools/call": {replying(`{"content":[{"type":"text","text":"done"}]}`)},
	}}
}

// onBothTransports runs a test against a fake over HTTP and over stdio.
func onBothTransports(t *testing.T, test func(t *testing.T, f *fake, reach *dial.Target)) {
	t.Parallel()
	for name, reach := range map[string]func(*fake) *dial.Target{"http": (*fake).overHTTP, "stdio": (*fake).overStdio} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t)
			test(t, f, reach(f))
		})
	}
}

// on gives a method's next messages to the steps in turn, and all later ones to the last.
func (f *fake) on(method string, steps ...func(*incoming)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.steps[method] = steps
}

// received returns the messages of a method so far. Responses have the method "".
func (f *fake) received(method string) (all []*incoming) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, in := range f.got {
		if in.Get("method").Str == method {
			all = append(all, in)
		}
	}
	return all
}

// await returns a method's nth message, counted from 1.
func (f *fake) await(method string, n int) *incoming {
	f.t.Helper()
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		if all := f.received(method); len(all) >= n {
			return all[n-1]
		}
	}
	f.t.Fatalf("the server did not get message %d of %q", n, method)
	return nil
}

// record notes a message and returns its handler.
func (f *fake) record(in *incoming) func(*incoming) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.got = append(f.got, in)
	method := in.Get("method").Str
	switch steps := f.steps[method]; {
	case len(steps) > 0:
		f.steps[method] = steps[min(1, len(steps)-1):]
		return steps[0]
	case in.Get("id").Exists() && in.Get("method").Exists():
		return rejecting(`{"code":-32601,"message":"no such method"}`)
	default:
		return func(*incoming) {}
	}
}

// restart forgets the sessions and ends the children. If down, the server then stays away.
func (f *fake) restart(down bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.epoch, f.down = f.epoch+1, down
	for _, conn := range f.conns {
		_ = conn.Close()
	}
}

func (f *fake) state() (session string, down bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return "s" + strconv.Itoa(f.epoch), f.down
}

func (f *fake) children() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.conns)
}

func (f *fake) overStdio() *dial.Target {
	return child(f.t, func(conn net.Conn) {
		if _, down := f.state(); down {
			return
		}
		f.mu.Lock()
		f.conns = append(f.conns, conn)
		f.mu.Unlock()
		gone := make(chan struct{})
		defer close(gone)
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			in := &incoming{Result: gjson.Parse(lines.Text()), gone: gone, hangUp: func() { _ = conn.Close() }}
			in.write = func(line string) { _, _ = io.WriteString(conn, line+"\n") }
			go f.record(in)(in)
		}
	})
}

func (f *fake) overHTTP() *dial.Target {
	f.http = httptest.NewServer(f)
	f.t.Cleanup(f.http.Close)
	return endpoint(f.t, f.http.URL)
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if r.Method != http.MethodPost {
		body = fmt.Appendf(nil, `{"method":%q}`, r.Method)
	}
	in := &incoming{Result: gjson.ParseBytes(body), header: r.Header, w: w, gone: r.Context().Done()}
	in.hangUp = func() { panic(http.ErrAbortHandler) }
	in.write = func(line string) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\n", line)
		w.(http.Flusher).Flush()
	}

	session, down := f.state()
	switch given := r.Header.Get("Mcp-Session-Id"); {
	case down:
		in.hangUp()
	case given != "" && given != session:
		http.Error(w, "session not found", http.StatusNotFound)
	default:
		if in.Get("method").Str == "initialize" {
			w.Header().Set("Mcp-Session-Id", session)
		}
		f.record(in)(in)
	}
}
