package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/internal/configfile"
)

const proxyHandshake = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"h","version":"1"}}}` + "\n"

// runWithOwnState keeps the proxy's default journal out of the developer's home.
func runWithOwnState(m *testing.M) int {
	state, err := os.MkdirTemp("", "state")
	if err != nil || os.Setenv("XDG_STATE_HOME", state) != nil {
		return exitUsage
	}
	defer os.RemoveAll(state)
	return m.Run()
}

func proxyCall(id int, tool string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":{"card":"payload-4242"}}}`+"\n", id, tool)
}

func TestProxyGivesEachServerItsOwnCredentialsAndLogsNoPayload(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "shop-secret")
	var strays atomic.Int32
	start := func(authorization string) string {
		server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"})
		server.AddTool(clienttest.Tool{Name: "pay", TakesKey: true})
		server.Script("pay", clienttest.Fail("rate_limited"))
		endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != authorization {
				strays.Add(1)
			}
			server.ServeHTTP(w, r)
		}))
		t.Cleanup(endpoint.Close)
		t.Cleanup(server.Close)
		return endpoint.URL
	}
	config := saveFile(t, "mcp.json", fmt.Sprintf(`{"mcpretry": {"retry": {"initial_wait": "1ms"}}, "mcpServers": {
		"shop": {"url": %q, "headers": {"Authorization": "Bearer ${SHOP_TOKEN}"}}, "other": {"url": %q}}}`, start("Bearer shop-secret"), start("")))

	out, errs, exit := runOnInput(t, proxyHandshake+proxyCall(1, "shop__pay")+proxyCall(2, "other__pay"), "proxy", "--config", config)
	if strings.Count(out, `"structuredContent"`) != 2 || exit != exitOK || strays.Load() > 0 {
		t.Errorf("got exit %d, %d requests with the wrong credentials, and:\n%s", exit, strays.Load(), out)
	}
	if !strings.Contains(errs, "server=shop class=retry-same-call code=rate_limited") || strings.Contains(errs, "4242") || strings.Contains(errs, "secret") {
		t.Errorf("the log is:\n%s", errs)
	}
	// One server keeps its tools' names.
	if out, _, _ := runOnInput(t, proxyHandshake+proxyCall(1, "pay"), "proxy", "--config", config, "--server", "other"); !strings.Contains(out, `"structuredContent"`) {
		t.Errorf("with one server got:\n%s", out)
	}
}

func TestProxyHidesConfiguredSecretsFromTheModel(t *testing.T) {
	const secret = "plain<words"
	server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"})
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "pay", Try: func(json.RawMessage) (map[string]any, error) {
		return nil, errors.New("rejected " + secret)
	}})
	endpoint := httptest.NewServer(server)
	defer endpoint.Close()
	config := saveFile(t, "mcp.yaml", fmt.Sprintf(`servers: {a: &a {url: %q, headers: {X-Team: %s}}, b: *a}`, endpoint.URL, secret))

	for tool, args := range map[string][]string{"pay": {"--server", "a"}, "a__pay": nil} {
		out, _, _ := runOnInput(t, proxyHandshake+proxyCall(1, tool), append([]string{"proxy", "--config", config}, args...)...)
		if text := gjson.Get(out, "..#(id==1).result.content.0.text").Str; text != "rejected [hidden]" {
			t.Errorf("%s: the model got %q", tool, text)
		}
	}
}

func TestProxyRemembersADoubtInItsJournal(t *testing.T) {
	state, other := t.TempDir(), filepath.Join(t.TempDir(), "other.db")
	t.Setenv("XDG_STATE_HOME", state)
	for name, c := range map[string]struct {
		flags []string
		runs  int
		log   string
	}{
		"by default":     {runs: 1},
		"in a file":      {flags: []string{"--journal", other}, runs: 1},
		"in memory":      {flags: []string{"--journal", "memory"}, runs: 2},
		"with no folder": {flags: []string{"--journal", filepath.Join(other, "below", "a.db")}, runs: 2, log: "the journal cannot be opened"},
	} {
		t.Run(name, func(t *testing.T) {
			server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"})
			server.AddTool(clienttest.Tool{Name: "send"})
			server.Script("send", clienttest.LoseReply())
			endpoint := httptest.NewServer(server)
			defer endpoint.Close()
			defer server.Close()
			var log string
			for range 2 {
				_, log, _ = runOnInput(t, proxyHandshake+proxyCall(1, "send"), append([]string{"proxy", "--url", endpoint.URL}, c.flags...)...)
			}
			if runs := server.Executions("send"); runs != c.runs || !strings.Contains(log, c.log) {
				t.Errorf("two proxies ran the write %d times, want %d; the log is:\n%s", runs, c.runs, log)
			}
		})
	}
	info, err := os.Stat(filepath.Join(state, "mcpretry", "journal.db"))
	if err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the default journal is %v, %v", info, err)
	}
}

