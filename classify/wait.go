package classify

import (
	"net/http"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// readWait returns the longest wait that o states, in any of the usual forms.
func readWait(o object) time.Duration {
	var wait time.Duration
	now := time.Now()
	for key, value := range o {
		switch key {
		case "retryafter", "retryafters", "retryaftersec", "retryaftersecs", "retryafterseconds",
			"retrydelay", "retrydelayseconds", "retryin", "retryinseconds", "waitseconds", "waittimeseconds",
			"backoffseconds", "afterseconds":
			wait = max(wait, relativeWait(value, time.Second, now))
		case "retryafterms", "retryaftermillis", "retryaftermilliseconds", "retrydelayms", "retryinms",
			"waitms", "backoffms", "afterms":
			wait = max(wait, relativeWait(value, time.Millisecond, now))
		case "retryafterminutes":
			wait = max(wait, relativeWait(value, time.Minute, now))
		case "retryafterhours":
			wait = max(wait, relativeWait(value, time.Hour, now))
		case "retryafterdays":
			wait = max(wait, relativeWait(value, 24*time.Hour, now))
		case "retryat", "retrynotbefore", "resetat", "resetsat":
			wait = max(wait, absoluteWait(value, now))
		}
	}
	return wait
}

// relativeWait reads a number of units, a duration such as "1.5s", a protobuf
// Duration or a date.
func relativeWait(v any, unit time.Duration, now time.Time) time.Duration {
	if n, ok := asNumber(v); ok {
		return scaleWait(n, unit)
	}
	if o := asObject(v); o != nil {
		seconds, _ := asNumber(o["seconds"])
		nanos, _ := asNumber(o["nanos"])
		return scaleWait(seconds+nanos/1e9, time.Second)
	}
	text := strings.TrimSpace(clip(asString(v), maxCodeBytes))
	if d, ok := wording.ParseDuration(text); ok {
		return clampWait(d)
	}
	return waitUntil(text, now)
}

// absoluteWait reads a date, or seconds or milliseconds since 1970.
func absoluteWait(v any, now time.Time) time.Duration {
	epoch, ok := asNumber(v)
	if !ok {
		return waitUntil(clip(asString(v), maxCodeBytes), now)
	}
	// As seconds this is the year 5138; as milliseconds, 1973.
	if epoch < 1e11 {
		epoch *= 1000
	}
	return scaleWait(epoch-float64(now.UnixMilli()), time.Millisecond)
}

func waitUntil(date string, now time.Time) time.Duration {
	at, err := time.Parse(time.RFC3339, date)
	if err != nil {
		at, err = http.ParseTime(date)
	}
	if err != nil {
		return 0
	}
	return clampWait(at.Sub(now))
}

func scaleWait(n float64, unit time.Duration) time.Duration {
	const half = 0.5 // rounds to the nearest nanosecond
	if nanos := n * float64(unit); nanos > 0 {
		return time.Duration(min(nanos+half, float64(maxWait)))
	}
	return 0
}

func clampWait(d time.Duration) time.Duration { return min(max(d, 0), maxWait) }
