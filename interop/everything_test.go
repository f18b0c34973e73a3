package interop

import (
	"context"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

const research = "simulate-research-query"

// The reference server's research tool can only be called as a task of protocol 2025-11-25.
func TestEverythingServersTask(t *testing.T) {
	t.Parallel()
	command := filepath.Join(t.TempDir(), "mcpretry")
	if output, err := exec.Command("go", "build", "-C", "..", "-buildvcs=false", "-o", command, "./cmd/mcpretry").CombinedOutput(); err != nil {
		t.Fatalf("building the command: %v\n%s", err, output)
	}
	child := newProgram(t, []string{"node", "node_modules/@modelcontextprotocol/server-everything/dist/index.js", "stdio"})
	web := startDaemon(t, newProgram(t, []string{"node", "servers/everything.js"}))

	// Each case spends four seconds waiting, so all run at once whatever -parallel says.
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, test func(*testing.T)) { cases.Go(func() { t.Run(name, test) }) }

	for name, server := range map[string][]string{"stdio": append([]string{"--"}, child.argv...), "HTTP": {"--url", web.url}} {
		run("call --wait over "+name, func(t *testing.T) {
			argv := append([]string{command, "call", "--wait", "--tool", research, "--args", `{"topic":"tides"}`}, server...)
			report, err := newProgram(t, argv).command(t.Context()).Output()
			if err != nil || !strings.HasPrefix(string(report), "# Research Report: tides") {
				t.Errorf("got %q, %v", report, err)
			}
		})
	}

	for name, transport := range map[string]func(context.Context) mcp.Transport{
		"stdio": func(ctx context.Context) mcp.Transport { return client.StdioTransport(child.command(ctx)) },
		"HTTP": func(context.Context) mcp.Transport {
			return &mcp.StreamableClientTransport{Endpoint: web.url, HTTPClient: &http.Client{Transport: client.HTTPTransport(web.transport)}, DisableStandaloneSSE: true}
		},
	} {
		run("a question over "+name, func(t *testing.T) {
			c := connect(t, func(ctx context.Context) (*mcp.ClientSession, error) {
				return mcp.NewClient(testClient, &mcp.ClientOptions{ElicitationHandler: chooseSnake}).Connect(ctx, transport(ctx), nil)
			}, client.Options{})
			outcome := c.DoAndWait(t.Context(), &mcp.CallToolParams{Name: research, Arguments: arguments{"topic": "python", "ambiguous": true}}, nil)
			expect(t, outcome, ending{class: classify.Success, attempts: 1})
			expectModelReads(t, outcome, "# Research Report: python (snake)")
		})
	}

	run("another session has no such task", func(t *testing.T) {
		impatient, giveUp := context.WithCancel(t.Context())
		defer giveUp()
		dial := overHTTP(web.url, web.transport, "")
		cut := connect(t, dial, client.Options{}).DoAndWait(impatient, &mcp.CallToolParams{Name: research, Arguments: arguments{"topic": "tides"}},
			&client.WaitOptions{OnProgress: func(client.Progress) { giveUp() }})
		expect(t, cut, ending{class: classify.Stop, code: client.CodeJobRunning, unknown: true})
		expect(t, connect(t, dial, client.Options{}).Wait(t.Context(), cut.Job(), nil), ending{class: classify.Stop, code: client.CodeJobLost, unknown: true})
	})
}

func chooseSnake(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"interpretation": "snake"}}, nil
}
