package main

import (
	"math/rand/v2"
	"time"

	"golang.org/x/time/rate"
)

// A limiter decides, at a time since the start, whether the server admits a
// call. If not, it gives the wait to ask for. It is not safe for concurrent use.
type limiter func(now time.Duration) (ok bool, wait time.Duration)

func atRandom(shareRefused float64) func() limiter {
	return func() limiter {
		return func(time.Duration) (bool, time.Duration) { return rand.Float64() >= shareRefused, time.Second }
	}
}

func tokenBucket(perSecond int) func() limiter {
	return func() limiter {
		tokens := rate.NewLimiter(rate.Limit(perSecond), perSecond)
		return func(time.Duration) (bool, time.Duration) { return tokens.Allow(), time.Second }
	}
}

func fixedWindows(calls int, length time.Duration) func() limiter {
	return func() limiter {
		used := map[time.Duration]int{}
		return func(now time.Duration) (bool, time.Duration) {
			used[now/length]++
			return used[now/length] <= calls, inWholeSeconds(length - now%length)
		}
	}
}

func slidingWindow(calls int, length time.Duration) func() limiter {
	return func() limiter {
		var admitted []time.Duration
		return func(now time.Duration) (bool, time.Duration) {
			if n := len(admitted); n >= calls && now < admitted[n-calls]+length {
				return false, inWholeSeconds(admitted[n-calls] + length - now)
			}
			admitted = append(admitted, now)
			return true, 0
		}
	}
}

// inWholeSeconds rounds a wait up, as a Retry-After header must.
func inWholeSeconds(d time.Duration) time.Duration {
	return (d + time.Second - 1).Truncate(time.Second)
}
