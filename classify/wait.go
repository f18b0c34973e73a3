package classify

import (
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// since1970 stands in place of a unit for a number that is a time, in seconds or milliseconds.
const since1970 time.Duration = 0

// waitKeys holds the keys that state a wait, by the unit of a bare number.
var waitKeys = map[time.Duration][]string{
	time.Millisecond: strings.Fields(`retryafterms retryaftermillis retryaftermilliseconds retrydelayms retryinms waitms
		backoffms afterms`),
	time.Second: strings.Fields(`retryafter retryafters retryaftersec retryaftersecs retryafterseconds retrydelay
		retrydelayseconds retryin retryinseconds waitseconds waittimeseconds backoffseconds afterseconds`),
	time.Minute:    {"retryafterminutes"},
	time.Hour:      {"retryafterhours"},
	24 * time.Hour: {"retryafterdays"},
	since1970:      {"retryat", "retrynotbefore", "resetat", "resetsat"},
}

// readWait returns the longest wait that o states.
func readWait(o object) (wait time.Duration) {
	for unit, keys := range waitKeys {
		for _, key := range keys {
			if o[key] != nil {
				wait = max(wait, asWait(o[key], unit, time.Now()))
			}
		}
	}
	return wait
}

// asWait reads a number of units, a duration such as "1.5s", a protobuf Duration or a date.
func asWait(v any, unit time.Duration, now time.Time) time.Duration {
	const firstMillisecond = 1e11 // As seconds this is the year 5138; as milliseconds, 1973.
	n, isNumber := asNumber(v)
	text := strings.TrimSpace(clip(asString(v), maxCodeBytes))
	switch o := asObject(v); {
	case isNumber && unit != since1970:
		return scaleWait(n, unit)
	case isNumber && n < firstMillisecond:
		return scaleWait(n*1000-float64(now.UnixMilli()), time.Millisecond)
	case isNumber:
		return scaleWait(n-float64(now.UnixMilli()), time.Millisecond)
	case o != nil:
		seconds, _ := asNumber(o["seconds"])
		nanos, _ := asNumber(o["nanos"])
		return scaleWait(seconds+nanos/1e9, time.Second)
	}
	if d, ok := wording.ParseDuration(text); ok {
		return clampWait(d)
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		at, _ = http.ParseTime(text) // what is no date lies in the past
	}
	return clampWait(at.Sub(now))
}

func scaleWait(n float64, unit time.Duration) time.Duration {
	return time.Duration(math.Round(min(max(n*float64(unit), 0), float64(maxWait))))
}

func clampWait(d time.Duration) time.Duration { return min(max(d, 0), maxWait) }
