package main

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/internal/configfile"
)

// serveTasks has a tool that starts an AdCP task, whose status the function gives.
func serveTasks(t *testing.T, status func(json.RawMessage) map[string]any) (*clienttest.Server, string) {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "buy", Run: func(json.RawMessage) map[string]any {
		return map[string]any{"status": "submitted", "task_id": "task_0123456789", "message": "task_0123456789\x1b[2J\nis queued"}
	}})
	server.AddTool(clienttest.Tool{Name: "get_task_status", Run: status})
	endpoint := httptest.NewServer(server)
	t.Cleanup(endpoint.Close)
	t.Cleanup(server.Close)
	return server, endpoint.URL
}

func TestInterruptedWaitIsResumed(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	var done atomic.Bool
	server, url := serveTasks(t, func(json.RawMessage) map[string]any {
		if interrupt(); !done.Load() {
			return map[string]any{"status": "working"}
		}
		return map[string]any{"status": "completed", "result": "bought"}
	})
	var first, progress strings.Builder
	exit := run(ctx, []string{"call", "--wait", "--tool", "buy", "--url", url}, streams{out: &first, err: &progress})
	_, handle, found := strings.Cut(first.String(), "job_id: task_0123456789\njob: ")
	if !found || exit != exitUnknown {
		t.Fatalf("got %q, exit %d", &first, exit)
	}
	if text := progress.String(); !strings.Contains(text, "waiting: submitted: [job]") || strings.Contains(text, "\x1b") || strings.Contains(text, "0123456789") {
		t.Errorf("the progress is %q", text)
	}

	stranger, otherURL := serveTasks(t, nil)
	_, errs, exit := runOnInput(t, handle, "call", "--resume", "-", "--url", otherURL)
	if !strings.Contains(errs, "server_changed") || exit != exitUnknown || len(stranger.Requests("get_task_status")) > 0 {
		t.Errorf("on another server: %q, exit %d", errs, exit)
	}
	done.Store(true)
	out, errs, exit := runOnInput(t, handle, "call", "--resume", "-", "--url", url)
	if out != "bought\n" || errs != "waiting\n" || exit != exitOK || server.Executions("buy") != 1 {
		t.Errorf("got %q, %q, exit %d", out, errs, exit)
	}
}

func TestResumeFindsItsServerInAConfig(t *testing.T) {
	_, url := serveTasks(t, func(json.RawMessage) map[string]any { return map[string]any{"status": "completed", "result": "bought"} })
	path := saveFile(t, "mcp.yaml", "servers: {other: {url: '${UNSET_URL}'}, shop: {url: '"+url+"'}}")
	out, _, _ := runOnInput(t, "", "call", "--config", path, "--tool", "shop__buy", "--json")
	handle := gjson.Get(out, "job").Str
	if out, errs, exit := runOnInput(t, "", "call", "--config", path, "--resume", handle); out != "bought\n" || exit != exitOK {
		t.Errorf("got %q, %q, exit %d", out, errs, exit)
	}
	path = saveFile(t, "mcp.yaml", "servers: {a: {command: x}, b: {command: x}}")
	if _, errs, exit := runOnInput(t, "", "call", "--config", path, "--resume", handle); !strings.Contains(errs, "started the job") || exit != exitBadInput {
		t.Errorf("with other servers: got %q, exit %d", errs, exit)
	}
}

func TestCallTellsOfAJob(t *testing.T) {
	_, url := serveTasks(t, func(json.RawMessage) map[string]any {
		return map[string]any{"status": "failed", "error": map[string]any{"code": "BUDGET_TOO_LOW", "message": "Raise it."}}
	})
	for _, test := range []struct {
		args, out, errs string
		exit            int
	}{
		{"--tool buy --wait", "Raise it.", "fix-and-retry BUDGET_TOO_LOW", exitFix},
		{"--tool buy --json", `"job":"job1.`, "--wait would follow", exitOK},
		{"--tool buy --job other", "", "adcp or sume", exitUsage},
		{"--tool buy --resume x", "", "neither --tool", exitUsage},
		{"--resume task_7", "", "not a handle", exitBadInput},
	} {
		out, errs, exit := runOnInput(t, "", append([]string{"call", "--url", url}, strings.Fields(test.args)...)...)
		if !strings.Contains(out, test.out) || !strings.Contains(errs, test.errs) || exit != test.exit {
			t.Errorf("%s: got %q, %q, exit %d", test.args, out, errs, exit)
		}
	}
}

func TestProgressIsRedrawnOnATerminal(t *testing.T) {
	var screen strings.Builder
	line := newProgressLine(&screen, &server{config: new(configfile.Server)})
	line.onTerminal = true
	line.show(client.Progress{State: "working", Percent: 40, Message: "a\x1b]0;title\a\nb" + strings.Repeat("é", 200)})
	line.end()
	drawn := strings.Split(screen.String(), eraseLine)
	if len(drawn) != 3 || !strings.Contains(drawn[1], "40%: working") || strings.ContainsAny(drawn[1], "\x1b\a\n") || len([]rune(drawn[1])) != progressWidth {
		t.Errorf("the screen got %q", &screen)
	}
}