func TestServerIsKnownByWhatItsEntryLeadsTo(t *testing.T) {
	child := func(name, value string) *configfile.Server {
		return &configfile.Server{Type: configfile.Stdio, Command: "make", Env: map[string]*string{name: &value}}
	}
	remote := func(query string) *configfile.Server {
		return &configfile.Server{Type: configfile.HTTP, URL: &url.URL{Host: "shop.example", RawQuery: query}}
	}
	run := func(s *configfile.Server) string {
		return runOf(&configfile.Config{Servers: []*configfile.Server{s}}, "") + setupOf(s)
	}
	for name, c := range map[string]struct {
		a, b   *configfile.Server
		isSame bool
	}{
		"another setting":        {child("STAGE", "prod"), child("STAGE", "test"), false},
		"another project":        {remote("project=a"), remote("project=b"), false},
		"a new token":            {child("API_TOKEN", "old"), child("API_TOKEN", "new"), true},
		"a new token in the URL": {remote("api_key=old"), remote("api_key=new"), true},
	} {
		if isSame := run(c.a) == run(c.b); isSame != c.isSame {
			t.Errorf("with %s, the server is the same: %v", name, isSame)
		}
	}
}

func TestProxySaysWhyAChildDidNotStart(t *testing.T) {
	t.Setenv(serverVariable, "crash")
	out, errs, exit := runOnInput(t, proxyHandshake, "proxy", "--", os.Args[0], "-p", "hunter2")
	if gjson.Get(out, "result.serverInfo.name").Str != "mcpretry" || exit != exitOK {
		t.Errorf("got %q, exit %d", out, exit)
	}
	if !strings.Contains(errs, "no database") || strings.Contains(errs, "hunter2") || strings.Contains(errs, "\x1b") {
		t.Errorf("the log is:\n%s", errs)
	}
}

func TestProxySaysHowAChildEnded(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	const script = `read -r line; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25"}}'; read -r line
		read -r line; echo '{"jsonrpc":"2.0","id":2,"result":{"tools":[]}}'; read -r line; echo "$line" >&2; exit 7`
	_, errs, _ := runOnInput(t, proxyHandshake+proxyCall(1, "pay"), "proxy", "--", "sh", "-c", script)
	if !strings.Contains(errs, "exit status 7") || !strings.Contains(errs, "--server-log") || strings.Contains(errs, "4242") {
		t.Errorf("the log is:\n%s", errs)
	}
}

func TestUnreadLogHoldsNothingUpAndSaysWhatItDropped(t *testing.T) {
	unread, out := io.Pipe()
	log := &lossyLog{out: out}
	for range 3 * maxPendingLog / 1000 {
		fmt.Fprintf(log, "%999d\n", 1)
	}
	go func() {
		log.writing.Wait()
		_ = out.Close()
	}()
	if text, _ := io.ReadAll(unread); len(text) > 2*maxPendingLog+100 || !strings.HasSuffix(string(text), "because it was not read\n") {
		t.Errorf("the log kept %d bytes", len(text))
	}
}

func TestProxyLeavesAChildItsOptions(t *testing.T) {
	t.Setenv(serverVariable, "crash")
	_, errs, exit := runOnInput(t, proxyHandshake, "proxy", os.Args[0], "--config", "its-own.json", "-y")
	if !strings.Contains(errs, "no database") || exit != exitOK {
		t.Errorf("got exit %d and:\n%s", exit, errs)
	}
}

func TestProxyRefusesBadUsage(t *testing.T) {
	config := saveFile(t, "mcp.json", `{"mcpServers": {"self": {"command": "mcpretry"}}}`)
	t.Setenv(outerConfigs, config)
	for args, want := range map[string]string{
		"":                                       "give either",
		"--listen 0.0.0.0:0 -- x":                "needs a token",
		"--listen 0 --token-env sk-value-1 -- x": "give its name",
		"--listen 0 --token-env= -- x":           "takes the name",
		"--listen here -- x":                     "want PORT or HOST:PORT",
		"--listen 0 --max-sessions 0 -- x":       "at least 1",
		"--allow-host a -- x":                    "need --listen",
		"--allow-host a.test:8443 -- x":          "no scheme, port or wildcard",
		"--allow-host https://a.test -- x":       "no scheme, port or wildcard",
		"--wrap a.json":                          "mcpretry wrap FILE",
		"--config " + config:                     "this same file",
	} {
		out, errs, exit := runOnInput(t, "", strings.Fields("proxy "+args)...)
		if out != "" || exit == exitOK || !strings.Contains(errs, want) || strings.Contains(errs, "sk-value") {
			t.Errorf("%q: got %q, %q, exit %d", args, out, errs, exit)
		}
	}
}
