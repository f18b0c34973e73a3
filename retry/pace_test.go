package retry

import (
	"testing"
	"time"
)

// Virtual timers are punctual, so lateness is tested on the pace alone.
func TestLateTimersDoNotCapTheRate(t *testing.T) {
	start := time.Now()
	p := pace{rate: 5000, left: start}
	now := start
	for range 5000 {
		due := p.left.Add(p.gap(now))
		if due.After(now) {
			now = due.Add(ms)
		}
		p.leave(now, due)
	}
	wantBetween(t, "5000 calls", now.Sub(start), time.Second, 1010*ms)
}

func TestRunOfRefusalsIsOneCut(t *testing.T) {
	now := time.Now()
	p := pace{rate: 90, left: now}
	for range 10 {
		now = now.Add(10 * ms)
		p.refused(now, refusal{attempt: attempt{sent: now.Add(-ms), queued: true}})
	}
	wantBetween(t, "gap", p.gap(now), time.Second/61, time.Second/59)
}

func TestRateOutlivesEndlessRefusals(t *testing.T) {
	now := time.Now()
	p := pace{rate: startRate, left: now}
	for range 1000 {
		now = now.Add(time.Second)
		p.refused(now, refusal{attempt: attempt{sent: now, queued: true}})
	}
	wantBetween(t, "gap", p.gap(now), time.Second, patience)
}
