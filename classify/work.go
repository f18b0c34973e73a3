package classify

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpretry/mcpretry/internal/wording"
	"github.com/mcpretry/mcpretry/internal/words"
)

// A code is a refusal only if it speaks for the whole call and comes before the
// work. The readers look for the code, and follow only the keys that lead to
// one. This file looks through all the rest of a reply for signs of the work.

// weighWork puts a ruling in doubt if the reply shows that work was or may have
// been done. That holds for the user's rules too, which speak only of the code.
func (t *table) weighWork(r ruling, f *failure) ruling {
	s := survey{echo: f.echo, readsWording: t.wording != ignoreWording}
	s.run(f.parts)

	if s.unknown && r.name == "" && r.Class == FixAndRetry {
		// Nothing else explains the failure, and there is nothing in the call to fix.
		code := cmp.Or(t.codeToReport(r, f), codeUnknownOutcome)
		r, _ = t.ruleFor(codeUnknownOutcome)
		r.basis, r.code = onWording, code
	}
	// Beside a complaint, a record is more likely what the call clashed with or could have meant.
	isComplaint := r.Class == FixAndRetry && r.name != "" && !s.isBatch
	switch {
	case r.MayHaveRun:
	case s.done:
		r.MayHaveRun, r.reason = true, r.reason+", but the reply shows work done"
	case s.record && !isComplaint && !r.InFlight:
		r.MayHaveRun, r.reason = true, r.reason+", but the reply also holds a record"
	case s.unknown && !r.InFlight:
		r.MayHaveRun, r.reason = true, r.reason+", but the reply says that the outcome is unknown"
	case r.Class != RetrySameCall, r.InFlight, f.endpoint:
		// A complaint lists and counts all sorts of things, and so does a gateway.
	case s.tally:
		r.MayHaveRun, r.reason = true, r.reason+", but the reply also counts what was done"
	case s.surplus:
		r.mayBePartial, r.reason = true, r.reason+", but the reply holds more than a refusal would"
	}
	return r
}

// A survey goes through the values of a reply, the least deeply nested first.
type survey struct {
	echo         wording.Echo
	readsWording bool
	queue        []place
	bytesRead    int // of wording

	done    bool // the reply holds results, or counts or lists finished items
	record  bool // it holds something with an ID, which the call may have made
	isBatch bool // it lists items that failed, whose complaints are not about the whole call
	unknown bool // it says that nobody knows what became of the call
	// No list of words can name all work, so these two go by what a refusal has no use for.
	surplus bool // it holds a number, a list, an ID or a position that is not about a limit
	tally   bool // such a number or list has a name that ends in a verb in the past tense
}

// A place is a value in a reply, with what leads to it.
type place struct {
	key     []string // the words of its name, or of its list's
	value   any
	depth   int
	inList  bool
	inError bool // it is among the particulars of an error
	// inRefusal means that it is within something that refusalWords names.
	inRefusal bool
}

const idEndings = `id uuid sid arn`

// The words of keys, by what they say of a value.
var (
	// These hold the call itself, the state of a limit, or a program's output.
	asideWords = words.Set(`request input inputs arguments args params parameters variables config options headers schema
		example examples limit limits ratelimit quota usage cost stack stacktrace traceback stdout stderr`)
	particularWords = words.Set(`error errors err failure failures failed exception cause detail details violations
		warnings meta metadata extensions context debug`)
	resultWords = words.Set(`result results data items records rows entries responses outputs operations ids log logs`)
	stepWords   = words.Set(`step steps stages phases`)
	doneWords   = words.Set(`succeeded successful successes success done completed finished processed applied committed
		created inserted upserted added imported uploaded saved stored written indexed updated modified changed affected
		deleted removed sent delivered posted published queued accepted charged captured paid refunded transferred booked
		executed partial partially unprocessed`)
	undoneWords = words.Set(`not no non failed error errors last next max at today`)
	idWords     = words.Set(idEndings)
	// These IDs name the exchange or the caller, and come with any answer.
	tracingWords = words.Set(`request req trace correlation span session error log event ray user account org tenant`)
	// These belong to a refusal: what it is, which limit was met, whose that is, and when it ends.
	refusalWords = words.Set(`code codes status errno number error errors version line column locations path duration took elapsed
		limit limits limited rate ratelimit quota policy policies rule bucket scope scopes tier window period interval
		retry retries attempt attempts backoff wait delay cooldown reset resets after until at time timestamp date ms seconds sec minutes
		try again in per second minute hour day daily ttl timeout rpm rps tpm burst
		max maximum current used usage remaining available allowed requested required needed provided exceeded throttled blocked consumed
		requests calls tokens credits points cost capacity concurrency concurrent active queue
		project workspace team client app api model idempotency host tracking activity substatus
		suggested recommended suggestions hints recovery`)
	referenceWords = words.Set(idEndings + ` key hash sha`)
	positionWords  = words.Set(`index row offset`)
)

