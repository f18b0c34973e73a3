package classify

import (
	"cmp"
	"regexp"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// A pattern gives a code, a rule or a wait to a message that has none.
type pattern struct {
	match  *regexp.Regexp
	unless *regexp.Regexp // may be nil
	code   string         // may refer to groups of match, as in "http_$1"
	rule   Rule           // if zero, the rule for code
	source string
}

// byPattern tries the user's patterns on the message. They decide only where no
// code did.
func (t *table) byPattern(named ruling, f *failure) ruling {
	specific := named.decided() && !named.general
	if len(t.patterns) == 0 || named.custom || specific {
		return named
	}
	r, p := t.matchPattern(cmp.Or(f.message, f.text))
	canOnlyStop := named.decided() || f.endpoint
	switch {
	case p == nil, canOnlyStop && r.Class != Stop:
		return named
	case p.rule.Class == 0 && t.numberOverrules(r, f):
		return named
	}
	r.code = cmp.Or(named.code, r.code)
	r.MayHaveRun = r.MayHaveRun || named.MayHaveRun
	return r
}

// numberOverrules reports whether a number is better evidence than a code that
// a pattern took from words.
func (t *table) numberOverrules(guess ruling, f *failure) bool {
	number := t.byNumber(f)
	switch {
	case number.custom:
		return true
	case number.refusal() && guess.Class == RetrySameCall:
		// "-32602: timeout exceeded" is about an argument.
		return true
	}
	return isAuthStatus(f.status) && guess.Class != Stop
}

// matchPattern returns the first pattern that matches message and leads to a
// rule, with its ruling. If there is none the pattern is nil.
func (t *table) matchPattern(message string) (ruling, *pattern) {
	text, _ := unwrap(message)
	text = clip(text, maxPatternBytes)
	for _, p := range t.patterns {
		groups := p.match.FindStringSubmatchIndex(text)
		if groups == nil || p.unless != nil && p.unless.MatchString(text) {
			continue
		}
		code := string(p.match.ExpandString(nil, p.code, text, groups))
		code = when(isCode(code), code)
		named, _ := t.find(code)
		rule := cmp.Or(p.rule, named.Rule)
		if rule.Class == 0 {
			continue
		}
		rule.Wait = max(rule.Wait, clampWait(wording.Wait(text, nil)))
		return ruling{entry: entry{Rule: rule, name: p.source}, basis: onPattern, code: code, reason: "pattern (" + p.source + ")"}, &p
	}
	return ruling{}, nil
}
