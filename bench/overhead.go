package main

import (
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

func measureOverhead(r *report) {
	const rounds, calls = 11, 10000
	const backoff, read, write = 0, 1, 2
	ours := withMCPRetry(0)
	var names []string
	var funcs []func()
	for _, row := range []struct {
		strategy
		what, tool, run string
	}{
		backoff: {strategy: withBackoff()},
		read:    {ours, ", a read", toolName, ""},
		write:   {ours, ", a write", writeName, ""},
		{ours, ", a read in a run", toolName, "run"},
		{ours, ", a write in a run", writeName, "run"},
		{strategy: withFailsafe(5)},
		{strategy: withRetryGo()},
	} {
		call, ctx, params := row.wrap(noOpSession()), inRun(row.run), message(row.tool, 0)
		names = append(names, row.name+row.what)
		funcs = append(funcs, func() {
			if !call(ctx, params) {
				r.Errorf("%s: a call failed", row.name)
			}
		})
	}
	serial := interleave(rounds, 1, calls, funcs...)
	parallel := interleave(rounds, runtime.GOMAXPROCS(0), calls/runtime.GOMAXPROCS(0), funcs...)

	r.table("A call that succeeds", "strategy", "ns", "/ backoff", "ns, parallel", "/ backoff", "allocations")
	for i, name := range names {
		r.rowf("%s | %.0f | %.2f | %.0f | %.2f | %.0f", name,
			median(serial[i]), medianRatio(serial[i], serial[backoff]),
			median(parallel[i]), medianRatio(parallel[i], parallel[backoff]),
			testing.AllocsPerRun(1000, funcs[i]))
	}
	r.atMost("success: a read / backoff.Retry", medianRatio(serial[read], serial[backoff]), 4)
	r.atMost("success: a write / backoff.Retry", medianRatio(serial[write], serial[backoff]), 4)
	r.atMost("success: allocations of a read", testing.AllocsPerRun(1000, funcs[read]), 3)
	r.atMost("success: allocations to classify 1 MB", allocationsToClassify(r, 1<<20), 0)
}

func allocationsToClassify(r *report, size int) float64 {
	text := `{"rows":"` + strings.Repeat("x", size) + `"}`
	response := classify.Response{Tool: toolName, Result: &mcp.CallToolResult{
		Content: []mcp.Content{&mcp.TextContent{Text: text}},
	}}
	var builtIn *classify.Rules
	return testing.AllocsPerRun(100, func() {
		if class := builtIn.Classify(response).Class; class != classify.Success {
			r.Errorf("classified a success as %v", class)
		}
	})
}
