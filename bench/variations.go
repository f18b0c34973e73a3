package main

import (
	"fmt"
	"time"
)

// variationRuns is how often each variation is played, since waits are random.
const variationRuns = 5

func measureVariations(r *report) {
	r.table(fmt.Sprintf("Herd variations, worst of %d runs", variationRuns),
		"change", "requests per call", "failed", "time / limit", "backoff/v4 requests per call", "backoff/v4 time / limit")
	var failed, early int
	var slowest float64
	for _, v := range []struct {
		name   string
		change func(*herd)
	}{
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
		{"20 independent clients", func(h *herd) { h.clients = 20 }},
	} {
		h := standardHerd()
		v.change(&h)
		ours, theirs := h.worstOfRuns(r, withMCPRetry(0)), h.worstOfRuns(r, withBackoff())
		perCall := func(got herdResult) float64 { return float64(len(got.requests)) / float64(h.callers) }
		r.rowf("%s | %.2f | %d | %.2f | %.2f | %.2f",
			v.name, perCall(ours), ours.failed, ours.overLimit, perCall(theirs), theirs.overLimit)
		failed, early, slowest = failed+ours.failed, early+ours.early, max(slowest, ours.overLimit)
	}
	r.atMost("variations: failed calls", float64(failed), 0)
	r.atMost("variations: early retries", float64(early), 0)
	r.atMost("variations: time / limit", slowest, 1.25)
}

// worstOfRuns returns the worst of each figure, which need not be from one run.
func (h herd) worstOfRuns(r *report, s strategy) herdResult {
	var worst herdResult
	for range variationRuns {
		got := h.run(r.T, s)
		if len(got.requests) > len(worst.requests) {
			worst.requests = got.requests
		}
		worst.failed = max(worst.failed, got.failed)
		worst.early = max(worst.early, got.early)
		worst.overLimit = max(worst.overLimit, got.overLimit)
	}
	return worst
}
