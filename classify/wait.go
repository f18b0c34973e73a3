package classify

import (
	"net/http"
	"regexp"
	"strings"
	"time"
)

// readWait returns the longest wait that o states, in any of the usual forms.
func readWait(o object) time.Duration {
	var wait time.Duration
	for key, value := range o {
		switch key {
		case "retryafter", "retryafters", "retryaftersec", "retryaftersecs", "retryafterseconds",
			"retrydelay", "retrydelayseconds", "retryin", "retryinseconds", "waitseconds", "waittimeseconds",
			"backoffseconds", "afterseconds":
			wait = max(wait, relativeWait(value, time.Second))
		case "retryafterms", "retryaftermillis", "retryaftermilliseconds", "retrydelayms", "retryinms",
			"waitms", "backoffms", "afterms":
			wait = max(wait, relativeWait(value, time.Millisecond))
		case "retryat", "retrynotbefore", "resetat", "resetsat":
			wait = max(wait, absoluteWait(value))
		}
	}
	return wait
}

// relativeWait reads a number of units, a duration such as "1.5s", a protobuf
// Duration or a date.
func relativeWait(v any, unit time.Duration) time.Duration {
	if n, ok := asNumber(v); ok {
		return scaleWait(n, unit)
	}
	if o := asObject(v); o != nil {
		seconds, _ := asNumber(o["seconds"])
		nanos, _ := asNumber(o["nanos"])
		return scaleWait(seconds+nanos/1e9, time.Second)
	}
	text := strings.TrimSpace(clip(asString(v), maxCodeBytes))
	if d, err := time.ParseDuration(asGoDuration(text)); err == nil {
		return clampWait(d)
	}
	return waitUntil(text, time.Now())
}

var spelledUnit = regexp.MustCompile(`(m)illi(s)[a-z]*|(s)ec[a-z]*|(m)in[a-z]*|(h)(?:ou)?rs?`)

// asGoDuration rewrites "30 seconds" and ISO 8601's "PT30S" as "30s".
func asGoDuration(text string) string {
	text = strings.TrimPrefix(strings.ToLower(text), "pt")
	return strings.ReplaceAll(spelledUnit.ReplaceAllString(text, "$1$2$3$4$5"), " ", "")
}

// absoluteWait reads a date, or seconds or milliseconds since 1970.
func absoluteWait(v any) time.Duration {
	epoch, ok := asNumber(v)
	if !ok {
		return waitUntil(clip(asString(v), maxCodeBytes), time.Now())
	}
	// As seconds this is the year 5138; as milliseconds, 1973.
	if epoch < 1e11 {
		epoch *= 1000
	}
	return scaleWait(epoch-float64(time.Now().UnixMilli()), time.Millisecond)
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

// retryAfter reads the Retry-After header, and reports whether it is well formed.
func retryAfter(header http.Header) (time.Duration, bool) {
	value := strings.TrimSpace(header.Get("Retry-After"))
	if seconds, ok := asNumber(value); ok {
		return scaleWait(seconds, time.Second), seconds >= 0
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	// The date is on the server's clock, which may differ from ours.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return clampWait(at.Sub(now)), true
}

func scaleWait(n float64, unit time.Duration) time.Duration {
	const half = 0.5 // rounds to the nearest nanosecond
	if nanos := n * float64(unit); nanos > 0 {
		return time.Duration(min(nanos+half, float64(maxWait)))
	}
	return 0
}

func clampWait(d time.Duration) time.Duration { return min(max(d, 0), maxWait) }
