package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

// serveShop serves tools of every kind, and sets SHOP_URL.
func serveShop(t *testing.T) *clienttest.Server {
	shop := clienttest.NewServer(&clienttest.Options{Name: "shop\x1b[2J"})
	shop.AddTool(clienttest.Tool{Name: "get_order"})
	shop.AddTool(clienttest.Tool{Name: "list_orders", ReadOnly: true})
	shop.AddTool(clienttest.Tool{Name: "charge", TakesKey: true})
	shop.AddTool(clienttest.Tool{Name: "odd\x1b[2J\nname"})
	shop.MCP().AddTool(&mcp.Tool{Name: "book", InputSchema: json.RawMessage(`{"type":"object","properties":{"client_token":{}}}`)}, nil)
	listener := httptest.NewServer(shop)
	t.Cleanup(listener.Close)
	t.Cleanup(shop.Close)
	t.Setenv("SHOP_URL", listener.URL)
	return shop
}

// safeTools returns the tools that "tools --json" calls safe to resend, and counts its warnings.
func safeTools(t *testing.T, out string) (safe string, warnings int) {
	t.Helper()
	var names []string
	for line := range strings.Lines(out) {
		var tool struct {
			Server, Tool string
			Safe         *bool `json:"safe_to_resend"`
			Warnings     []string
		}
		if err := json.Unmarshal([]byte(line), &tool); err != nil || tool.Safe == nil {
			t.Fatalf("%q: %v", line, err)
		}
		if warnings += len(tool.Warnings); *tool.Safe {
			names = append(names, tool.Server+"/"+tool.Tool)
		}
	}
	return strings.Join(names, " "), warnings
}

func TestToolsListsWhatItCanAndPrintsNoSecret(t *testing.T) {
	serveShop(t)
	hung := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = json.NewDecoder(r.Body).Decode(new(any))
		<-r.Context().Done()
	}))
	defer hung.Close()
	t.Setenv("WORD", "plain-words")
	path := saveFile(t, "mcp.json", fmt.Sprintf(`{"mcpServers": {
		"missing": {"command": "no-such-mcp-server", "args": ["--password", "${WORD}"]},
		"crash": {"command": %q, "env": {%q: "crash", "REASON": "no database"}},
		"hung": {"url": "%s/?k=${WORD}", "mcpretry": {"dial_timeout": "200ms"}},
		"shop": {"url": "${SHOP_URL}", "mcpretry": {"tools": {"shop__get_order": {"read_only": true}}}}
	}, "mcpretry": {"retry": {"initial_wait": "1ms"}}}`, os.Args[0], serverVariable, hung.URL))

	out, errs, exit := runOnInput(t, "", "tools", "--json", "--config", path)
	if safe, _ := safeTools(t, out); safe != "shop/charge shop/list_orders" || exit != exitBadInput {
		t.Errorf("got %q, exit %d", safe, exit)
	}
	for _, want := range []string{"tools of missing", "tools of crash", "[hidden] at postgres", "tools of hung", "mcp.json:5: shop lists no tool shop__get_order"} {
		if !strings.Contains(errs, want) {
			t.Errorf("%q is not in:\n%s", want, errs)
		}
	}
	table, _, exit := runOnInput(t, "", "tools", "--url", os.Getenv("SHOP_URL"))
	if all := out + errs + table; exit != exitOK || regexp.MustCompile("plain-words|hunter2|\x1b|\nname").MatchString(all) {
		t.Errorf("exit %d, or unsafe text in:\n%s", exit, all)
	}
}

func TestChildThatNeverComesUpIsHeard(t *testing.T) {
	const lastWords = "Visit the sign-in page"
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	for _, command := range [][]string{{"tools"}, {"call", "--tool", "x", "--attempts", "1"}} {
		t.Setenv(serverVariable, "refuse")
		if out, errs, _ := runOnInput(t, "", append(command, "--", os.Args[0])...); !strings.Contains(out+errs, "no licence") || !strings.Contains(errs, lastWords) {
			t.Errorf("%s, after a refusal: got %q, %q", command[0], out, errs)
		}

		// A slow machine may need a longer timeout before the child has said anything.
		t.Setenv(serverVariable, "hang")
		var errs string
		for timeout := 200 * time.Millisecond; timeout < 20*time.Second && !strings.Contains(errs, lastWords); timeout *= 3 {
			_, errs, _ = runOnInput(t, "", append(command, "--timeout", timeout.String(), "--", os.Args[0])...)
		}
		if !strings.Contains(errs, lastWords) {
			t.Errorf("%s, after a timeout: got %q", command[0], errs)
		}
	}
}

