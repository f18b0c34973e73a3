package main

import (
	"runtime"
	"sync"
)

// interleave times each function in turn, round after round, so that a busy
// spell on the machine falls on all of them. In a round, each of the workers
// calls the function n times. It returns nanoseconds of processor time per call,
// indexed by function and round.
func interleave(rounds, workers, n int, funcs ...func()) [][]float64 {
	times := make([][]float64, len(funcs))
	for round := range rounds {
		for turn := range funcs {
			i := (round + turn) % len(funcs) // nobody always goes first
			runtime.GC()                     // nor pays for another's garbage
			var wg sync.WaitGroup
			start := cpuTime()
			for range workers {
				wg.Go(func() {
					for range n {
						funcs[i]()
					}
				})
			}
			wg.Wait()
			times[i] = append(times[i], float64(cpuTime()-start)/float64(workers*n))
		}
	}
	return times
}

// medianRatio compares two functions' times round by round.
func medianRatio(times, base []float64) float64 {
	ratios := make([]float64, len(times))
	for i := range ratios {
		ratios[i] = times[i] / base[i]
	}
	return median(ratios)
}
