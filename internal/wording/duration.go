package wording

import (
	"cmp"
	"math"
	"regexp"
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

const number = `(\d+\.?\d*|\.\d+)\.?`

var (
	// durationPart matches a number and its unit, after what joins them to the part before.
	durationPart = regexp.MustCompile(`^(,?(?: and )?)[ \t]*` + number + `[ \t]*([a-zµμ]*)`)
	// isoPeriod leaves out an M before the T, which is a month.
	isoPeriod = regexp.MustCompile(`^p([^mt]*)(?:t(.*))?$`)
	// bareSeconds matches a number alone. A date or a time of day also starts with one.
	bareSeconds = regexp.MustCompile(`^` + number + ` *(?:$|[\r\n,;)\]}"'])`)
	// waitLeads match the words that come before a wait, the most exact first.
	waitLeads = []*regexp.Regexp{
		regexp.MustCompile(`(?i)retry[ _-]?after|retry[ _-]in|again (?:after|in)`),
		regexp.MustCompile(`(?i)resets?[ _](?:in|after)|available in`),
		regexp.MustCompile(`(?i)wait(?: for| of)?`),
	}
)

// ParseDuration reads a text that is nothing but a duration: Go's "1m30s",
// ISO 8601's "P1DT2H", or words such as "2 days". One that is too long for a
// Duration gives the longest.
func ParseDuration(text string) (time.Duration, bool) {
	text = isoPeriod.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "$1$2")
	d, rest, ok := cutDuration(strings.TrimPrefix(text, "+"))
	return d, ok && rest == ""
}

// cutDuration reads the numbers with units that a text in lower case starts with.
func cutDuration(text string) (d time.Duration, rest string, ok bool) {
	var nanos float64
	var lastUnit time.Duration
	for part := durationPart.FindStringSubmatch(text); part != nil; part = durationPart.FindStringSubmatch(text) {
		n, _ := strconv.ParseFloat(part[2], 64) // one that is too large is infinite
		unit := cmp.Or(units[part[3]], units[strings.TrimSuffix(part[3], "s")])
		// After a comma or "and", only a smaller unit goes on with the same duration.
		if isAnother := part[1] != "" && unit >= lastUnit; unit == 0 || isAnother {
			break
		}
		nanos += n * float64(unit)
		text, lastUnit = text[len(part[0]):], unit
	}
	if nanos >= math.MaxInt64 {
		return math.MaxInt64, text, true
	}
	return time.Duration(math.Round(nanos)), text, lastUnit != 0
}

// Wait returns the wait that text asks for, as in "try again in 20s", or 0.
func Wait(text string, echo Echo) time.Duration {
	const longestWait = 64 // in bytes
	text = ends(text)
	for _, lead := range waitLeads {
		for _, place := range lead.FindAllStringIndex(text, -1) {
			after := strings.TrimLeft(text[place[1]:], ` :="'`)
			after = bareSeconds.ReplaceAllString(after[:min(len(after), longestWait)], "${1}s;")
			if wait, _, _ := cutDuration(strings.ToLower(after)); wait > 0 && !echo.Covers(text, place[0], place[1]) {
				return wait
			}
		}
	}
	return 0
}
