package interop

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

const (
	fakePassword = "tangerine-Otter-417"
	leakyMessage = "cannot reach postgres://shop:" + fakePassword + "@db.invalid/shop with password=" + fakePassword
)

// A shop is one small server, written once for each SDK under servers/. Every
// schema is strict, and every handler notes its run in a ledger.
//
//	order     takes a quantity, and fails with OUT_OF_RANGE above 10
//	charge    takes a key, and fails with wait_busy the first time it sees one
//	buggy     has a bug that the SDK catches
//	leaky     throws leakyMessage
//	slow      never answers
//	die       ends the process
//	die_once  takes a key, and ends the process the first time it sees one
//
// Its one resource is shop://hours.
type shop struct {
	sdk
	client *client.Client
	ledger string

	// Over HTTP only.
	daemon     *daemon
	lastDenial atomic.Int32 // the latest error status
}

// openShop starts a shop and connects to it. The transport is "stdio", "http",
// or "http-" and a protocol version.
func openShop(t *testing.T, on sdk, transport string) *shop {
	s := &shop{sdk: on, ledger: filepath.Join(t.TempDir(), "ledger")}
	if err := os.WriteFile(s.ledger, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	transport, version, _ := strings.Cut(transport, "-")
	p := newProgram(t, append(on.argv(), transport), "LEDGER="+s.ledger, "LEAKY_MESSAGE="+leakyMessage)

	dial := overStdio(p)
	if transport == "http" {
		s.daemon = startDaemon(t, p)
		dial = overHTTP(s.daemon.url, roundTripper(s.watch), version)
	}
	s.client = connect(t, dial, client.Options{})
	if got, want := s.session(t).InitializeResult().ProtocolVersion, cmp.Or(version, on.protocol); got != want {
		t.Errorf("the protocol is %s, want %s", got, want)
	}
	return s
}

func (s *shop) watch(request *http.Request) (*http.Response, error) {
	response, err := s.daemon.transport.RoundTrip(request)
	if err == nil && response.StatusCode >= http.StatusBadRequest && request.Method == http.MethodPost && request.Header.Get("Mcp-Session-Id") != "" {
		s.lastDenial.Store(int32(response.StatusCode))
	}
	return response, err
}

func (s *shop) session(t *testing.T) *mcp.ClientSession {
	t.Helper()
	session, err := s.client.Session(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return session
}

// with returns another client on the shop's session.
func (s *shop) with(t *testing.T, opts client.Options) *client.Client {
	opts.Retry = quickRetries
	return client.Wrap(s.session(t), &opts)
}

// awaitRun returns once the ledger shows a run, or ctx ends.
func (s *shop) awaitRun(ctx context.Context) {
	for ctx.Err() == nil {
		if ledger, err := os.Stat(s.ledger); err != nil || ledger.Size() > 0 {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// expectRuns checks which handlers ran since it was last called. Each is a
// tool's name, then its key if it got one.
func (s *shop) expectRuns(t *testing.T, want ...string) {
	t.Helper()
	ledger, err := os.ReadFile(s.ledger)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(string(ledger)) {
		got = append(got, strings.TrimSpace(line))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the server ran %q, want %q", got, want)
	}
	if err := os.Truncate(s.ledger, 0); err != nil {
		t.Fatal(err)
	}
}
