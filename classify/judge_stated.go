package classify

import (
	"net/http"
	"slices"
	"strings"
)

// byAdCP follows AdCP's own order, in which a code that AdCP does not list
// means nothing without a recovery.
func (t *table) byAdCP(f *failure) ruling {
	r, known := t.ruleFor(f.code)
	r.code = f.code
	switch {
	case r.custom, r.source == sourceAdCP:
		return r
	case strings.HasPrefix(strings.ToUpper(f.code), "AUTH_"):
		r.Rule, r.name, r.reason = stop, "AUTH_*", "AdCP's AUTH_ codes need a person"
	case f.hint == 0:
		r.Class, r.name, r.reason = Stop, "", "AdCP's default for an unknown code"
	case !known || r.family:
		return hinted(f.code, f.hint)
	}
	return r
}

// byName looks up the code and the kinds beside it. The first specific rule
// wins, or else the first general one.
func (t *table) byName(f *failure) ruling {
	names := f.names()
	var best ruling
	for _, name := range names {
		if r, ok := t.ruleFor(name); ok && (!best.decided() || r.outranks(best)) {
			best = r
			best.code = name
		}
	}
	best = best.withProof(f)
	switch {
	case f.unvetted:
		// It may be a person's name as well as a code.
	case f.code != "" && !t.knows(f.code):
		// The server's own code is reported even if only its kind has a rule.
		best.code = f.code
	case !best.decided() && len(names) > 0:
		best.code = names[0]
	}

	broadFix := best.Class == FixAndRetry && best.broad() && !best.custom
	if broadFix && isAuthStatus(f.status) {
		// An invalid_request_error with a 401 is about the key, so the status decides.
		return ruling{code: best.code}
	}
	return best
}

// outranks reports whether r is to be preferred to a rule for an earlier name.
func (r ruling) outranks(earlier ruling) bool {
	asCautious := r.Class >= earlier.Class
	switch {
	case earlier.custom:
		// The user's rule for a whole category cannot have meant a code that must stop.
		return earlier.general && !r.general && r.Class == Stop
	case r.general:
		// Of two categories, "billing" says more than "rate_limited".
		return earlier.general && earlier.Class == RetrySameCall && r.Class == Stop && r.refusal()
	case r.custom:
		return earlier.general || asCautious
	case earlier.general && r.family:
		// A family is a guess from spelling, which is good only for stopping.
		return r.Class == Stop
	case earlier.general:
		return asCautious
	}
	// Between two specific codes, the later can only prevent a resend.
	return earlier.Class == RetrySameCall && r.Class == Stop
}

// codeS3SlowDown is always a refusal. Only its spelling tells it from OpenAI's slow_down.
const codeS3SlowDown = "SlowDown"

// withProof clears the doubt of the rule midway, if a status or a wait beside it
// shows that this time the call was turned away at the door.
func (r ruling) withProof(f *failure) ruling {
	isTurnedAway := slices.Contains([]int{http.StatusTooManyRequests, http.StatusServiceUnavailable, statusOverloaded}, f.status)
	if r.midway && (r.code == codeS3SlowDown || f.wait > 0 || f.retryAfter || isTurnedAway) {
		r.MayHaveRun = false
	}
	return r
}

// The names that Verdict.Rule gives to decisions that come from no table.
const (
	ruleServerHint = "server_hint"
	ruleServerWait = "server_wait"
)

// byHintOrNumber decides a failure whose code, if it has one, has no rule.
func (t *table) byHintOrNumber(code string, f *failure) ruling {
	number := t.byNumber(f)
	number.code = code
	onlyAWait := !number.decided() && f.hint == 0 && f.wait > 0
	switch {
	case onlyAWait && f.rpc != 0 && !f.endpoint:
		return askedToWait(code)
	case number.custom, f.hint == 0, f.hint == number.Class:
		return number
	case code == "" && number.Class > f.hint && !number.MayHaveRun:
		// The number is the only code, and a hint cannot loosen its rule.
		return number
	}
	r := hinted(code, f.hint)
	r.MayHaveRun = r.MayHaveRun || number.MayHaveRun
	return r
}

// byNumber prefers the user's rule for any number. After that an HTTP status
// says more than the JSON-RPC number that carries it.
func (t *table) byNumber(f *failure) ruling {
	codes := []string{
		when(f.number != 0, numberCode(f.number)),
		f.numberName,
		when(f.status != 0 && !f.endpoint, statusCode(f.status)), // the endpoint's own is weighed later
		when(f.rpc != 0, numberCode(f.rpc)),
	}
	var best ruling
	for _, code := range codes {
		r, ok := t.ruleFor(code)
		if r.basis = onNumber; r.custom {
			return r
		}
		if ok && !best.decided() {
			best = r
		}
	}
	if f.isThrottled403() && !f.endpoint {
		return t.throttled403()
	}
	return best.withProof(f)
}

// isThrottled403 reports whether headers show a 403 to be a rate limit, as
// GitHub's are.
func (f *failure) isThrottled403() bool { return f.status == http.StatusForbidden && f.limited }

func (t *table) throttled403() ruling {
	r, _ := t.ruleFor(codeRateLimited)
	r.basis, r.reason = onNumber, r.reason+", as the headers of the 403 show"
	return r
}

// hinted follows the server's hint. "Retryable" does not say that nothing ran.
func hinted(code string, hint Class) ruling {
	rule := Rule{Class: hint, MayHaveRun: hint == RetrySameCall}
	return ruling{entry: entry{Rule: rule, name: ruleServerHint}, basis: onHint, code: code, reason: "the server's hint"}
}

// askedToWait follows a wait beside a JSON-RPC number that means nothing by
// itself. The doubt of such a number stays.
func askedToWait(code string) ruling {
	rule := Rule{Class: RetrySameCall, MayHaveRun: true, Throttle: true}
	return ruling{entry: entry{Rule: rule, name: ruleServerWait}, basis: onHint, code: code, reason: "the server's wait"}
}
