package retry

import "time"

// origin is the instant from which stamps count. It never changes.
var origin = time.Now()

// A stamp is an instant that is cheap to take. Every call notes when it began,
// and time.Now reads two clocks where time.Since reads one.
type stamp time.Duration

func stampNow() stamp { return stamp(time.Since(origin)) }

// time counts back from the present, so that the result agrees with the wall
// clock even if that has been set since origin.
func (s stamp) time() time.Time {
	now := time.Now()
	return now.Add(time.Duration(s) - now.Sub(origin))
}