// progress matches a place in a series and the word before it, as in "batch 4 of 10".
var progress = regexp.MustCompile(`(\w*):? \(?(\d{1,6})(?: of |/)(\d{1,6})(?:[ .,:)]|$)`)

// holding returns the place of a value within p that has no name of its own.
func (p place) holding(value any) place {
	p.value = value
	p.depth++
	return p
}

func (p place) namesResults() bool { return p.endsIn(resultWords) && !p.hasWord(undoneWords) }

func (p place) hasWord(set map[string]bool) bool {
	return slices.ContainsFunc(p.key, func(word string) bool { return set[word] })
}

// endsIn reports whether the last word of the key, which says what the value is, is in set.
func (p place) endsIn(set map[string]bool) bool { return len(p.key) > 0 && set[p.key[len(p.key)-1]] }

// namesStep leaves out the next steps, which are advice.
func (p place) namesStep() bool { return p.endsIn(stepWords) && !slices.Contains(p.key, "next") }

func (p place) namesDoneWork() bool { return p.hasWord(doneWords) && !p.hasWord(undoneWords) }

// isSurplus reports whether p is named as nothing that a refusal would hold.
func (p place) isSurplus() bool {
	return len(p.key) > 0 && !p.inError && !p.inRefusal && !p.hasWord(refusalWords) && !p.hasWord(undoneWords)
}

// noteAmount takes in a number above zero, or a list that is not empty.
func (s *survey) noteAmount(p place) {
	if p.isSurplus() {
		isPastTense := strings.HasSuffix(p.key[len(p.key)-1], "ed")
		s.surplus, s.tally = true, s.tally || isPastTense
	}
}

func (s *survey) run(parts []any) {
	for _, part := range parts {
		s.add(place{value: part})
	}
	for i := 0; i < len(s.queue) && !s.done; i++ {
		p := s.queue[i]
		switch v := plain(p.value).(type) {
		case map[string]any:
			s.visitObject(p, v)
		case []any:
			s.visitList(p, v)
		case string:
			s.visitText(p, v)
		case json.Number:
			s.visitNumber(p, v)
		case bool:
			// A flag that is set says what its name does: "partial", "may_have_run".
			s.done = v && p.namesDoneWork()
			s.unknown = s.unknown || v && wording.ReadOutcome(strings.Join(p.key, " "), nil).Unknown
		}
	}
}

func (s *survey) add(p place) {
	switch {
	case p.depth > maxSurveyDepth:
	case len(s.queue) == maxSurveyed:
		// No mere refusal is this large, and what goes unread could be results.
		s.record = true
	default:
		s.queue = append(s.queue, p)
	}
}

func (s *survey) visitObject(p place, members map[string]any) {
	o := asObject(members)
	if o == nil {
		return
	}
	isResult := p.inList && p.namesResults() || p.namesDoneWork()
	isFinishedItem := p.inList && o.saysSucceeded()
	// A step that failed may have been preceded by others, and may itself have begun.
	isStep := p.inList && p.namesStep()
	if isResult && !o.holdsError() || isFinishedItem || isStep || showsExecution(o) {
		s.done = true
	}
	s.record = s.record || keepsAnswerAmongData(o) || hasResultBesideError(o)
	s.isBatch = s.isBatch || len(o.failedItems()) > 0
	mayBeRecord := !p.inError && !o.holdsError()
	// The order is fixed so that the limit always leaves out the same values.
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member := place{key: words.Split(clip(name, maxCodeBytes)), value: members[name], depth: p.depth + 1}
		if member.endsIn(asideWords) {
			continue
		}
		member.inError = p.inError || member.endsIn(particularWords)
		member.inRefusal = p.inRefusal || p.hasWord(refusalWords)
		s.record = s.record || mayBeRecord && s.isNewID(member, idWords)
		// Beside an error, a bare ID is the error's own.
		refersToWork := len(member.key) > 1 && member.isSurplus() && s.isNewID(member, referenceWords)
		tellsOfStep := member.namesStep() && !member.hasWord(refusalWords) && !isEmpty(member.value)
		s.surplus = s.surplus || refersToWork || tellsOfStep
		s.add(member)
	}
}

