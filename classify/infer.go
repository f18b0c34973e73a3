package classify

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// A wait up to this long shows that a limit is a rate, and not a spent quota.
const shortWait = 15 * time.Minute

// A guess is the rule for a code found in wording. Its code is the table's
// spelling and never the text's, so that nothing of the payload is logged.
type guess struct {
	ruling
	kind  wording.Kind
	stops bool // the rule itself, whatever doubt it gains, is a refusal that only a person can lift
}

// An inference gathers the guesses from all the texts of one failure.
type inference struct {
	table *table
	echo  wording.Echo

	guesses     []guess
	textsLeft   int
	wait        time.Duration // stated in a body
	noResend    bool          // stated in a body
	blamesInput bool
	afterReport bool // a sentence that tells of no failure comes first, and may tell of work
}

// gather reads all the wording of a failure. A stated status or an unknown code
// is read with it, so that the wording can be weighed against them.
func (t *table) gather(f *failure) *inference {
	in := &inference{table: t, echo: f.echo, textsLeft: maxWordings}
	in.addStatus(f.status)
	for _, name := range f.names() {
		in.addWordsOf(name)
	}
	for _, account := range f.accounts {
		in.read(account)
	}
	return in
}

// infer returns the best guess from the wording of a failure, which may be
// undecided. It also reports whether a status or a name in it tells of a fault;
// mere phrases are too often about an argument to set against a stated code.
func (t *table) infer(f *failure) (best guess, firmFault bool) {
	in := t.gather(f)
	f.bodyWait = in.wait

	if wait := max(f.wait, t.waitInWording(f)); 0 < wait && wait <= shortWait {
		in.takeQuotasForRates()
	}
	firmFault = slices.ContainsFunc(in.guesses, func(g guess) bool {
		return g.kind >= wording.Name && g.MayHaveRun && !g.midway && !g.restates(f)
	})
	best = in.choose()
	if best.restates(f) {
		return guess{}, firmFault
	}
	if best.Class == RetrySameCall && in.noResend {
		best.MayHaveRun = best.MayHaveRun || best.InFlight
		best.Class, best.reason = Stop, best.reason+", overruled by the server's hint"
	}
	return best, firmFault
}

// restates reports whether g is only the status that the failure states.
func (g guess) restates(f *failure) bool { return g.code == statusCode(f.status) }

func (in *inference) read(text string) {
	if in.textsLeft == 0 {
		return
	}
	in.textsLeft--
	reading := wording.Read(text, in.echo)
	in.blamesInput = in.blamesInput || reading.BlamesInput
	in.afterReport = in.afterReport || reading.FollowsReport
	for _, clue := range reading.Clues {
		switch clue.Kind {
		case wording.Status:
			in.add(wording.Status, "http_"+clue.Code)
		case wording.Name:
			in.addName(clue.Code)
		default:
			in.add(clue.Kind, clue.Code)
		}
	}
	for _, body := range firstItems(reading.Bodies) {
		in.readBody(in.table.readValue(decodeObject(body)))
	}
}

// readBody takes in the JSON answer of an API that the text passes on.
func (in *inference) readBody(body evidence) {
	in.addStatus(body.status)
	for _, name := range append(body.names(), body.numberName, when(body.rpc != 0, numberCode(body.rpc))) {
		in.addName(name)
	}
	for _, cause := range firstItems(body.causes) {
		// A code further in may be echoed input, and so can only stop a call.
		if rule, _ := in.table.find(clip(cause, maxCodeBytes)); rule.Class == Stop && !rule.general {
			in.addName(cause)
		}
	}
	in.wait = max(in.wait, body.wait)
	in.noResend = in.noResend || body.noResend
	for _, account := range body.accounts {
		in.read(account)
	}
}

// addStatus adds nothing for 0, which has no rule.
func (in *inference) addStatus(status int) { in.add(wording.Status, statusCode(status)) }

// addName adds the rule for a name or, if it has none of its own, what its words say.
func (in *inference) addName(name string) {
	switch {
	case name == "", len(name) > maxCodeBytes:
	case strings.HasPrefix(name, "-") && !in.table.knows(name):
		// A relayed JSON-RPC number that explains nothing leaves the class to its
		// message. Its doubt stays.
		in.add(wording.Name, numberInternalError)
	default:
		in.addWordsOf(name)
		in.add(wording.Name, name)
	}
}

func (in *inference) addWordsOf(name string) {
	if rule, known := in.table.find(name); known && !rule.family {
		return
	}
	for _, clue := range wording.ReadName(name) {
		if clue.Kind <= wording.Phrase {
			in.add(clue.Kind, clue.Code)
		}
	}
}

