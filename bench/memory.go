package main

import (
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

// measureMemory follows the live heap over a million keyed calls to one client.
// One request in 100 is throttled and one meets a fault, and every tenth call
// belongs to an agent run of its own.
func measureMemory(r *report) {
	const calls, every = 1_000_000, 200_000
	var heap []float64 // KiB
	synctest.Test(r.T, func(t *testing.T) {
		requests := 0
		c := client.Wrap(stubSession(func(*mcp.CallToolParams) *mcp.CallToolResult {
			switch requests++; requests % 100 {
			case 0:
				return rateLimited(time.Second)
			case 50:
				return unavailable()
			default:
				return success()
			}
		}), &client.Options{AllTools: client.Tool{TakesKey: new(true)}})
		defer c.Close()

		for n := 1; n <= calls; n++ {
			ctx := t.Context()
			if n%10 == 0 {
				ctx = client.WithRun(ctx, strconv.Itoa(n))
			}
			outcome := c.Do(ctx, &mcp.CallToolParams{Name: toolName, Arguments: map[string]any{"n": n}})
			if outcome.Class != classify.Success {
				t.Fatalf("call %d: %v", n, outcome.Err())
			}
			if n%every == 0 {
				heap = append(heap, liveHeapKiB())
			}
		}
	})

	r.table("Memory", "calls", "live heap, KiB")
	for i, kib := range heap {
		r.rowf("%d | %.0f", (i+1)*every, kib)
	}
	// A leak of one byte in every ten calls would show.
	r.atMost("memory: KiB gained after the first 200,000 calls", max(0, heap[len(heap)-1]-heap[0]), 64)
}

func liveHeapKiB() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two cycles to empty
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc >> 10)
}
