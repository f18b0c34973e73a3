package classify

import (
	"regexp"
	"strconv"
	"time"
)

// A pattern gives a code, a rule or a wait to a message that has none.
type pattern struct {
	match  *regexp.Regexp
	unless *regexp.Regexp // may be nil
	code   string         // may refer to groups of match, as in "http_$1"
	rule   Rule           // if zero, the rule for code
	source string
}

// matchPattern returns the ruling of the first pattern that matches message
// and leads to a rule.
func (t *table) matchPattern(message string) (ruling, bool) {
	text, _ := unwrap(message)
	text = clip(text, maxPatternBytes)
	for _, p := range t.patterns {
		groups := p.match.FindStringSubmatchIndex(text)
		if groups == nil || p.unless != nil && p.unless.MatchString(text) {
			continue
		}
		code := string(p.match.ExpandString(nil, p.code, text, groups))
		if !isCode(code) {
			code = ""
		}
		rule := p.rule
		if rule.Class == 0 {
			e, ok := t.find(code)
			if !ok {
				continue
			}
			rule = e.Rule
		}
		rule.Wait = max(rule.Wait, statedWait(text))
		return ruling{entry: entry{Rule: rule, name: p.source}, code: code, reason: "pattern (" + p.source + ")", guessed: p.rule.Class == 0}, true
	}
	return ruling{}, false
}

var waitPhrase = regexp.MustCompile(`(?i)\b(?:(?:retry|try again|resets?)[ _-](?:after|in)|wait(?: for)?):? ` +
	`(?:((?:[\d.]+(?:ms|[hms]))+)\b|(\d+(?:\.\d+)?) ?(milli|ms|sec|s\b|min|hour|$))`)

// statedWait reads a wait in words. Only a message that a pattern has matched
// is read so, as the user has then opted in to prose.
func statedWait(text string) time.Duration {
	match := waitPhrase.FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	if d, err := time.ParseDuration(match[1]); err == nil {
		return clampWait(d)
	}
	n, _ := strconv.ParseFloat(match[2], 64) // 0 if absent
	switch fold(match[3]) {
	case "milli", "ms":
		return scaleWait(n, time.Millisecond)
	case "min":
		return scaleWait(n, time.Minute)
	case "hour":
		return scaleWait(n, time.Hour)
	}
	return scaleWait(n, time.Second)
}
