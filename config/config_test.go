package config_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/config"
	"github.com/mcpretry/mcpretry/config/sqljournal"
	"github.com/mcpretry/mcpretry/idempotency"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func save(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func saveConfig(t *testing.T, format string, args ...any) string {
	return save(t, filepath.Join(t.TempDir(), "mcp.yaml"), fmt.Sprintf(format, args...))
}

func open(t *testing.T, path string, opts *config.Options) *config.Group {
	t.Helper()
	group, err := config.Open(t.Context(), path, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { group.Close() })
	return group
}

func newServer(t *testing.T) *clienttest.Server {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "send"})
	t.Cleanup(server.Close)
	return server
}

func listen(t *testing.T, handler http.Handler) string {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	return listener.URL
}

func do(ctx context.Context, group *config.Group, tool string) client.Outcome {
	return group.Do(ctx, &mcp.CallToolParams{Name: tool})
}

func TestRulesAreLaidInOrder(t *testing.T) {
	server := newServer(t)
	path := saveConfig(t, `
mcpServers:
  a:
    url: %s
    mcpretry:
      rules:
        codes: {own: stop, program: stop}
        patterns: [{match: '^Fehler (\w+)', code: '${1}'}]
mcpretry: {rules: [rules.yaml]}`, listen(t, server))
	save(t, filepath.Join(filepath.Dir(path), "rules.yaml"), "codes: {top: stop, own: fix-and-retry}")
	group := open(t, path, &config.Options{Rules: []classify.Layer{classify.Codes{"program": {Class: classify.FixAndRetry}}}})
	for code, want := range map[string]classify.Class{"top": classify.Stop, "own": classify.Stop, "program": classify.FixAndRetry} {
		server.Script("send", clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "Fehler " + code}}}))
		if got := do(t.Context(), group, "a__send"); got.Class != want || got.Code != code {
			t.Errorf("got %v; want %v %s", got, want, code)
		}
	}
}

func TestHeadersGoOnlyToTheirOwnOrigin(t *testing.T) {
	var mu sync.Mutex
	var elsewhere strings.Builder
	server := newServer(t)
	other := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		fmt.Fprintln(&elsewhere, r.Header)
		mu.Unlock()
		server.ServeHTTP(w, r)
	}))
	own := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("X-Api-Key") != "opensesame":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/mcp", http.StatusTemporaryRedirect)
		case r.URL.Path == "/away":
			http.Redirect(w, r, other, http.StatusTemporaryRedirect)
		default:
			server.ServeHTTP(w, r)
		}
	}))
	group := open(t, saveConfig(t, `
servers:
  moved: {url: '%[1]s/moved', headers: {X-Api-Key: opensesame}}
  away: {url: '%[1]s/away?key=opensesame', headers: {X-Api-Key: opensesame}}
  other: {url: '%[2]s'}
mcpretry: {retry: {max_attempts: 1}}`, own, other), nil)
	// go-sdk follows no redirect to another origin.
	for tool, works := range map[string]bool{"moved__send": true, "away__send": false, "other__send": true} {
		if got := do(t.Context(), group, tool); works != (got.Err() == nil) {
			t.Errorf("%s: %v", tool, got)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	if seen := fmt.Sprintf("%s %+v %#v %v", &elsewhere, group, group.Group, group.Health()); strings.Contains(seen, "opensesame") {
		t.Error(seen)
	}
}

func TestOlderSSETransport(t *testing.T) {
	server := newServer(t)
	url := listen(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server.MCP() }, nil))
	if err := do(t.Context(), open(t, saveConfig(t, "servers: {a: {url: '%s/sse'}}", url), nil), "a__send").Err(); err != nil {
		t.Error(err)
	}
}

func TestJournalOutlastsTheGroup(t *testing.T) {
	server := newServer(t)
	path := saveConfig(t, "servers: {a: {url: '%s'}}\nmcpretry: {journal: {sqlite: journal.db}}", listen(t, server))
	for _, wantCode := range []string{"", client.CodeAlreadyDone} {
		group := open(t, path, &config.Options{OpenJournal: sqljournal.Open})
		if got := do(client.WithOperation(t.Context(), "mail/1"), group, "a__send"); got.Err() != nil || got.Code != wantCode {
			t.Errorf("got %v; want success %s", got, wantCode)
		}
		if err := group.Close(); err != nil {
			t.Error(err)
		}
	}
	if _, err := os.Stat(filepath.Join(filepath.Dir(path), "journal.db")); err != nil || server.Executions("send") != 1 {
		t.Errorf("sent %d times; the journal beside the file: %v", server.Executions("send"), err)
	}

	for want, opts := range map[string]*config.Options{
		"mcp.yaml:2: to open this journal": nil,
		"gives a journal too":              {Client: client.Options{Journal: new(idempotency.Journal)}},
	} {
		if _, err := config.Open(t.Context(), path, opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestOperationFallsBackWithNoJournalNamed(t *testing.T) {
	path := saveConfig(t, "servers: {a: {command: no-such-mcp-server, mcpretry: {fallback: b}}, b: {url: '%s'}}", listen(t, newServer(t)))
	group := open(t, path, nil)
	if got := do(client.WithOperation(t.Context(), "mail/1"), group, "a__send"); got.Err() != nil || got.Server() != "b" {
		t.Errorf("got %v from %s", got, got.Server())
	}
	if got := do(t.Context(), group, "b__send"); got.Code != client.CodeToolNotFound {
		t.Errorf("a fallback was reached by its own name: %v", got)
	}
}

func TestTheFilesCookiesJoinTheServers(t *testing.T) {
	var latest atomic.Value
	server := newServer(t)
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		latest.Store(r.Header.Get("Cookie"))
		w.Header()["Set-Cookie"] = []string{"node=7", "sid=new"}
		server.ServeHTTP(w, r)
	}))
	group := open(t, saveConfig(t, `servers: {a: {url: %q, headers: {cookie: "sid=old; team=blue"}}}`, url), nil)
	if outcome := do(t.Context(), group, "a__send"); outcome.Err() != nil || latest.Load() != "team=blue; node=7; sid=new" {
		t.Errorf("%v, with the cookies %q", outcome, latest.Load())
	}
}

func TestTheModelSeesNoCredentialThatTheServerWasGiven(t *testing.T) {
	server := newServer(t)
	url := listen(t, server)
	group := open(t, saveConfig(t, `servers: {a: {url: %q, headers: {X-Pass: "tulip&garden walrus", X-Shop: plum_walrus, X-Region: frankfurt}}}`, url), nil)
	for _, text := range []string{
		"no login in frankfurt with password=tulip&garden walrus",
		"frankfurt " + strings.Repeat("word ", 405) + "tulip%26garden+walrus",
		`{"code": "plum_walrus", "message": "unknown in frankfurt"}`,
	} {
		server.Script("send", clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}))
		shown := do(t.Context(), group, "a__send").ForModel().Content[0].(*mcp.TextContent).Text
		if strings.Contains(shown, "tulip") || strings.Contains(shown, "walrus") || !strings.Contains(shown, "frankfurt") {
			t.Errorf("the model is shown %s", shown)
		}
	}
}
