package classify

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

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

// readLimitHeaders reads what the headers beside a status say about waiting, and reports whether
// they hold a well-formed Retry-After in some spelling.
func readLimitHeaders(headers object, status int) (e evidence, hasRetryAfter bool) {
	// A date is on the server's clock, which may differ from ours.
	now, err := http.ParseTime(headers.text("date"))
	if err != nil {
		now = time.Now()
	}
	if wait, wellFormed := readRetryAfter(headers, now); wellFormed {
		return evidence{wait: wait, limited: true}, true
	}
	spent, reset := readRateLimit(headers.text("ratelimit"))
	unspent := false
	for _, prefix := range []string{"xratelimit", "ratelimit"} {
		remaining, isStated := asNumber(headers[prefix+"remaining"])
		spent, unspent = spent || isStated && remaining == 0, unspent || remaining > 0
		reset = max(reset, resetWait(headers[prefix+"reset"], now), resetWait(headers[prefix+"resetafter"], now))
	}
	// Many APIs send the time of the next window with every answer, so it counts only once the
	// limit is hit. While requests remain, a 429 is for another limit.
	if spent || status == http.StatusTooManyRequests && !unspent {
		return evidence{wait: reset, limited: spent}, false
	}
	return evidence{}, false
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
	return clampWait(at.Sub(now)), err == nil
}

// resetWait reads the start of the next window, which APIs give as a wait, a
// time since 1970 or a date.
func resetWait(v any, now time.Time) time.Duration {
	if n, _ := asNumber(v); n > maxWait.Seconds() {
		return asWait(v, since1970, now)
	}
	return asWait(v, time.Second, now)
}

// The parameters of a limit, which may come in any order.
var (
	noneRemain = regexp.MustCompile(`(?:^|[,;])\s*(?:r|remaining)\s*=\s*0+\s*(?:$|[,;])`)
	resetsIn   = regexp.MustCompile(`(?:^|[,;])\s*(?:t|reset)\s*=([^,;]*)`)
)

// readRateLimit reads the IETF's RateLimit header, in the drafts' two forms:
// "limit=9, remaining=0, reset=5" and `"burst";r=0;t=5, "day";r=70;t=600`. It
// returns the longest wait among the limits that are spent.
func readRateLimit(value string) (spent bool, reset time.Duration) {
	value = clip(value, maxPatternBytes)
	if strings.Contains(value, "remaining=") {
		// The older form has one limit, with commas between its parameters.
		value = strings.ReplaceAll(value, ",", ";")
	}
	for limit := range strings.SplitSeq(value, ",") {
		spent = spent || noneRemain.MatchString(limit)
		if match := resetsIn.FindStringSubmatch(limit); match != nil && noneRemain.MatchString(limit) {
			reset = max(reset, asWait(match[1], time.Second, time.Now()))
		}
	}
	return spent, reset
}

// readChallenges reads WWW-Authenticate values (RFC 6750). Whatever its code,
// a challenge is about credentials, which a model cannot change.
func readChallenges[T any](values []T) evidence {
	var e evidence
	for _, value := range firstItems(values) {
		text := clip(asString(value), maxPatternBytes)
		if text == "" {
			continue
		}
		e.hint = Stop
		// A malformed challenge names no code, but it still stops the call.
		challenges, _ := oauthex.ParseWWWAuthenticate([]string{text})
		for _, challenge := range challenges {
			if code := challenge.Params["error"]; isCode(code) {
				e.code = cmp.Or(e.code, code)
			}
			e.message = cmp.Or(e.message, challenge.Params["error_description"])
		}
	}
	return e
}
