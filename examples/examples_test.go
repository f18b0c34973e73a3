// Package examples_test runs each example as a user would.
package examples_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpretry/mcpretry/client/clienttest"
)

func goRun(t *testing.T, env []string, example string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", append([]string{"run", "./" + example}, args...)...)
	// A developer's own endpoints must not be charged by a test.
	command.Env = append(append(os.Environ(), "SUME_MCP_URL=", "ADCP_URL="), env...)
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out)
}

func TestExamples(t *testing.T) {
	for example, wants := range map[string][]string{
		"quickstart": {
			"emails sent: 2", "the call may have run", "call_in_doubt", "emails sent: 1",
			"attempt 1: retry-same-call wait_busy", "attempt 2: retry-same-call connection_lost", "3 requests, 1 key, charged 1 time",
			"fix-and-retry tool_not_found", "job_status: success", "stop insufficient_scope",
		},
		"agentloop": {
			"is a script", "nearest are: send_invoice", "This call may have run (doubt_", "call_in_doubt",
			`"finding":"ran"}`, "Recorded: the call ran", "[redacted]", "repeated_call", "invoices sent: 1; calls still in doubt: 0",
		},
		"durable":     {"killed the worker while it waited", "collected map[file:film.mp4] from render_1", "1 request to render, charged 1 time"},
		"once":        {"its reply is lost", "success after 2 attempts, replayed: true; orders placed: 1"},
		"sume":        {"own host was not tried", `success after 2 attempts, job "job_1"`},
		"adcp":        {"fix-and-retry BUDGET_TOO_LOW", `success after 2 attempts, task "task_1"`},
		"manyservers": {"tools: shop__charge shop__get_order mail__send mcpretry_resolve\n", "nearest are: shop__get_order", "charged 1 time in 2 requests; mailed 1 time"},
	} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			out := goRun(t, nil, example)
			rest := out
			for _, want := range wants {
				var found bool
				if _, rest, found = strings.Cut(rest, want); !found {
					t.Fatalf("%q is missing, or out of order, in:\n%s", want, out)
				}
			}
		})
	}
}

func TestEndpointAndCredentialComeFromTheEnvironment(t *testing.T) {
	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "create_media_buy"})
	server.AddTool(clienttest.Tool{Name: "get_adcp_capabilities"})
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer t0ken" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		server.ServeHTTP(w, r)
	}))
	defer endpoint.Close()

	if out := goRun(t, []string{"SUME_MCP_URL=" + endpoint.URL, "SUME_API_KEY=t0ken"}, "sume"); out != "\"create_media_buy\"\n\"get_adcp_capabilities\"\n" {
		t.Errorf("sume printed %q", out)
	}
	request := filepath.Join(t.TempDir(), "request.json")
	if err := os.WriteFile(request, json.RawMessage(`{"brand":"b"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	goRun(t, []string{"ADCP_URL=" + endpoint.URL, "ADCP_TOKEN=t0ken"}, "adcp", request)
	if sent := server.Requests("create_media_buy"); len(sent) != 1 || !bytes.HasPrefix(sent[0], []byte(`{"brand":"b","idempotency_key":`)) {
		t.Errorf("the seller got %s", sent)
	}
}
