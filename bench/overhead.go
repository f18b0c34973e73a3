package main

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

func measureOverhead(r *report) {
	const rounds, calls = 31, 50000
	const ours, backoff = 0, 1
	strategies := []strategy{ours: withMCPRetry(0), backoff: withBackoff(), withFailsafe(5), withRetryGo(), withoutRetry()}

	params := &mcp.CallToolParams{Name: toolName, Arguments: map[string]any{"query": "x"}}
	var funcs []func()
	for _, s := range strategies {
		call := s.wrap(noOpSession())
		funcs = append(funcs, func() {
			if !call(context.Background(), params) {
				r.Errorf("%s: a call failed", s.name)
			}
		})
	}
	serial := interleave(rounds, 1, calls, funcs...)
	parallel := interleave(rounds, runtime.GOMAXPROCS(0), calls, funcs...)

	r.table("A call that succeeds", "strategy", "ns", "/ backoff", "ns, parallel", "/ backoff", "allocations")
	for i, s := range strategies {
		r.rowf("%s | %.0f | %.2f | %.0f | %.2f | %.0f", s.name,
			median(serial[i]), medianRatio(serial[i], serial[backoff]),
			median(parallel[i]), medianRatio(parallel[i], parallel[backoff]),
			testing.AllocsPerRun(1000, funcs[i]))
	}
	r.atMost("success: time / backoff.Retry", medianRatio(serial[ours], serial[backoff]), 1.5)
	r.atMost("success: time / backoff.Retry, parallel", medianRatio(parallel[ours], parallel[backoff]), 1.5)
	r.atMost("success: allocations", testing.AllocsPerRun(1000, funcs[ours]), 3)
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
