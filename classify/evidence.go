package classify

import (
	"cmp"
	"slices"
	"time"
)

// evidence is what readers have learned about one failure. A reader that
// abstains returns the zero value.
type evidence struct {
	place string // where the code, or else the first clue, was found

	code     string   // the server's own name for the failure
	unvetted bool     // code is only a text's first word, and has no rule
	kinds    []string // broader names beside it: a type, a category
	causes   []string // names further in, which may be echoed input and so can only stop a call
	accounts []string // texts that tell of the failure, from which a code may be inferred

	status     int    // HTTP status
	limited    bool   // the headers beside it speak of a rate limit that is hit
	rpc        int64  // JSON-RPC number
	relayed    bool   // that number is of an error that a gateway passed on
	number     int64  // a numeric code that is neither
	numberName string // the code in the table that stands for that number

	hint     Class // the class that the server suggests
	noResend bool  // the server says "not retryable", which may mean fix or stop
	ran      bool  // the server says that the work was done, and the failure came after
	wait     time.Duration

	serverWords
}

func (e *evidence) named() bool { return e.code != "" || len(e.kinds) > 0 }

// names returns the code, if there is one, and then the kinds.
func (e *evidence) names() []string {
	if e.code == "" {
		return slices.Clone(e.kinds)
	}
	return append([]string{e.code}, e.kinds...)
}

func (e *evidence) numbered() bool { return e.status != 0 || e.rpc != 0 || e.number != 0 }

// add takes in what a later reader found at place. The first name wins, but a
// later reader can fill gaps and add caution.
func (e *evidence) add(place string, later evidence) {
	if e.adcp != nil {
		// An AdCP error is complete in itself.
		e.status, e.rpc = cmp.Or(e.status, later.status), cmp.Or(e.rpc, later.rpc)
		return
	}
	firstNumber := later.numbered() && !e.numbered()
	saysMore := later.named() || firstNumber
	if saysMore && !e.named() {
		e.unvetted = later.unvetted
		e.place, e.code, e.kinds, e.adcp = place, later.code, later.kinds, later.adcp
		e.message = cmp.Or(later.message, e.message)
	}
	if e.adcp != nil {
		e.hint, e.wait = 0, 0 // AdCP has its own rules for both
	}
	e.fill(later)
}

// fill takes from other all but its names.
func (e *evidence) fill(other evidence) {
	e.causes = append(e.causes, other.causes...)
	for _, account := range other.accounts {
		if account != "" && len(e.accounts) < maxWordings && !slices.Contains(e.accounts, account) {
			e.accounts = append(e.accounts, account)
		}
	}
	e.status = cmp.Or(e.status, other.status)
	e.limited = e.limited || other.limited
	e.relayed = e.relayed || other.relayed
	e.numberName = cmp.Or(e.numberName, other.numberName)
	e.rpc = cmp.Or(e.rpc, other.rpc)
	e.number = cmp.Or(e.number, other.number)
	e.hint = max(e.hint, other.hint)
	e.noResend = e.noResend || other.noResend
	e.ran = e.ran || other.ran
	e.wait = max(e.wait, other.wait)
	e.message = cmp.Or(e.message, other.message)
	e.field = cmp.Or(e.field, other.field)
	e.suggestion = cmp.Or(e.suggestion, other.suggestion)
}

// setNumber files a numeric code under what its range says it is.
func (e *evidence) setNumber(n int64) {
	switch {
	case isErrorStatus(n):
		e.status = cmp.Or(e.status, int(n))
	case isRPCNumber(n):
		e.rpc = cmp.Or(e.rpc, n)
	default:
		e.number = cmp.Or(e.number, n)
	}
}
