package wording

import (
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var units = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "milli": time.Millisecond, "millisecond": time.Millisecond,
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day, "week": 7 * day,
}

// ParseDuration reads a text that is nothing but a duration: Go's "1m30s",
// ISO 8601's "P1DT2H", or words such as "2 days". One that is too long for a
// Duration gives the longest.
func ParseDuration(text string) (time.Duration, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	if period, isISO := strings.CutPrefix(text, "p"); isISO {
		date, clock, _ := strings.Cut(period, "t")
		if strings.Contains(date, "m") {
			return 0, false // Before the T, an M is a month.
		}
		text = date + clock
	}
	d, rest, ok := cutDuration(strings.TrimPrefix(text, "+"))
	return d, ok && rest == ""
}

// cutDuration reads the numbers with units that a text in lower case starts with.
func cutDuration(text string) (d time.Duration, rest string, ok bool) {
	var nanos float64
	var lastUnit time.Duration
	for {
		part, joined := cutJoiner(text)
		n, afterNumber, isNumber := cutNumber(part)
		unit, afterUnit := cutUnit(afterNumber)
		// After a comma or "and", only a smaller unit goes on with the same duration.
		isAnother := joined && unit >= lastUnit
		if !isNumber || unit == 0 || isAnother {
			return saturate(nanos), text, ok
		}
		nanos += n * float64(unit)
		text, lastUnit, ok = afterUnit, unit, true
	}
}

// cutJoiner drops what a sentence puts between the parts of a duration.
func cutJoiner(text string) (rest string, joined bool) {
	rest = strings.TrimPrefix(strings.TrimPrefix(text, ","), " and ")
	return rest, len(rest) < len(text)
}

func cutNumber(text string) (n float64, rest string, ok bool) {
	text = strings.TrimLeft(text, " \t")
	rest = strings.TrimLeft(text, "0123456789.")
	n, err := strconv.ParseFloat(strings.TrimSuffix(text[:len(text)-len(rest)], "."), 64)
	return n, rest, err == nil
}

func cutUnit(text string) (unit time.Duration, rest string) {
	text = strings.TrimLeft(text, " \t")
	rest = strings.TrimLeft(text, "abcdefghijklmnopqrstuvwxyzµμ")
	name := text[:len(text)-len(rest)]
	if unit, ok := units[name]; ok {
		return unit, rest
	}
	return units[strings.TrimSuffix(name, "s")], rest
}

func saturate(nanos float64) time.Duration {
	if nanos >= math.MaxInt64 {
		return math.MaxInt64
	}
	return time.Duration(math.Round(nanos))
}

// waitLeads are the words that come before a wait.
var waitLeads = []string{
	"retry after", "retry-after", "retry_after", "retryafter", "retry in", "retry-in", "retry_in", "again after", "again in",
	"reset in", "resets in", "reset after", "resets after", "reset_in", "resets_in", "reset_after", "available in",
	"wait for", "wait of", "wait",
}

// Wait returns the first wait that text asks for, as in "try again in 20s", or 0.
func Wait(text string, echo *Echo) time.Duration {
	text = ends(text)
	// Only ASCII is lowered, so that offsets hold for both texts.
	lowered := []byte(text)
	for i, c := range lowered {
		if 'A' <= c && c <= 'Z' {
			lowered[i] += 'a' - 'A'
		}
	}
	lower := string(lowered)
	for _, lead := range waitLeads {
		for at := 0; ; {
			found := strings.Index(lower[at:], lead)
			if found < 0 {
				break
			}
			at += found + len(lead)
			if wait := leadingWait(lower[at:]); wait > 0 && !echo.Covers(text, at-len(lead), at) {
				return wait
			}
		}
	}
	return 0
}

// leadingWait reads a duration, or a number of seconds with no word after it.
func leadingWait(text string) time.Duration {
	text = strings.TrimLeft(text, ` :="'`)
	if d, _, ok := cutDuration(text); ok {
		return d
	}
	seconds, rest, ok := cutNumber(text)
	rest = strings.TrimLeft(rest, " ")
	// A date or a time of day also starts with a number.
	alone := rest == "" || strings.IndexByte("\r\n,;)]}\"'", rest[0]) >= 0
	if ok && alone {
		return saturate(seconds * float64(time.Second))
	}
	return 0
}