func TestPastingWhatToolsPrintsMendsTheFile(t *testing.T) {
	serveShop(t)
	for name, text := range map[string]string{
		"bare.json":     "{\"mcpServers\": {\n  \"shop\": {\n    \"url\": \"${SHOP_URL}\"\n  }\n}}",
		"settings.json": "{\"servers\": {\"shop\": {\"url\": \"${SHOP_URL}\",\n\"mcpRetry\": {\n\"audit\": true}}}}",
		"tools.json":    "{\"servers\": {\"shop\": {\"url\": \"${SHOP_URL}\", \"mcpretry\": {\"tools\": {\n\"charge\": {\n}}}}}}",
		"bare.yaml":     "mcpServers:\n    shop:\n        url: ${SHOP_URL}\n",
		"config.toml":   "[mcp_servers.shop]\nurl = '" + os.Getenv("SHOP_URL") + "'\n",
		"tools.yaml":    "mcpServers:\n  shop:\n    url: ${SHOP_URL}\n    mcpretry:\n      tools:\n        book:\n          attempt_timeout: 5s\n",
	} {
		out, errs, _ := runOnInput(t, "", "tools", "--config", saveFile(t, name, text))
		patches := regexp.MustCompile(`(?s)paste them first under \S+ at \S+:(\d+):\n\n(.*?)\n\n`).FindAllStringSubmatch(out, -1)
		// The last goes in first, so that the lines above it keep their numbers.
		slices.SortFunc(patches, func(a, b []string) int { return strings.Compare(b[1], a[1]) })
		lines := strings.Split(text, "\n")
		for _, patch := range patches {
			line, _ := strconv.Atoi(patch[1])
			lines = slices.Insert(lines, line, patch[2])
		}
		mended := strings.Join(lines, "\n")
		if _, atEnd, ok := strings.Cut(out, "if it has one:"); ok {
			mended += atEnd
		}
		if strings.HasSuffix(name, ".json") && !json.Valid([]byte(mended)) {
			t.Errorf("a host would refuse:\n%s", mended)
		}
		after, moreErrs, _ := runOnInput(t, "", "tools", "--json", "--config", saveFile(t, name, mended))
		if safe, warnings := safeTools(t, after); safe != "shop/book shop/charge shop/get_order shop/list_orders" || warnings > 0 {
			t.Errorf("%s: got %q and %d warnings from:\n%s\n%s%s", name, safe, warnings, mended, errs, moreErrs)
		}
	}
}

func TestCallWithConfig(t *testing.T) {
	shop := serveShop(t)
	path := saveFile(t, "mcp.yaml", fmt.Sprintf(`
mcpServers:
  shop:
    url: ${SHOP_URL}
    mcpretry: {tools: {get_order: {read_only: true}}}
  gone: {command: no-such-mcp-server, mcpretry: {fallback: spare}}
  spare: {command: %q, env: {%s: serve}}
  other: {url: "${UNSET_URL}"}
mcpretry:
  retry: {max_attempts: 2, initial_wait: 1ms}
`, os.Args[0], serverVariable))

	lost := clienttest.LoseReply()
	for _, c := range []struct {
		args  string
		steps []clienttest.Step
		exit  int
		want  string
	}{
		{"--tool shop__get_order", []clienttest.Step{lost}, exitOK, "attempt 2: success"},
		{"--server shop --tool get_order", []clienttest.Step{lost, lost}, exitUnknown, "after 2 attempts"},
		{"--server shop --tool get_order --attempts 3", []clienttest.Step{lost, lost}, exitOK, "attempt 3: success"},
		{"--tool gone__echo", nil, exitOK, `"got"`},
		{"--tool other__x", nil, exitBadInput, "mcp.yaml:8: the environment variable UNSET_URL is not set"},
		{"--server shop --server gone --tool x", nil, exitBadInput, "one of: shop, gone"},
		{"--server shpo --tool x", nil, exitBadInput, `did you mean "shop"`},
		{"--tool x --url http://127.0.0.1", nil, exitUsage, "give either"},
	} {
		shop.Script("get_order", c.steps...)
		out, errs, exit := runOnInput(t, "", append([]string{"call", "--config", path}, strings.Fields(c.args)...)...)
		if exit != c.exit || !strings.Contains(out+errs, c.want) {
			t.Errorf("%s: got exit %d, %q, %q", c.args, exit, out, errs)
		}
	}
}

func TestCommandLineOutranksAToolsSettings(t *testing.T) {
	const settings = "{takes_key: false, retry: {max_attempts: 3, initial_wait: 1ms}}"
	for _, place := range []string{"tools: {charge: " + settings + "}", "all_tools: " + settings} {
		shop := serveShop(t)
		shop.Script("charge", clienttest.Fail("wait_busy"))
		path := saveFile(t, "mcp.yaml", "servers: {shop: {url: '${SHOP_URL}', mcpretry: {"+place+"}}}")
		_, errs, exit := runOnInput(t, "", "call", "--config", path, "--tool", "charge", "--attempts", "1", "--takes-key")
		if sent := shop.Requests("charge"); exit != exitRetry || len(sent) != 1 || !strings.Contains(string(sent[0]), "idempotency_key") {
			t.Errorf("%s: sent %s, and got %q, exit %d", place, sent, errs, exit)
		}
	}
}
