package retry

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A noisyServer refuses a share of requests at random, whatever the load.
type noisyServer struct {
	percent       int
	latency, wait time.Duration
}

// finish returns how long 64 workers take over 300 calls each.
func (s noisyServer) finish(t *testing.T, p *Pacer) time.Duration {
	start := time.Now()
	var wg sync.WaitGroup
	for seed := range uint64(64) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 300 {
				l := Loop{Policy: Policy{InitialWait: s.wait}, Pacer: p}
				for l.Next(t.Context()) {
					l.Record(t.Context(), s.answer(random))
				}
			}
		})
	}
	wg.Wait()
	return time.Since(start)
}

func (s noisyServer) answer(random *rand.Rand) Answer {
	time.Sleep(s.latency/2 + time.Duration(random.Int64N(int64(s.latency))))
	if random.IntN(100) < s.percent {
		return Answer{Overloaded, s.wait}
	}
	return succeeded
}

// A pacer that kept cutting for such refusals would take tens of times as long.
func TestRandomThrottlesDoNotCollapseThroughput(t *testing.T) {
	for _, tt := range []struct {
		server   noisyServer
		slowdown time.Duration
	}{
		{noisyServer{3, ms, ms}, 2},
		{noisyServer{3, 20 * ms, ms}, 2},
		{noisyServer{3, 50 * ms, time.Second}, 3},
		{noisyServer{10, 50 * ms, time.Second}, 6},
	} {
		s := tt.server
		t.Run(fmt.Sprintf("%d%%, latency %v, wait %v", s.percent, s.latency, s.wait), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				wantBetween(t, "time with a pacer", s.finish(t, new(Pacer)), 0, tt.slowdown*s.finish(t, nil))
			})
		})
	}
}
