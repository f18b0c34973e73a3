package classify

import "net/http"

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
	var codes []string
	if f.number != 0 {
		codes = append(codes, numberCode(f.number))
	}
	if f.numberName != "" {
		codes = append(codes, f.numberName)
	}
	// The endpoint's own status is weighed later.
	if f.status != 0 && !f.endpoint {
		codes = append(codes, statusCode(f.status))
	}
	if f.rpc != 0 {
		codes = append(codes, numberCode(f.rpc))
	}

	var best ruling
	for _, code := range codes {
		r, ok := t.ruleFor(code)
		if !ok {
			continue
		}
		r.basis = onNumber
		if r.custom {
			return r
		}
		if !best.decided() {
			best = r
		}
	}
	if best.isProvedRefusal(f) {
		best.MayHaveRun = false
	}
	if f.isThrottled403() && !f.endpoint {
		return t.throttled403()
	}
	return best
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