// add adds the rule for a code, if it has one.
func (in *inference) add(kind wording.Kind, code string) {
	r, ok := in.table.ruleFor(code)
	if !ok {
		return
	}
	r.code = code
	if r.midway && code == codeS3SlowDown {
		r.midway, r.MayHaveRun = false, false
	}
	if kind == wording.Name {
		// Only a name is the server's own text.
		r.code = strings.Trim(r.name, "*_")
	}
	in.guesses = append(in.guesses, guess{ruling: r, kind: kind, stops: r.Class == Stop && r.refusal()})
}

// takeQuotasForRates turns talk of quotas and upgrades into a rate limit.
func (in *inference) takeQuotasForRates() {
	before := len(in.guesses)
	in.guesses = slices.DeleteFunc(in.guesses, func(g guess) bool {
		aboutQuota := g.code == "quota_exceeded" || g.code == "upgrade_required"
		return aboutQuota && g.kind <= wording.Phrase
	})
	if len(in.guesses) < before {
		in.add(wording.Phrase, codeRateLimited)
	}
}

// choose returns the guess that decides, with the doubt of all the others.
func (in *inference) choose() guess {
	// The outermost status is the one that the tool met.
	var status, best guess
	if i := slices.IndexFunc(in.guesses, func(g guess) bool { return g.kind == wording.Status }); i >= 0 {
		status = in.guesses[i]
	}
	for _, g := range in.guesses {
		switch {
		case g.kind == wording.Vague && in.blamesInput:
		case status.decided() && !g.saysMoreThan(status):
		case !best.decided() || g.beats(best):
			best = g
		}
	}
	if !best.decided() {
		best = status
	}
	best.MayHaveRun = in.leavesDoubt(best, status)
	return best
}

// saysMoreThan reports whether g explains a failure better than its HTTP status.
func (g guess) saysMoreThan(status guess) bool {
	is := func(want int) bool { return status.code == statusCode(want) }
	specificName := g.kind == wording.Name && !g.broad()
	switch {
	case g.kind == wording.Vague:
		return false
	case g.kind == wording.Status:
		// A server may answer 500 because its own upstream answered 401.
		return g.stops && status.MayHaveRun
	case status.custom:
		return specificName && g.Class != RetrySameCall
	case g.Throttle && is(http.StatusForbidden), g.Throttle && is(http.StatusBadRequest):
		// GitHub, Google and AWS send their rate limits so.
		return true
	case g.InFlight && status.Class == FixAndRetry:
		// APIs send a 409 or a 422 for a key that is in use, and only the text says so.
		return true
	case status.stops:
		return specificName && g.stops
	case specificName:
		return true
	}
	// The text of a 404 often adds that access may be lacking.
	return g.stops && !is(http.StatusNotFound)
}

// beats reports whether g is to be preferred to an earlier guess.
func (g guess) beats(earlier guess) bool {
	switch {
	case g.weight() != earlier.weight():
		return g.weight() > earlier.weight()
	case g.Throttle && isBareDenial(earlier.code):
		return true
	case isBareDenial(g.code) && earlier.Throttle:
		return false
	case g.urgency() != earlier.urgency():
		return g.urgency() > earlier.urgency()
	}
	// A name is more exact than a phrase, unless it names a whole category.
	return g.kind == wording.Name && !g.broad() && earlier.kind != wording.Name
}

// weight ranks guesses by how much they say. A catch-all such as internal_error
// says less than any cause that comes with it.
func (g guess) weight() int {
	switch {
	case g.name == numberInternalError:
		return 0
	case g.kind == wording.Vague:
		return 1
	case g.general && g.MayHaveRun && !g.Throttle:
		return 2
	}
	return 3
}

// urgency ranks guesses of equal weight. What must stop comes first, and a
// fault comes before a complaint that the fault may have caused.
func (g guess) urgency() int {
	return slices.Index([]Class{FixAndRetry, RetrySameCall, Stop}, g.Class)
}

// isBareDenial reports whether a code only puts a 403 into words.
func isBareDenial(code string) bool {
	key := tableKey(code)
	return key == tableKey("forbidden") || key == tableKey("permission_denied")
}

// leavesDoubt reports whether anything that was read says that the call may have run.
func (in *inference) leavesDoubt(best, status guess) bool {
	if in.afterReport && best.Class != FixAndRetry {
		return true
	}
	turnedAway := in.wait > 0 || status.Throttle
	return slices.ContainsFunc(in.guesses, func(g guess) bool {
		switch {
		case g.midway:
			return !turnedAway
		case g.kind == wording.Status, g.name == numberInternalError, g.name == best.name:
			return g.MayHaveRun
		case g.kind == wording.Vague:
			return false
		}
		// With a status there was an answer, so only an exact name speaks of a fault.
		exact := g.kind == wording.Name && !g.general
		counts := exact || !status.decided()
		return counts && g.MayHaveRun
	})
}
