package classify

import (
	"cmp"
	"strconv"
	"strings"
)

// A ruling is a rule as applied to one failure. The zero Class means undecided.
type ruling struct {
	entry
	code    string // to report
	reason  string // for Verdict.Explain
	numeric bool   // the rule is for a number
	guessed bool   // from a hint or from words, rather than from a code
}

// judge turns evidence into a verdict.
func (t *table) judge(f *failure) Verdict {
	r := t.decide(f)
	if r.code == "" && f.number != 0 && f.number != f.rpc {
		r.code = strconv.FormatInt(f.number, 10)
	}
	if r.code == "" && f.status != 0 {
		r.code = statusCode(f.status)
	}
	v := Verdict{
		Class:      r.Class,
		Code:       strings.Clone(r.code),
		RPCCode:    f.rpc,
		Status:     f.status,
		Wait:       f.wait,
		MayHaveRun: r.MayHaveRun || f.ran || isFaultStatus(f.status) && (f.endpoint || !r.custom),
		detail: &detail{place: f.place, rule: r.name, reason: r.reason, words: &words{
			message:    keep(cmp.Or(f.message, f.text)),
			field:      keep(f.field),
			suggestion: keep(f.suggestion),
			adcp:       f.adcp,
		}},
	}
	if v.Class == RetrySameCall {
		v.Wait = max(v.Wait, r.Wait)
		v.InFlight = r.InFlight && !v.MayHaveRun
		v.Throttle = r.Throttle
	}
	return v
}

// keep copies the start of text, so that a verdict does not pin a large response.
func keep(text string) string { return strings.Clone(clip(text, maxMessageBytes)) }

// decide applies the order of precedence.
func (t *table) decide(f *failure) ruling {
	var r ruling
	if f.adcp != nil {
		r = t.byAdCP(f)
	} else {
		r = t.byPattern(t.byName(f), f)
		if r.Class == 0 {
			r = t.byHintOrNumber(r.code, f)
		}
	}
	if f.endpoint {
		r = t.weighEndpoint(r, f)
	}
	if r.Class == 0 {
		r.Class, r.reason = f.fallback, "no rule applies, so the default for this kind of failure"
		r.MayHaveRun = f.protocol // a proxy relays a timeout as -32001, for one
	}
	r = t.heedCauses(r, f)
	if r.custom {
		return r
	}
	return heedServer(r, f)
}

// byAdCP follows AdCP's own order, in which a code that AdCP does not list
// means nothing without a recovery.
func (t *table) byAdCP(f *failure) ruling {
	r, known := t.ruleFor(f.code)
	r.code = f.code
	switch {
	case r.custom, r.source == sourceAdCP:
	case strings.HasPrefix(strings.ToUpper(f.code), "AUTH_"):
		r.Rule, r.name, r.reason = stop, "AUTH_*", "AdCP's AUTH_ codes need a person"
	case f.hint == 0:
		r.Class, r.reason = Stop, "AdCP's default for an unknown code"
	case !known || r.family:
		return hinted(f.code, f.hint)
	}
	return r
}

// byName looks up the code and the kinds beside it. The first specific rule
// wins, or else the first general one. The server's own code is reported even
// if only its kind has a rule.
func (t *table) byName(f *failure) ruling {
	names := f.kinds
	if f.code != "" {
		names = append([]string{f.code}, names...)
	}
	var best ruling
	for _, name := range names {
		if r, ok := t.ruleFor(name); ok && (best.Class == 0 || r.outranks(best)) {
			best = r
			best.code = name
		}
	}
	if f.code != "" && !t.knows(f.code) {
		best.code = f.code
	} else if best.Class == 0 && len(names) > 0 {
		best.code = names[0]
	}
	if !best.custom && (best.family || best.general) && best.Class == FixAndRetry && isAuthStatus(f.status) {
		return ruling{code: best.code} // invalid_request_error with a 401 is about the key
	}
	return best
}

