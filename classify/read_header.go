package classify

import (
	"net/http"
	"strings"
	"time"
)

// limitHeaders is what the headers of an HTTP answer say about waiting.
type limitHeaders struct {
	retryAfter bool          // a well-formed Retry-After is present, in some spelling
	wait       time.Duration // what it asks for
	spent      bool          // no requests remain in the rate limit's window
	unspent    bool          // some do, so a 429 is for another limit
	reset      time.Duration // until the next window
}

// headerObject gives real headers the form of those that an error passes on.
func headerObject(header http.Header) object {
	o := object{}
	for name, values := range header {
		if len(values) > 0 && len(name) <= maxCodeBytes {
			o[fold(name)] = values[0]
		}
	}
	// This one is a list, which may be spread over several lines.
	o["ratelimit"] = strings.Join(firstItems(header.Values("RateLimit")), ",")
	return o
}

func readLimitHeaders(headers object) limitHeaders {
	// A date is on the server's clock, which may differ from ours.
	now, err := http.ParseTime(headers.text("date"))
	if err != nil {
		now = time.Now()
	}
	var h limitHeaders
	h.wait, h.retryAfter = readRetryAfter(headers, now)
	for _, prefix := range []string{"xratelimit", "ratelimit"} {
		if remaining, ok := asNumber(headers[prefix+"remaining"]); ok {
			h.spent = h.spent || remaining == 0
			h.unspent = h.unspent || remaining > 0
		}
		h.reset = max(h.reset, resetWait(headers[prefix+"reset"], now), resetWait(headers[prefix+"resetafter"], now))
	}
	if spent, reset := readRateLimit(headers.text("ratelimit")); spent {
		h.spent, h.reset = true, max(h.reset, reset)
	}
	return h
}

// evidence returns what the headers mean beside a status. Many APIs send the
// time of the next window with every answer, so it counts only once the limit is hit.
func (h limitHeaders) evidence(status int) evidence {
	e := evidence{wait: h.wait, limited: h.spent || h.retryAfter}
	limitHit := h.spent || status == http.StatusTooManyRequests && !h.unspent
	if limitHit && !h.retryAfter {
		e.wait = h.reset
	}
	return e
}

// readRetryAfter prefers milliseconds, which are sent beside the rounded seconds.
func readRetryAfter(headers object, now time.Time) (wait time.Duration, wellFormed bool) {
	for _, name := range []string{"retryafterms", "xmsretryafterms"} {
		if millis, ok := asNumber(headers[name]); ok && millis >= 0 {
			return scaleWait(millis, time.Millisecond), true
		}
	}
	if seconds, ok := asNumber(headers["retryafter"]); ok {
		return scaleWait(seconds, time.Second), seconds >= 0
	}
	at, err := http.ParseTime(strings.TrimSpace(headers.text("retryafter")))
	if err != nil {
		return 0, false
	}
	return clampWait(at.Sub(now)), true
}

// resetWait reads the start of the next window, which APIs give as a wait, a
// time since 1970 or a date.
func resetWait(v any, now time.Time) time.Duration {
	if n, ok := asNumber(v); ok && n > maxWait.Seconds() {
		return absoluteWait(v, now)
	}
	return relativeWait(v, time.Second, now)
}

// readRateLimit reads the IETF's RateLimit header, in the drafts' two forms:
// "limit=9, remaining=0, reset=5" and `"burst";r=0;t=5, "day";r=70;t=600`. It
// returns the longest wait among the limits that are spent.
func readRateLimit(value string) (spent bool, reset time.Duration) {
	value = clip(value, maxPatternBytes)
	limits := strings.Split(value, ",")
	if strings.Contains(value, "remaining=") {
		// The older form has one limit, with commas between its parameters.
		limits = []string{value}
	}
	for _, limit := range limits {
		if thisSpent, thisReset := readOneLimit(limit); thisSpent {
			spent, reset = true, max(reset, thisReset)
		}
	}
	return spent, reset
}

// readOneLimit reads the parameters of a limit, which may come in any order.
func readOneLimit(limit string) (spent bool, reset time.Duration) {
	for param := range strings.FieldsFuncSeq(limit, isParamSeparator) {
		key, text, _ := strings.Cut(param, "=")
		n, isNumber := asNumber(text)
		switch strings.TrimSpace(key) {
		case "r", "remaining":
			if isNumber && n == 0 {
				spent = true
			}
		case "t", "reset":
			reset = max(reset, scaleWait(n, time.Second))
		}
	}
	return spent, reset
}

func isParamSeparator(r rune) bool { return r == ',' || r == ';' }
