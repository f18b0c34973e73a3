package classify

import (
	"net/http"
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
		r, ok := t.ruleFor(name)
		if !ok {
			continue
		}
		if !best.decided() || r.outranks(best) {
			best = r
			best.code = name
		}
	}
	if best.isProvedRefusal(f) {
		best.MayHaveRun = false
	}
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

// isProvedRefusal reports whether r is the rule midway, and a status or a
// wait beside it shows that this time the call was turned away at the door.
func (r ruling) isProvedRefusal(f *failure) bool {
	if !r.midway {
		return false
	}
	return r.code == codeS3SlowDown || f.wait > 0 || f.retryAfter || isTurnedAway(f.status)
}

func isTurnedAway(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable || status == statusOverloaded
}
