package main

import (
	"fmt"
	"time"
)

// variationRuns is how often each variation is played, since waits are random.
const variationRuns = 5

type variation struct {
	name   string
	change func(*herd)
}

func measureVariations(r *report) {
	worst := tabulate(r, "Herd variations", []variation{
		{"10 calls a second, burst 10", func(h *herd) { h.rate, h.burst = 10, 10 }},
		{"100 calls a second", func(h *herd) { h.rate = 100 }},
		{"200 calls a second, burst 200", func(h *herd) { h.rate, h.burst = 200, 200 }},
		{"burst 5", func(h *herd) { h.burst = 5 }},
		{"burst 200", func(h *herd) { h.burst = 200 }},
		{"latency 5 ms", func(h *herd) { h.latency = 5 * time.Millisecond }},
		{"latency 500 ms", func(h *herd) { h.latency = 500 * time.Millisecond }},
		{"no wait given", func(h *herd) { h.wait = 0 }},
		{"wait 5 s", func(h *herd) { h.wait = 5 * time.Second }},
		{"10 times the callers, rate and burst", func(h *herd) { h.callers, h.rate, h.burst = 10000, 500, 500 }},
		{"fixed windows of 1 s", func(h *herd) { h.windowed = true }},
	})
	r.atMost("variations: failed calls", float64(worst.failed), 0)
	r.atMost("variations: early retries", float64(worst.early), 0)
	r.atMost("variations: time / limit", worst.overLimit, 1.3)

	tabulate(r, "Hard herds", []variation{
		{"latency 3 s", func(h *herd) { h.latency = 3 * time.Second }},
		{"burst 1", func(h *herd) { h.burst = 1 }},
		{"20 independent clients, burst 5", func(h *herd) { h.clients, h.burst = 20, 5 }},
		{"200 callers, fixed windows of 1 s", func(h *herd) { h.callers, h.windowed = 200, true }},
		{"10% also refused at random", func(h *herd) { h.noise = 0.1 }},
	})
}

// tabulate prints a row for each variation, and returns mcpretry's worst figures.
func tabulate(r *report, title string, variations []variation) herdResult {
	r.table(fmt.Sprintf("%s, worst of %d runs", title, variationRuns),
		"change", "requests per call", "failed", "time / limit", "plain: requests per call", "plain: failed", "plain: time / limit")
	var worst herdResult
	for _, v := range variations {
		h := standardHerd()
		v.change(&h)
		ours, theirs := h.worstOfRuns(r, withMCPRetry(0)), h.worstOfRuns(r, withPlainLoop(5))
		r.rowf("%s | %.2f | %d | %.2f | %.2f | %d | %.2f",
			v.name, h.perCall(ours), ours.failed, ours.overLimit, h.perCall(theirs), theirs.failed, theirs.overLimit)
		worst = worse(worst, ours)
	}
	return worst
}

func (h herd) perCall(got herdResult) float64 { return float64(len(got.requests)) / float64(h.callers) }

func (h herd) worstOfRuns(r *report, s strategy) herdResult {
	var worst herdResult
	for range variationRuns {
		worst = worse(worst, h.run(r.T, s))
	}
	return worst
}

// worse returns the worse of each figure, which need not be from one run.
func worse(a, b herdResult) herdResult {
	if len(b.requests) > len(a.requests) {
		a.requests = b.requests
	}
	a.failed, a.early, a.overLimit = max(a.failed, b.failed), max(a.early, b.early), max(a.overLimit, b.overLimit)
	return a
}
