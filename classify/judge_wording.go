package classify

import (
	"cmp"
	"net/http"
	"time"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// A wordingMode is the preset that says what the wording of a failure counts for.
// With none, a code from wording is inferred.
type wordingMode string

const (
	ignoreWording wordingMode = "codes-only"
	trustWording  wordingMode = "prose"
)

// weighWording sets what the wording says against the ruling from stated
// evidence, or the default. The doubt of that ruling always stays.
func (t *table) weighWording(stated ruling, f *failure) ruling {
	if t.wording == ignoreWording || !stated.leavesRoom(f) {
		return stated
	}
	guess, firmFault := t.infer(f)
	if !guess.decided() || !guess.overrules(stated, f) {
		// A 500 behind a -32602 may have run, although the number decides the class.
		// So may a call whose key is in use, although the stated code stops it.
		stoppedInFlight := guess.InFlight && stated.Class == Stop
		stated.MayHaveRun = stated.MayHaveRun || firmFault || stoppedInFlight
		return stated
	}
	r := guess.ruling
	r.basis = onWording
	r.code = cmp.Or(stated.code, r.code)
	r.MayHaveRun = r.MayHaveRun || stated.MayHaveRun || stated.InFlight
	return t.heedCauses(r, f)
}

// leavesRoom reports whether wording could add anything to r. It cannot to the
// user's own word, or to a code that names the failure exactly.
func (r ruling) leavesRoom(f *failure) bool {
	switch {
	case r.custom, r.basis == onPattern, f.adcp != nil:
		return false
	case f.place == placeReader && r.name != "":
		return false
	case r.basis == onName && r.name != "":
		return r.broad()
	}
	return true
}

// overrules reports whether the guess is to decide in place of a stated ruling.
func (g guess) overrules(stated ruling, f *failure) bool {
	switch {
	case stated.name == "":
		// Nothing stated has a rule.
		return true
	case g.code == codeInvalidOutput:
		// SDKs report their own bad reply as -32602, as if the call were at fault.
		return true
	case stated.basis == onNumber && stated.name == numberInternalError:
		// SDKs send this number for whatever a handler throws.
		return g.Class != Stop || g.kind > wording.Vague
	case g.kind == wording.Vague, g.Class == stated.Class:
		return false
	case f.status == http.StatusForbidden && g.Throttle:
		return true
	case g.InFlight && stated.Class == FixAndRetry:
		// A repaired call would carry a new key while the first is still running.
		return true
	case stated.basis == onNumber && f.status != 0 && !f.endpoint:
		// The guess has already been weighed against the status.
		return g.kind != wording.Status
	}
	// Anything else that is stated can only be stopped.
	return g.stops
}

// waitInWording returns the wait that the failure's text asks for, or 0.
func (t *table) waitInWording(f *failure) time.Duration {
	if t.wording == ignoreWording || f.adcp != nil {
		return 0
	}
	wait := f.bodyWait
	for _, account := range f.accounts {
		wait = max(wait, wording.Wait(account, f.echo))
	}
	return clampWait(wait)
}
