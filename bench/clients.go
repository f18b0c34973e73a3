package main

import (
	"fmt"
	"slices"
)

// measureClients splits the herd over clients that share nothing. Chance decides
// which of them is refused, so this takes many runs and counts the misses.
func measureClients(r *report) {
	const runs, ceiling = 300, 1.3
	h := standardHerd()
	h.clients = 20

	var perCall, overLimit []float64
	var failed []int
	var slow, failing int
	for range runs {
		got := h.run(r.T, withMCPRetry(0))
		perCall, overLimit, failed = append(perCall, h.perCall(got)), append(overLimit, got.overLimit), append(failed, got.failed)
		if got.overLimit > ceiling {
			slow++
		}
		if got.failed > 0 {
			failing++
		}
	}

	r.table(fmt.Sprintf("%d independent clients, %d runs", h.clients, runs), "figure", "median", "worst", "runs that miss")
	r.rowf("requests per call | %.2f | %.2f | no target", median(perCall), slices.Max(perCall))
	r.rowf("failed calls | %d | %d | %d", median(failed), slices.Max(failed), failing)
	r.rowf("time / limit | %.2f | %.2f | %d", median(overLimit), slices.Max(overLimit), slow)
	r.atMost("independent clients: failed calls, median run", float64(median(failed)), 0)
	r.atMost("independent clients: time / limit, median run", median(overLimit), ceiling)
}