func (s *survey) visitList(p place, items []any) {
	if len(items) == 0 {
		return
	}
	_, ofObjects := plain(items[0]).(map[string]any)
	// A list of sentences is advice.
	if !asObject(items[0]).holdsError() && !strings.Contains(asString(items[0]), " ") {
		s.noteAmount(p)
	}
	switch {
	case p.namesDoneWork():
		s.done = true
	case p.namesResults() && len(items) >= maxItems:
		// Even if the items that are read have all failed, the rest may not have.
		s.done = true
	case p.namesResults() && !ofObjects && !p.inError:
		s.record = true
	}
	for _, item := range firstItems(items) {
		entry := p.holding(item)
		entry.inList = true
		s.add(entry)
	}
}

func (s *survey) visitText(p place, text string) {
	if s.echo.Repeats(text) {
		return
	}
	whole, _ := unwrap(text)
	if value := decodeContainer(whole); value != nil {
		s.add(p.holding(value))
		return
	}
	if len(whole) > maxPatternBytes && strings.HasPrefix(whole, `{"`) {
		s.record = true // a long body has been cut off, and its end could hold results
	}
	if s.bytesRead > maxJSONBytes {
		return
	}
	s.bytesRead += min(len(text), maxPatternBytes)
	isName := isCode(text)
	if isName {
		// A name is read with its key, as in "outcome": "unknown".
		text = strings.Join(slices.Concat(p.key, words.Split(text)), " ")
	}
	outcome := wording.ReadOutcome(text, s.echo)
	for _, body := range outcome.Bodies {
		s.add(p.holding(decodeObject(body)))
	}
	if isName || s.readsWording {
		s.done = s.done || outcome.PartlyDone
		s.unknown = s.unknown || outcome.Unknown
		s.surplus = s.surplus || showsProgress(clip(text, maxPatternBytes))
	}
}

// showsProgress tells a place in a series from a limit that is used up, as in "60 of 60".
func showsProgress(text string) bool {
	return slices.ContainsFunc(progress.FindAllStringSubmatch(text, -1), func(match []string) bool {
		reached, _ := strconv.Atoi(match[2])
		total, _ := strconv.Atoi(match[3])
		return 1 < reached && reached < total && !refusalWords[strings.ToLower(match[1])]
	})
}

func (s *survey) visitNumber(p place, number json.Number) {
	const earliestTimestamp = 1e9 // "created" is as often a time as a count
	n, _ := asNumber(number)
	countsDoneWork := p.namesDoneWork() && 0 < n && n < earliestTimestamp
	isLaterStep := n > 1 && p.endsIn(stepWords)
	s.done = s.done || countsDoneWork || isLaterStep
	isPastTheStart := n > 0 && p.endsIn(positionWords)
	s.surplus = s.surplus || isPastTheStart
	if 0 < n && n < earliestTimestamp && !p.endsIn(idWords) {
		s.noteAmount(p)
	}
}

// isNewID reports whether p holds an ID that the call did not supply.
func (s *survey) isNewID(p place, endings map[string]bool) bool {
	return p.endsIn(endings) && !p.hasWord(tracingWords) && asText(p.value) != "" && !s.echo.Repeats(asText(p.value))
}

// showsExecution reports whether o is a GraphQL reply whose execution got past
// a field: one has a value, or an error arose below the top.
func showsExecution(o object) bool {
	errs, _ := plain(o["errors"]).([]any)
	if len(errs) == 0 {
		return false
	}
	if asMap(o["data"]) != nil && !isEmpty(o["data"]) {
		return true
	}
	// Validators give a path too, but to an argument, and with no data beside it.
	return slices.ContainsFunc(firstItems(errs), func(item any) bool {
		err := asObject(item)
		fromGraphQL := err.has("extensions", "locations", "type")
		return fromGraphQL && len(asList(err["path"])) > 1
	})
}

// keepsAnswerAmongData reports whether the status of o is that of an answer that
// it keeps beside other things, as a log keeps the answer to its last step.
func keepsAnswerAmongData(o object) bool {
	hasOwnStatus := o.has("statuscode", "isboom")
	return !hasOwnStatus && len(keptAnswers(o)) > 0 && len(o.data()) > 0
}

// hasResultBesideError reports whether o holds an error and also a result, which
// is told from the error's particulars by saying nothing of limits or retries.
func hasResultBesideError(o object) bool {
	result := asObject(o.first("result", "data", "output"))
	for key := range result {
		if strings.Contains(key, "retry") || strings.Contains(key, "limit") {
			return false
		}
	}
	return o["error"] != nil && !result.holdsError() && len(result.data()) > 0
}
