package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/config"
)

const serverVariable = "MCPRETRY_TEST_SERVER"

// TestMain lets the test binary stand in for a stdio server, or for the command.
func TestMain(m *testing.M) {
	switch mode := os.Getenv(serverVariable); mode {
	case "serve", "exit on discover", "answer discover with no ID":
		server := clienttest.NewServer(nil)
		server.AddTool(clienttest.Tool{Name: "echo", Run: func(arguments json.RawMessage) map[string]any {
			return map[string]any{"got": arguments}
		}})
		server.AddTool(clienttest.Tool{Name: "buy", Run: func(json.RawMessage) map[string]any {
			return map[string]any{"status": "submitted", "task_id": "task_1"}
		}})
		server.AddTool(clienttest.Tool{Name: "get_task_status", Run: func(json.RawMessage) map[string]any {
			return map[string]any{"status": "working"}
		}})
		if mode != "serve" {
			server.MCP().AddReceivingMiddleware(failingDiscovery(mode))
		}
		_ = server.MCP().Run(context.Background(), &mcp.StdioTransport{})
	case "crash":
		fmt.Fprintln(os.Stderr, "\x1b[2Jno database at postgres://app:hunter2@db", os.Args[1:])
		os.Exit(1)
	case "crash with a long log":
		secret := os.Getenv("TEST_TOKEN")
		fmt.Fprint(os.Stderr, strings.Repeat(secret, 2*maxServerLog/len(secret)), " was refused")
		os.Exit(1)
	case "command":
		main()
	case "hang":
		fmt.Fprintln(os.Stderr, "Visit the sign-in page")
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "refuse":
		fmt.Fprintln(os.Stderr, "Visit the sign-in page")
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":"no licence"}}`+"\n", gjson.Get(lines.Text(), "id").Raw)
		}
	default:
		os.Exit(runWithOwnState(m))
	}
}

func failingDiscovery(mode string) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method != "server/discover" {
				return next(ctx, method, request)
			}
			if mode == "exit on discover" {
				os.Exit(1)
			}
			fmt.Println(`{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"Method not found"}}`)
			<-ctx.Done()
			return nil, ctx.Err()
		}
	}
}

