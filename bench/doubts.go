package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

// A doubtLoad is a healthy call, and the open doubts that its client holds.
type doubtLoad struct {
	name      string
	tool, run string // of the healthy call
	// usual is how many doubts are open on a bad day: a hundred in a service, and
	// three in one conversation.
	usual     int
	doubtTool string
	doubtRun  func(n int) string
}

// measureDoubts shows what ten times the usual number of open doubts costs a healthy call.
func measureDoubts(r *report) {
	const rounds, calls = 21, 300
	noRun := func(int) string { return "" }
	ownRun := func(int) string { return "own" }
	r.table("Open doubts", "healthy call; doubts", "usual number", "ns with none", "ns with the usual", "ten times / usual")
	for _, load := range []doubtLoad{
		{"a read; on a write", toolName, "", 100, writeName, noRun},
		{"a write; on another tool", writeName, "", 100, otherWriteName, noRun},
		{"a write; on its tool", writeName, "", 100, writeName, noRun},
		{"a write in a run; on its tool, in other runs", writeName, "own", 100, writeName, strconv.Itoa},
		{"a write in a run; on another tool, in its run", writeName, "own", 3, otherWriteName, ownRun},
		{"a write in a run; on its tool, in its run", writeName, "own", 3, writeName, ownRun},
	} {
		times := interleave(rounds, 1, calls, load.caller(r, 0), load.caller(r, load.usual), load.caller(r, 10*load.usual))
		ratio := medianRatio(times[2], times[1])
		r.rowf("%s | %d | %.0f | %.0f | %.2f", load.name, load.usual, median(times[0]), median(times[1]), ratio)
		r.atMost("doubts: "+load.name, ratio, 1.1)
	}
}

// caller leaves so many writes in doubt on a new client, and returns a healthy call on it.
func (load doubtLoad) caller(r *report, doubts int) func() {
	answer := unavailable()
	c := client.Wrap(stubSession(func(*mcp.CallToolParams) *mcp.CallToolResult { return answer }), nil)
	for n := range doubts {
		c.Do(inRun(load.doubtRun(n)), message(load.doubtTool, n))
	}
	if open, err := c.Doubts(context.Background()); len(open) != doubts {
		r.Fatalf("%s: %d doubts are open, want %d: %v", load.name, len(open), doubts, err)
	}

	answer = success()
	ctx, params := inRun(load.run), message(load.tool, doubts)
	return func() {
		if outcome := c.Do(ctx, params); outcome.Class != classify.Success {
			r.Errorf("%s: %v", load.name, outcome)
		}
	}
}

func inRun(run string) context.Context {
	if run == "" {
		return context.Background()
	}
	return client.WithRun(context.Background(), run)
}

// message returns a call of the tool that is different for each n.
func message(tool string, n int) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: tool, Arguments: map[string]any{
		"to":   fmt.Sprintf("user%d@example.com", n),
		"text": "Your order has left our warehouse, and should arrive this week.",
	}}
}
