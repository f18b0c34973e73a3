package client_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

const (
	stateful  = "2025-11-25"
	stateless = "2026-07-28"
)

var (
	allVersions = []string{"2025-03-26", "2025-06-18", stateful, stateless}
	// quick is for tests on real sockets and processes, where time is real.
	quick = retry.Policy{InitialWait: time.Millisecond, MaxWait: 20 * time.Millisecond}
)

func TestMain(m *testing.M) {
	if address := os.Getenv(relayVariable); address != "" {
		relay(address)
		return
	}
	goleak.VerifyTestMain(m)
}

// bubble runs a subtest in virtual time.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// seedsUpTo returns how many seeds a property test plays. A short run is for the race detector,
// which makes each ten times as slow.
func seedsUpTo(all uint64) uint64 {
	if testing.Short() {
		return all / 4
	}
	return all
}

// newServer has one tool of each kind: pay takes a key, send takes none, read is
// read-only and put is idempotent.
func newServer(t *testing.T, opts *clienttest.Options) *clienttest.Server {
	server := clienttest.NewServer(opts)
	server.AddTool(clienttest.Tool{Name: "pay", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "send"})
	server.AddTool(clienttest.Tool{Name: "read", ReadOnly: true})
	server.AddTool(clienttest.Tool{Name: "put", Idempotent: true})
	t.Cleanup(server.Close)
	return server
}

func dial(t *testing.T, server *clienttest.Server) *mcp.ClientSession {
	t.Helper()
	session, err := server.Dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func wrap(t *testing.T, opts *client.Options) (*clienttest.Server, *client.Client) {
	t.Helper()
	server := newServer(t, nil)
	return server, client.Wrap(dial(t, server), opts)
}

type dialFunc = func(context.Context) (*mcp.ClientSession, error)

func connect(t *testing.T, dial dialFunc, opts *client.Options) *client.Client {
	t.Helper()
	c, err := client.Connect(t.Context(), dial, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

func newSDKClient(opts *mcp.ClientOptions) *mcp.Client {
	return mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, opts)
}

// listen serves handler on loopback.
func listen(t *testing.T, handler http.Handler) *httptest.Server {
	endpoint := httptest.NewServer(handler)
	t.Cleanup(func() {
		endpoint.CloseClientConnections()
		endpoint.Close()
	})
	return endpoint
}

func dialHTTP(url, version string, transport http.RoundTripper) dialFunc {
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		return newSDKClient(nil).Connect(ctx, &mcp.StreamableClientTransport{
			Endpoint: url, HTTPClient: &http.Client{Transport: transport}, DisableStandaloneSSE: true,
		}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	}
}

func call(tool string, arguments string) *mcp.CallToolParams {
	if arguments == "" {
		return &mcp.CallToolParams{Name: tool}
	}
	return &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)}
}

// another is the arguments of a call that no earlier call's doubt holds, and anew the context of one.
const another = `{"id":"another"}`

func anew(t *testing.T) context.Context { return client.WithRun(t.Context(), rand.Text()) }

func times(n int, step clienttest.Step) []clienttest.Step {
	steps := make([]clienttest.Step, n)
	for i := range steps {
		steps[i] = step
	}
	return steps
}

func errorText(text string) clienttest.Step {
	return clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}})
}

func textOf(result *mcp.CallToolResult) string {
	var texts []string
	for _, content := range result.Content {
		texts = append(texts, content.(*mcp.TextContent).Text)
	}
	return strings.Join(texts, "\n")
}

// wantText checks what the model would read.
func wantText(t *testing.T, o client.Outcome, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := textOf(o.ForModel()); !strings.Contains(text, part) {
			t.Errorf("no %q in %q", part, text)
		}
	}
}

// An ending is the part of an outcome that most tests check.
type ending struct {
	class    classify.Class
	code     string
	attempts int
	unknown  bool
}

func wantEnding(t *testing.T, o client.Outcome, want ending) {
	t.Helper()
	wantEqual(t, "MayHaveRun", o.MayHaveRun, o.Unknown)
	if got := (ending{o.Class, o.Code, o.Attempts, o.Unknown}); got != want {
		t.Fatalf("got %v %q, %d attempts, unknown %v (%v); want %v %q, %d attempts, unknown %v",
			o.Class, o.Code, o.Attempts, o.Unknown, o.Cause(), want.class, want.code, want.attempts, want.unknown)
	}
}

func succeeded(attempts int) ending { return ending{class: classify.Success, attempts: attempts} }

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v; want %v", what, got, want)
	}
}

// methodCounter counts the requests that reach a server, and can fail them.
type methodCounter struct {
	mu     sync.Mutex
	counts map[string]int
	fail   func(method string, n int) error
}

func countMethods(server *mcp.Server, fail func(method string, n int) error) *methodCounter {
	counter := &methodCounter{counts: map[string]int{}, fail: fail}
	server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			counter.mu.Lock()
			counter.counts[method]++
			n := counter.counts[method]
			counter.mu.Unlock()
			if counter.fail != nil {
				if err := counter.fail(method, n); err != nil {
					return nil, err
				}
			}
			return next(ctx, method, req)
		}
	})
	return counter
}

func (c *methodCounter) of(method string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[method]
}

func inParallel(n int, work func(i int)) {
	var workers sync.WaitGroup
	for i := range n {
		workers.Go(func() { work(i) })
	}
	workers.Wait()
}
