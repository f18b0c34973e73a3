package classify

import (
	"cmp"
	"strconv"
	"strings"
)

// A ruling is a rule as applied to one failure. The zero Class means undecided.
type ruling struct {
	entry
	basis  basis
	code   string // to report
	reason string // for Verdict.Explain
	// mayBePartial means that the code may speak for only a part of the call.
	mayBePartial bool
}

// A basis is the sort of evidence that a ruling rests on.
type basis int

const (
	onName    basis = iota // a stated code
	onNumber               // a stated status or number
	onHint                 // the server's hint
	onPattern              // one of the user's patterns
	onWording              // a code inferred from the text
)

func (r ruling) decided() bool { return r.Class != 0 }

// broad reports whether the rule covers many failures, and so yields to
// evidence that is more exact.
func (r ruling) broad() bool { return r.general || r.family }

// refusal reports whether the rule says that the call did not run and that
// sending it again will not help.
func (r ruling) refusal() bool { return r.Class > RetrySameCall && !r.MayHaveRun }

// judge turns evidence into a verdict.
func (t *table) judge(f *failure) Verdict {
	r := t.weighWork(t.decide(f), f)
	restsOnWording := r.basis == onWording && t.wording != trustWording
	v := Verdict{
		Class:      r.Class,
		Code:       t.codeToReport(r, f),
		RPCCode:    f.rpc,
		Status:     f.status,
		Wait:       f.wait,
		MayHaveRun: r.MayHaveRun || f.ran || t.statusLeavesDoubt(r, f) || t.wasThrown(r, f),
		Inferred:   restsOnWording || r.mayBePartial,
		detail:     &detail{place: f.place, rule: r.name, reason: r.reason, serverWords: f.keptWords()},
	}
	if r.basis == onWording || r.basis == onPattern {
		v.detail.place = "the wording"
	}
	if v.Class == RetrySameCall {
		v.Wait = max(cmp.Or(v.Wait, t.waitInWording(f)), r.Wait)
		v.InFlight = r.InFlight && !v.MayHaveRun
		v.Throttle = r.Throttle
	}
	return v
}

// decide applies the order of precedence.
func (t *table) decide(f *failure) ruling {
	// What the server states comes first, and then what its endpoint answered.
	r := t.byStatement(f)
	if f.endpoint {
		r = t.weighEndpoint(r, f)
	}
	if !r.decided() {
		r = byDefault(r.code, f)
	}
	r = t.heedCauses(r, f)

	// Wording fills in where that leaves room.
	r = t.weighWording(r, f)

	// Last, the server's hints can add caution.
	if r.custom {
		// The user knows the server better than its hints do.
		return r
	}
	return heedServer(r, f)
}

// byStatement decides by the code, or else a pattern, a hint or a number.
func (t *table) byStatement(f *failure) ruling {
	if f.adcp != nil {
		return t.byAdCP(f)
	}
	r := t.byPattern(t.byName(f), f)
	if r.decided() {
		return r
	}
	return t.byHintOrNumber(r.code, f)
}

// byDefault decides a failure that no rule explains.
func byDefault(code string, f *failure) ruling {
	r := ruling{code: code, reason: "no rule applies, so the default for this kind of failure"}
	r.Class = f.fallback
	if f.protocol {
		// A proxy relays a timeout as -32001, for one.
		r.Rule = crash
	}
	return r
}

// heedCauses lets a specific code further in stop what a broad one would allow.
func (t *table) heedCauses(r ruling, f *failure) ruling {
	builtinResend := r.Class == RetrySameCall && !r.custom
	mayYield := r.general || r.basis == onNumber || builtinResend
	if r.Class == Stop || !mayYield {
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
	forbidsResend := class == RetrySameCall && f.noResend
	if forbidsResend || f.ran {
		class = Stop
	}
	if class != r.Class {
		// A call that is still running has an open outcome, resend or not.
		r.MayHaveRun = r.MayHaveRun || r.InFlight
		r.Class, r.reason = class, r.reason+", overruled by the server's hint"
		r.name = cmp.Or(r.name, ruleServerHint)
	}
	return r
}

// statusLeavesDoubt reports whether the HTTP status leaves it open that the call
// ran, whichever rule decided the class.
func (t *table) statusLeavesDoubt(r ruling, f *failure) bool {
	if f.status == 0 {
		return false
	}
	own, _ := t.find(statusCode(f.status))
	switch {
	case own.custom && own.MayHaveRun:
		// The user has said that this status proves nothing, whatever comes with it.
		return true
	case f.endpoint && f.status == statusColdStart:
		return !own.custom
	case f.endpoint:
		// The answer may be a gateway's, so even the user cannot vouch for it.
		return isFaultStatus(f.status)
	}
	return isFaultStatus(f.status) && !r.custom
}

// wasThrown reports whether the code is only the text of an exception that an
// SDK caught and sent as -32603. The handler may have thrown it at any point, so
// it does not clear the doubt of that number. A code in the error's data does, as
// the server put it there on purpose.
func (t *table) wasThrown(r ruling, f *failure) bool {
	usersWord := r.custom || r.basis == onPattern
	if !f.protocol || !f.foundInText || f.adcp != nil || usersWord {
		return false
	}
	number, _ := t.find(numberCode(f.rpc))
	return number.name == numberInternalError && number.MayHaveRun
}

// codeToReport returns the failure's name, or else its number or status. Codes are logged, and a
// server may echo an argument where its code belongs, so only the table can vouch for such a one.
func (t *table) codeToReport(r ruling, f *failure) string {
	for _, code := range []string{r.code, f.numberAsCode(), when(f.status != 0, statusCode(f.status))} {
		rule, known := t.find(code)
		switch isOurs := known && (!rule.family || rule.source == "HTTP"); {
		case code == "":
		case isOurs, !showsArgument(code, f.echo):
			return strings.Clone(code)
		case known:
			return strings.Trim(rule.name, "*_") // the family's name says what it can
		}
	}
	return ""
}

// numberAsCode returns the server's own number for the failure, if it has one.
func (f *failure) numberAsCode() string {
	return when(f.number != 0 && f.number != f.rpc, strconv.FormatInt(f.number, 10))
}

// keptWords copies the start of the server's words, so that a verdict does not
// pin a large response.
func (f *failure) keptWords() *serverWords {
	keep := func(text string) string { return strings.Clone(clip(text, maxMessageBytes)) }
	message := cmp.Or(f.message, f.text)
	if f.unvetted {
		// The first word is not reported as a code, so it must stay in the message.
		message = f.text
	}
	return &serverWords{message: keep(message), field: keep(f.field), suggestion: keep(f.suggestion), adcp: f.adcp}
}