func TestOlderChildIsReachedByTheHandshake(t *testing.T) {
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	for _, mode := range []string{"exit on discover", "answer discover with no ID"} {
		t.Setenv(serverVariable, mode)
		for _, command := range [][]string{{"tools"}, {"call", "--tool", "echo", "--attempts", "1"}} {
			if _, errs, exit := runOnInput(t, "", append(command, "--", os.Args[0])...); exit != exitOK {
				t.Errorf("%s, %s: got %q, exit %d", mode, command[0], errs, exit)
			}
		}
		group, err := config.Open(t.Context(), saveFile(t, "mcp.yaml", fmt.Sprintf("servers: {a: {command: %q}}", os.Args[0])), nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(group.Do(t.Context(), &mcp.CallToolParams{Name: "a__echo"}).Err(), group.Close()); err != nil {
			t.Errorf("%s, config.Open: %v", mode, err)
		}
	}
}

func TestCallOverStdio(t *testing.T) {
	t.Setenv(serverVariable, "serve")
	out, errs, exit := runOnInput(t, "\ufeff{\"id\": 9007199254740993}\r\n", "call", "--tool", "echo", "--args", "-", "--", os.Args[0], "--not-ours")
	if out != `{"got":{"id":9007199254740993}}`+"\n" || errs != "attempt 1: success\n" || exit != exitOK {
		t.Errorf("got %q, %q, exit %d", out, errs, exit)
	}
}

func TestCallSaysWhyAServerDidNotStart(t *testing.T) {
	t.Setenv(serverVariable, "crash")
	_, errs, exit := runOnInput(t, "", "call", "--tool", "echo", "--attempts", "1", "--", os.Args[0], "-p", "hunter2")
	if !strings.Contains(errs, "no database") || strings.Contains(errs, "hunter2") || strings.Contains(errs, "\x1b") || exit != exitRetry {
		t.Errorf("got %q, exit %d", errs, exit)
	}
	_, errs, exit = runOnInput(t, "", "call", "--tool", "echo", "--", "no-such-mcp-server")
	if !strings.Contains(errs, "not found") || exit != exitStop {
		t.Errorf("got %q, exit %d", errs, exit)
	}
}

func TestCallOverHTTP(t *testing.T) {
	const token = "plain-words-token"
	text := func(text string, isError bool) clienttest.Step {
		return clienttest.Reply(&mcp.CallToolResult{IsError: isError, Content: []mcp.Content{&mcp.TextContent{Text: text}}})
	}
	for name, test := range map[string]struct {
		step      clienttest.Step
		args      []string
		out, errs string
		exit      int
	}{
		"retried":       {clienttest.Fail("wait_busy"), nil, "job_1", "attempt 1: retry-same-call wait_busy; waiting ", exitOK},
		"still busy":    {clienttest.Status(429, 90*time.Second), []string{"--timeout", "1m"}, "", "gave up", exitRetry},
		"fix":           {text("No such city.", true), nil, "No such city.", "fix-and-retry", exitFix},
		"stop":          {clienttest.Fail("insufficient_scope"), []string{"--json"}, `"class":"stop","code":"insufficient_scope"`, "", exitStop},
		"in doubt":      {clienttest.LoseReply(), []string{"--attempts", "1"}, "idempotency_key: ", "may have run", exitUnknown},
		"rules":         {text(`{"ok":false,"error":"not_authed"}`, false), []string{"--rules", "unflagged"}, "", "stop not_authed", exitStop},
		"terminal safe": {text("a\x1b[2J\u009b\u202eb\r\nc", false), nil, `a\u001b[2J\u009b\u202eb` + "\nc", "", exitOK},
		"JSON is exact": {text("a\u009bb", false), []string{"--json"}, `"text":"a\u009bb"`, "", exitOK},
		"echoed token":  {text("bad "+token, true), nil, "bad [hidden]", "", exitFix},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TEST_TOKEN", token+"\n")
			server := clienttest.NewServer(nil)
			defer server.Close()
			server.AddTool(clienttest.Tool{Name: "pay", TakesKey: true})
			server.Script("pay", test.step)
			endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer "+token || r.Header.Get("X-Team") != token {
					t.Errorf("headers = %v", r.Header)
				}
				server.ServeHTTP(w, r)
			}))
			defer endpoint.Close()

			args := []string{"call", "--tool", "pay", "--url", endpoint.URL, "--bearer-env", "TEST_TOKEN", "--header-env", "X-Team=TEST_TOKEN"}
			out, errs, exit := runOnInput(t, "", append(args, test.args...)...)
			if !strings.Contains(out, test.out) || !strings.Contains(errs, test.errs) || exit != test.exit {
				t.Errorf("got %q, %q, exit %d", out, errs, exit)
			}
			if strings.Contains(errs, server.Keys("pay")[0]) || strings.Contains(out+errs, token) {
				t.Errorf("a secret is in %q, %q", out, errs)
			}
		})
	}
}

func TestCallHidesACredentialWhereverAFailureEchoesIt(t *testing.T) {
	const word = "walrus"
	failure := func(text string, structured any) clienttest.Step {
		return clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}, StructuredContent: structured})
	}
	for _, token := range []string{word + "_plum_harbour", word + `/"plum"+harbour&` + strings.Repeat(word, 12)} {
		t.Setenv("TEST_TOKEN", token)
		quoted, _ := json.Marshal(map[string]string{"got": token})
		for place, step := range map[string]clienttest.Step{
			"text":         failure("bad "+token, nil),
			"JSON text":    failure(string(quoted), nil),
			"link":         failure("see https://shop.test/?t="+url.QueryEscape(token), nil),
			"fields":       failure("no", map[string]any{"code": "bad", "field": token, "suggestion": token, token: 1}),
			"code":         failure("no", map[string]any{"code": token}),
			"leading code": failure(token+": refused", nil),
			"at the cut":   failure(strings.Repeat("x ", maxShownError/2-5)+token, nil),
			"past the cut": failure(strings.Repeat(token+" ", 300), nil),
		} {
			server := clienttest.NewServer(nil)
			server.AddTool(clienttest.Tool{Name: "pay"})
			server.Script("pay", step, step)
			endpoint := httptest.NewServer(server)
			for _, asJSON := range []string{"--json=false", "--json"} {
				out, errs, exit := runOnInput(t, "", "call", "--tool", "pay", "--url", endpoint.URL, "--bearer-env", "TEST_TOKEN", asJSON)
				if strings.Contains(out+errs, word) || exit == exitOK || asJSON == "--json" && !gjson.Get(out, "result.isError").Bool() {
					t.Errorf("%s, %s: got %.300q, %q, exit %d", place, asJSON, out, errs, exit)
				}
			}
			endpoint.Close()
			server.Close()
		}
	}

	t.Setenv(serverVariable, "crash with a long log")
	_, errs, _ := runOnInput(t, "", "call", "--tool", "pay", "--attempts", "1", "--", os.Args[0])
	if strings.Contains(errs, word) || !strings.Contains(errs, "was refused") {
		t.Errorf("in a child's log: got %.300q", errs)
	}
}

