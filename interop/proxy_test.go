package interop

import (
	"bufio"
	"context"
	"encoding/json"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

// TestProxy drives the built command, as its users do.
func TestProxy(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", bin,
		"./cmd/mcpretry", "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	// The main module's own flags let this share its build cache.
	build.Dir, build.Env = "..", append(os.Environ(), "GOFLAGS="+regexp.MustCompile(`'-gcflags=[^']*'`).ReplaceAllString(os.Getenv("GOFLAGS"), ""))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	mcpretry, reference := filepath.Join(bin, "mcpretry"), filepath.Join(bin, "everything-server")

	for version, scored := range map[string]int{"2025-11-25": 30, "2026-07-28": 37} {
		t.Run("conformance "+version+" to http", func(t *testing.T) {
			address := unusedAddress(t)
			start(t, newProgram(t, []string{reference, "-http=" + address, "-stateless=" + strconv.FormatBool(version == "2026-07-28")}).command(t.Context()))
			eventually(t, "the server listens", func() bool {
				conn, err := net.Dial("tcp", address)
				return err == nil && conn.Close() == nil
			})
			checkConformance(t, listeningProxy(t, mcpretry, "--url", "http://"+address+"/mcp"), version, scored)
		})
		t.Run("conformance "+version+" to stdio", func(t *testing.T) {
			checkConformance(t, listeningProxy(t, mcpretry, "--", reference), version, scored)
		})
	}
	for name, host := range map[string][]string{"typescript": {"node", "hosts/typescript.js"}, "python": {python(), "hosts/python.py"}} {
		t.Run(name+" host on stdio", func(t *testing.T) {
			checkHost(t, host, func(url string) []string { return []string{mcpretry, "proxy", "--url", url} })
		})
		t.Run(name+" host on http", func(t *testing.T) {
			checkHost(t, host, func(url string) []string { return []string{listeningProxy(t, mcpretry, "--url", url)} })
		})
	}
	// Under nohup the proxy would inherit an ignored hang-up, and rightly go on ignoring it.
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	for _, signal := range []syscall.Signal{0, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
		t.Run("no child outlives "+strings.Replace(signal.String(), "signal 0", "the input", 1), func(t *testing.T) { checkNoChildIsLeft(t, mcpretry, signal) })
	}
}

func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// start runs cmd until its context ends.
func start(t *testing.T, cmd *exec.Cmd) {
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
}

func eventually(t *testing.T, what string, isSo func() bool) {
	t.Helper()
	for began := time.Now(); !isSo(); time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 30*time.Second {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// listeningProxy starts a proxy on a port of its choice, and returns its URL.
func listeningProxy(t *testing.T, mcpretry string, server ...string) (url string) {
	p := newProgram(t, append([]string{mcpretry, "proxy", "--listen", "0"}, server...))
	start(t, p.command(t.Context()))
	eventually(t, "the proxy listens", func() bool {
		log, _ := os.ReadFile(p.stderr.Name())
		url = string(regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`).Find(log))
		return url != ""
	})
	return url
}

// checkConformance runs the suite's server scenarios, which reach nothing but url.
func checkConformance(t *testing.T, url, version string, scored int) {
	node := ".python/bin/node"
	if _, err := os.Stat(node); err != nil {
		node = "node"
	}
	suite := newProgram(t, []string{node, "node_modules/.bin/conformance", "server", "--url", url, "--requirements", version, "--timeout", "30000"})
	output, err := suite.command(t.Context()).Output()
	_, summary, _ := strings.Cut(string(output), "=== SUMMARY ===")
	all, unscored, _ := strings.Cut(summary, "Not scored")
	passed := strings.Count(all, "✓") - strings.Count(unscored, "✓")
	if t.Logf("%d of %d", passed, scored); err != nil || passed != scored {
		t.Errorf("%v\n%s", err, summary)
	}
}

// checkHost has a real host call a server that fails, through the proxy that via names.
func checkHost(t *testing.T, host []string, via func(url string) []string) {
	server := clienttest.NewServer(&clienttest.Options{ProtocolVersion: "2025-11-25"})
	server.AddTool(clienttest.Tool{Name: "pay", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "send"})
	working := func(then clienttest.Step) clienttest.Step {
		return clienttest.Progress(20*time.Millisecond, 110*time.Millisecond, then)
	}
	server.Script("pay", working(clienttest.LoseReply()), working(clienttest.Step{}))
	server.Script("send", clienttest.LoseReply())
	mcp.AddTool(server.MCP(), &mcp.Tool{Name: "ask"}, func(ctx context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		form := json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`)
		answer, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Who?", RequestedSchema: form})
		if err != nil {
			return nil, nil, err
		}
		return nil, answer.Content, nil
	})
	endpoint := httptest.NewServer(server)
	t.Cleanup(endpoint.Close)
	t.Cleanup(server.Close)

	output, err := newProgram(t, slices.Concat(host, via(endpoint.URL))).command(t.Context()).Output()
	var seen struct {
		Pay, Send, Ask string
		Progress       []float64
		Schemas        json.RawMessage
	}
	if err != nil || json.Unmarshal(output, &seen) != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for claim, holds := range map[string]bool{
		"the key is hidden":                      !strings.Contains(string(seen.Schemas), "idempotency"),
		"the keyed call is recovered":            strings.Contains(seen.Pay, "replayed") && server.Executions("pay") == 1,
		"the unkeyed call is said to be unknown": strings.Contains(seen.Send, "may have run") && server.Executions("send") == 1,
		"the server's question is answered":      strings.Contains(seen.Ask, "Ada"),
		"progress rises":                         len(seen.Progress) > 1 && slices.Equal(seen.Progress, slices.Compact(slices.Sorted(slices.Values(seen.Progress)))),
	} {
		if !holds {
			t.Errorf("want that %s; the host saw %s", claim, output)
		}
	}
}

// checkNoChildIsLeft ends a proxy with a signal, or by the end of its input if that is 0. Its
// child ignores the end of its own input.
func checkNoChildIsLeft(t *testing.T, mcpretry string, signal syscall.Signal) {
	if _, err := os.Stat("/proc/self"); err != nil && signal == syscall.SIGKILL {
		t.Skip("only Linux tells a child of its parent's death")
	}
	const script = `read request; echo '{"jsonrpc":"2.0","id":1,"result":{"pid":'$$'}}'; exec sleep 60`
	cmd := newProgram(t, []string{mcpretry, "proxy", "--", "sh", "-c", script}).command(t.Context())
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	start(t, cmd)
	_, _ = in.Write([]byte(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{}}` + "\n"))
	var hello struct{ Result struct{ PID int } }
	if line, err := bufio.NewReader(out).ReadBytes('\n'); json.Unmarshal(line, &hello) != nil || hello.Result.PID == 0 {
		t.Fatalf("got %q, %v", line, err)
	}

	if signal == 0 {
		_ = in.Close()
	} else {
		_ = cmd.Process.Signal(signal)
	}
	if err := cmd.Wait(); err != nil && signal != syscall.SIGKILL {
		t.Errorf("the proxy ended with %v", err)
	}
	eventually(t, "the child is gone", func() bool {
		// An orphan stays listed until something reaps it.
		state, _ := os.ReadFile("/proc/" + strconv.Itoa(hello.Result.PID) + "/stat")
		return syscall.Kill(hello.Result.PID, 0) != nil || strings.Contains(string(state), ") Z ")
	})
}
