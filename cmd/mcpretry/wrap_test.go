package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/internal/configfile"
)

// newDesktop gives the test a home of its own with one file in it, and returns the file's path.
func newDesktop(t *testing.T, name, text string) string {
	home := t.TempDir()
	for _, variable := range []string{"HOME", "USERPROFILE", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(variable, home)
	}
	t.Chdir(home)
	path := filepath.Join(home, name)
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustRun(t *testing.T, input string, args ...string) string {
	t.Helper()
	out, errs, exit := runOnInput(t, input, args...)
	if exit != exitOK {
		t.Fatalf("%q: exit code %d, %s%s", args, exit, out, errs)
	}
	return out
}

// asHost runs the first server in a wrapped file as its host would, and returns its answers.
func asHost(t *testing.T, path, input string) string {
	t.Helper()
	config, err := configfile.Load(path, configfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	s := config.Servers[0]
	if _, err := os.Stat(s.Command); err != nil || !filepath.IsAbs(s.Command) || cacheFolder.MatchString(s.Command) {
		t.Errorf("a host cannot count on %s: %v", s.Command, err)
	}
	for name, value := range s.Env {
		t.Setenv(name, *value)
	}
	return mustRun(t, proxyHandshake+input, s.Args...)
}

func TestWrappedEndpointGetsItsHeaders(t *testing.T) {
	t.Setenv("TOKEN", "t")
	server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"})
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "pay"})
	sse := mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server.MCP() }, nil)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer t", r.Header.Get("X-Team") != "":
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path != "/old":
			server.ServeHTTP(w, r)
		case r.Method == http.MethodPost && r.URL.RawQuery == "":
			w.WriteHeader(http.StatusForbidden) // so the proxy must be told the transport
		default:
			sse.ServeHTTP(w, r)
		}
	}))
	defer endpoint.Close()

	for name, text := range map[string]string{
		".mcp.json":     `{"mcpServers": {"a": {"type": "sse", "url": "URL/old", "headers": {"Authorization": "Bearer ${TOKEN}", "X-Team": "${TEAM:-}"}}}}`,
		"opencode.json": `{"mcp": {"a": {"type": "remote", "url": "URL", "oauth": false, "headers": {"Authorization": "Bearer {env:TOKEN}"}}}}`,
		"config.toml":   "[mcp_servers.a]\nurl = 'URL'\nbearer_token_env_var = 'TOKEN'\nenv_http_headers.X-Team = 'TEAM'",
	} {
		text = strings.ReplaceAll(text, "URL", endpoint.URL)
		path, runs := newDesktop(t, name, text), server.Executions("pay")
		mustRun(t, "", "wrap", path)
		if out := asHost(t, path, proxyCall(1, "pay")); server.Executions("pay") != runs+1 {
			t.Errorf("%s: got %s", name, out)
		}
		mustRun(t, "", "unwrap", path)
		if after, _ := os.ReadFile(path); string(after) != text {
			t.Errorf("%s came back as %s", name, after)
		}
	}
}

func TestWrappedChildGetsItsVariables(t *testing.T) {
	for _, settings := range []string{"", "mcpretry.inherit_env = false"} {
		path := newDesktop(t, "config.toml", fmt.Sprintf("[mcp_servers.a]\ncommand = %q\nenv.%s = 'serve'\n%s", os.Args[0], serverVariable, settings))
		mustRun(t, "", "wrap", path)
		if out := asHost(t, path, proxyCall(1, "echo")); !strings.Contains(out, "payload-4242") {
			t.Errorf("with %q got %s", settings, out)
		}
	}
}

func TestFromWrapToStatus(t *testing.T) {
	server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"})
	release := make(chan struct{})
	server.AddTool(clienttest.Tool{Name: "pay", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "send", Run: func(json.RawMessage) map[string]any { <-release; return nil }})
	server.Script("pay", clienttest.Fail("rate_limited"))
	endpoint := httptest.NewServer(server)
	defer endpoint.Close()
	defer server.Close()
	defer close(release)
	text := fmt.Sprintf(`{"mcpServers": {"shop": {"httpUrl": %q, "timeout": 2000, "mcpretry": {"retry": {"initial_wait": "1ms"}}}}}`, endpoint.URL)
	path := newDesktop(t, ".gemini/settings.json", text)
	wantIn := func(out string, wanted ...string) {
		t.Helper()
		for _, want := range wanted {
			if !strings.Contains(out, want) || strings.Contains(out, "4242") {
				t.Errorf("want %q, and no payload, in:\n%s", want, out)
			}
		}
	}

	wantIn(mustRun(t, "n\n", "wrap"), "(Gemini CLI)", "shop: ", "[y/N]", "not changed")
	wantIn(mustRun(t, "", "wrap", "--dry-run", path), "not changed")
	wantIn(mustRun(t, "", "status"), "0 of 1 server behind", "No proxy has run yet")
	mustRun(t, "", "journal", "list")
	wantIn(mustRun(t, "y\n", "wrap"), "Done")

	asHost(t, path, proxyCall(1, "pay"))
	wantIn(asHost(t, path, proxyCall(1, "send")), "(timeout)", "may have run")
	wantIn(asHost(t, path, proxyCall(1, "send")), "call_in_doubt")
	status := mustRun(t, "", "status")
	wantIn(status, "1 of 1 server behind", "shop: 3 calls", "1 failed at first", "1 repeated a call that may have run", "1 call may or may not have run", "send on shop")

	mustRun(t, "", "journal", "resolve", regexp.MustCompile(`doubt_\w+`).FindString(status), "ran")
	wantIn(mustRun(t, "", "status"), "Nothing is in doubt")
	mustRun(t, "yes\n", "unwrap")
	if after, _ := os.ReadFile(path); string(after) != text {
		t.Errorf("the file came back as %s", after)
	}
}

func TestWrapChecksAndPassesOnTheProxysOptions(t *testing.T) {
	path := newDesktop(t, "mcp.json", `{"mcpServers": {"a": {"command": "x"}, "b": {"command": "y"}}}`)
	for _, bad := range []string{"--rules=none.yaml", "--host-timeout=60", "--server=c"} {
		if _, _, exit := runOnInput(t, "", "wrap", bad, path); exit == exitOK {
			t.Errorf("%s was accepted", bad)
		}
	}
	mustRun(t, "", "wrap", "--server=b", "--rules=prose", "--journal=j.db", "--host-timeout=off", path)
	config, _ := configfile.Load(path, configfile.Options{})
	want := "--rules=prose --journal=" + filepath.Join(filepath.Dir(path), "j.db") + " --host-timeout=off"
	if got := strings.Join(config.Servers[1].Args, " "); !strings.Contains(got, want) || config.Servers[0].Command != "x" {
		t.Errorf("got %s", got)
	}
}

func TestToolsSeesTheServerBehindTheProxy(t *testing.T) {
	serveShop(t)
	path := newDesktop(t, "mcp.json", `{"mcpServers": {"shop": {"url": "${SHOP_URL}"}}}`)
	before := mustRun(t, "", "tools", "--config", path)
	mustRun(t, "", "wrap", path)
	if after := mustRun(t, "", "tools", "--config", path); after != before {
		t.Errorf("got\n%s\nwant\n%s", after, before)
	}
}
