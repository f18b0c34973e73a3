package client_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

const openSecret = "plum-walrus-harbour"

func open(t *testing.T, server client.Server) *client.Client {
	t.Helper()
	c, err := client.Open(t.Context(), server, &client.Options{Retry: quick})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func TestOpenReachesEveryKindOfServer(t *testing.T) {
	atURL := func(t *testing.T, handler http.Handler) client.Server {
		guarded := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+openSecret {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			handler.ServeHTTP(w, r)
		}))
		return client.Server{URL: guarded.URL, Header: http.Header{"authorization": {"Bearer " + openSecret}}}
	}
	for name, locate := range map[string]func(*testing.T, *clienttest.Server) client.Server{
		"streamable": func(t *testing.T, s *clienttest.Server) client.Server { return atURL(t, s) },
		"older SSE": func(t *testing.T, s *clienttest.Server) client.Server {
			return atURL(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s.MCP() }, nil))
		},
		"child": func(t *testing.T, s *clienttest.Server) client.Server {
			address := newStdioHost(t, s, "").listener.Addr().String()
			env := []string{relayVariable + "=" + address, "GORACE=atexit_sleep_ms=0", "API_TOKEN=" + openSecret}
			return client.Server{Command: []string{os.Args[0]}, Env: env}
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer(t, nil)
			c := open(t, locate(t, server))

			server.Script("send", clienttest.Fail("rate_limited"))
			wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(2))

			server.Script("read", errorText(openSecret+" may not read this"))
			if text := textOf(c.Do(t.Context(), call("read", "")).ForModel()); strings.Contains(text, openSecret) || !strings.Contains(text, "may not read") {
				t.Errorf("the model is shown %q", text)
			}
		})
	}
}

func TestOpenSaysWhatIsWrong(t *testing.T) {
	var requests atomic.Int32
	nothing := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		http.NotFound(w, r)
	}))
	for want, server := range map[string]client.Server{
		"either URL or Command":            {},
		"needs either":                     {URL: nothing.URL, Command: []string{"x"}},
		"must start with http://":          {URL: "example.com/mcp?key=" + openSecret},
		"404":                              {URL: nothing.URL + "?key=" + openSecret},
		"stop " + client.CodeConnectFailed: {Command: []string{"mcpretry-no-such-program", "--token", openSecret}},
	} {
		_, err := client.Open(t.Context(), server, nil)
		failure, ok := errors.AsType[*client.Error](err)
		if !ok || failure.Outcome.Class != classify.Stop || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), openSecret) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if n := requests.Load(); n > 3 {
		t.Errorf("a URL with no server got %d requests", n)
	}
}

func TestModelHearsOnceThatItsChildWasRestarted(t *testing.T) {
	server := newServer(t, nil)
	host := newStdioHost(t, server, stateful)
	c := connect(t, host.dialOurs(newSDKClient(nil)), &client.Options{Retry: quick})
	hearsOfRestart := func(ctx context.Context) bool {
		outcome := c.Do(ctx, call("send", ""))
		wantEnding(t, outcome, succeeded(1))
		wantEqual(t, "replayed", outcome.Replayed(), false)
		return strings.Contains(textOf(outcome.ForModel()), "restarted")
	}
	first, second, later := anew(t), anew(t), anew(t)
	wantEqual(t, "before", hearsOfRestart(first) || hearsOfRestart(second), false)

	session, _ := c.Session(t.Context())
	_ = session.Close()
	for current := session; current == session; current, _ = c.Session(t.Context()) {
		runtime.Gosched() // the client learns of the end a moment later
	}
	wantEqual(t, "each run that it served", hearsOfRestart(first) && hearsOfRestart(second), true)
	wantEqual(t, "again", hearsOfRestart(first), false)
	wantEqual(t, "a later run", hearsOfRestart(later), false)
}