func TestRepeatWithThePrintedKeyIsTheSameCall(t *testing.T) {
	for argument, settings := range map[string]string{"client_token": "{key_argument: client_token}", "idempotencyKey": "{}"} {
		sent := make(chan string, 3)
		server := clienttest.NewServer(nil)
		defer server.Close()
		schema := json.RawMessage(fmt.Sprintf(`{"type":"object","properties":{%q:{}}}`, argument))
		server.MCP().AddTool(&mcp.Tool{Name: "pay", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			sent <- string(r.Params.Arguments)
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "crashed"}
		})
		endpoint := httptest.NewServer(server)
		defer endpoint.Close()
		path := saveFile(t, "mcp.yaml", fmt.Sprintf(`
mcpServers:
  gone: {command: no-such-mcp-server, mcpretry: {fallback: shop}}
  shop: {url: %q}
mcpretry: {hide_key: true, tools: {pay: %s}}`, endpoint.URL, settings))
		call := []string{"call", "--config", path, "--tool", "gone__pay", "--attempts", "1"}

		out, _, exit := runOnInput(t, "", call...)
		_, key, found := strings.Cut(strings.TrimSpace(out), "\n"+argument+": ")
		if !found || exit != exitUnknown {
			t.Fatalf("got %q, exit %d; want the key in %s", out, exit, argument)
		}
		out, _, _ = runOnInput(t, "", append(call, "--json", "--args", fmt.Sprintf(`{%q:%q}`, argument, key))...)
		if gjson.Get(out, "key_argument").Str != argument || gjson.Get(out, "idempotency_key").Str != key {
			t.Fatalf("the repeat printed %s", out)
		}
		if first, repeat := <-sent, <-sent; first != repeat {
			t.Errorf("the server got %s and then %s", first, repeat)
		}
	}
}

func TestCallRefusesBadUsage(t *testing.T) {
	const url = "--url http://127.0.0.1:1"
	for line, want := range map[string]string{
		url:                           "--tool is required",
		"--tool t":                    "either --url",
		"--tool t " + url + " -- cmd": "either --url",
		"--tool t --url ftp://x":      "http://",
		"--tool t --bearer-env X cmd": "need --url",
		"--tool t --attempts 0 cmd":   "at least 1",
		"--tool t --args [1] cmd":     "not an array",
		"--tool t --bearer-env UNSET_VARIABLE " + url:       "UNSET_VARIABLE is not set",
		"--tool t --bearer-env my-secret " + url:            "its name, not its value",
		"--tool t --header-env Authorization:secret " + url: "NAME=VAR",
		"--tool t --header-env Idempotency-Key=HOME " + url: "send a call again",
	} {
		_, errs, exit := runOnInput(t, "", strings.Fields("call "+line)...)
		if !strings.Contains(errs, want) || strings.Contains(errs, "secret") || exit != exitUsage && exit != exitBadInput {
			t.Errorf("%s: got %q, exit %d; want %q", line, errs, exit, want)
		}
	}
}

func TestVersion(t *testing.T) {
	if out, _, exit := runOnInput(t, "", "--version"); !strings.HasPrefix(out, "mcpretry ") || exit != exitOK {
		t.Errorf("got %q, exit %d", out, exit)
	}
}