// outranks reports whether r is to be preferred to a rule for an earlier name.
// Of two built-in rules, the later wins only if it is at least as cautious.
func (r ruling) outranks(earlier ruling) bool {
	switch {
	case earlier.custom:
		return earlier.general && !r.general && r.Class == Stop
	case r.general:
		return earlier.general && earlier.Class == RetrySameCall && r.Class == Stop && !r.MayHaveRun
	case r.custom:
		return earlier.general || r.Class >= earlier.Class
	case earlier.general:
		return r.Class >= earlier.Class && (!r.family || r.Class == Stop)
	}
	return earlier.Class == RetrySameCall && r.Class == Stop
}

// byPattern tries the opt-in patterns on the message. They decide only where
// no code did; a general code or an endpoint's answer they can only stop.
func (t *table) byPattern(named ruling, f *failure) ruling {
	if len(t.patterns) == 0 || named.custom || named.Class != 0 && !named.general {
		return named
	}
	r, ok := t.matchPattern(cmp.Or(f.message, f.text))
	if !ok || r.Class != Stop && (named.Class != 0 || f.endpoint) || r.guessed && t.numberOverrules(r, f) {
		return named
	}
	if named.code == "" {
		f.place = "the message"
	}
	r.code = cmp.Or(named.code, r.code)
	r.MayHaveRun = r.MayHaveRun || named.MayHaveRun
	return r
}

// numberOverrules reports whether a number is better evidence than a guess
// from words: "-32602: timeout exceeded" is about an argument.
func (t *table) numberOverrules(guess ruling, f *failure) bool {
	number := t.byNumber(f)
	refusal := number.Class > RetrySameCall && !number.MayHaveRun
	return number.custom || refusal && guess.Class == RetrySameCall || isAuthStatus(f.status) && guess.Class != Stop
}

// byHintOrNumber decides a failure whose code, if it has one, has no rule.
func (t *table) byHintOrNumber(code string, f *failure) ruling {
	r := t.byNumber(f)
	r.code = code
	switch {
	case r.custom, f.hint == 0, f.hint == r.Class:
		return r
	case code == "" && r.Class > f.hint && !r.MayHaveRun:
		return r // the number is the only code, and a hint cannot loosen its rule
	}
	guess := hinted(code, f.hint)
	guess.MayHaveRun = guess.MayHaveRun || r.MayHaveRun
	return guess
}

// byNumber prefers the user's rule for any number. After that an HTTP status
// says more than the JSON-RPC number that carries it.
func (t *table) byNumber(f *failure) ruling {
	numbers := []int64{f.number, int64(f.status), f.rpc}
	if f.endpoint {
		numbers[1] = 0 // weighed later
	}
	var best ruling
	for _, n := range numbers {
		if r, ok := t.ruleFor(numberCode(n)); n != 0 && ok && (best.Class == 0 || r.custom && !best.custom) {
			best = r
			best.numeric = true
		}
	}
	return best
}

func hinted(code string, hint Class) ruling {
	rule := Rule{Class: hint, MayHaveRun: hint == RetrySameCall}
	return ruling{entry: entry{Rule: rule, name: "server_hint"}, code: code, reason: "the server's hint", guessed: true}
}

// heedCauses lets a specific code further in stop what a broad one would allow.
func (t *table) heedCauses(r ruling, f *failure) ruling {
	if r.Class == Stop || !r.general && !r.numeric && (r.custom || r.Class != RetrySameCall) {
		return r
	}
	for _, cause := range firstItems(f.causes) {
		if !isCode(cause) {
			continue
		}
		if inner, _ := t.ruleFor(cause); inner.Class == Stop && !inner.general {
			inner.code = cause
			inner.MayHaveRun = inner.MayHaveRun || r.MayHaveRun || r.InFlight
			return inner
		}
	}
	return r
}

// heedServer applies the server's hints, which can only add caution.
func heedServer(r ruling, f *failure) ruling {
	class := max(r.Class, f.hint)
	if class == RetrySameCall && f.noResend || f.ran {
		class = Stop
	}
	if class != r.Class {
		// A call that is still running has an open outcome, resend or not.
		r.MayHaveRun = r.MayHaveRun || r.InFlight
		r.Class, r.reason = class, r.reason+", overruled by the server's hint"
	}
	return r
}
