// Package wording finds codes in the text of a failure.
//
// Most servers have no code field. They pass on a line from an HTTP client or
// a database driver, behind labels of their own:
//
//	Could not list orders: Shop API error: 429 Too Many Requests - {"code": "slow"}
//
// [Read] takes such a text apart into a chain of clauses, leaves out what is
// quoted, and walks the chain from the outermost label to the innermost cause.
// It notes each HTTP status (status.go), name of an error (name.go),
// JSON body and stock phrase (phrases.txt). It stops where the rest is someone
// else's words: the caller's input, or the output of a program.
//
// [ReadOutcome] looks for something else: what the text says of the work itself.
//
// The package only finds codes. What they mean is for a rule table to say.
package wording

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Kind says how a code was found. A greater Kind is firmer evidence.
type Kind int

// The kinds of clue.
const (
	Vague  Kind = iota + 1 // words that count only if nothing else does: "try again later"
	Phrase                 // a stock phrase: "connection refused"
	Name                   // an identifier where a code would stand: ECONNRESET
	Status                 // an HTTP status
)

// A Clue is a code found in a text.
type Clue struct {
	Kind Kind
	// Code is three digits for a Status, and a code from phrases.txt for a phrase.
	// For a Name it is the server's own text, and so is not safe to log.
	Code string
}

// A Reading is what a text says about a failure.
type Reading struct {
	Clues []Clue
	// Bodies are the JSON objects that follow a label or a status.
	Bodies []string
	// BlamesInput means that the text finds fault with the call.
	BlamesInput bool
	// FollowsReport means that a sentence about something else that happened
	// comes before the first clue.
	FollowsReport bool
}

// Read returns what text says about a failure, apart from what repeats the
// call's arguments. Of a long text it reads only the start and the end.
func Read(text string, echo Echo) Reading {
	text = withoutTraceback(ends(text))
	if isElementWait(text) {
		return Reading{Clues: []Clue{{Phrase, "precondition_failed"}}, BlamesInput: true}
	}
	w := walker{text: text, tokens: split(text), echo: echo}
	for i := 0; i < len(w.tokens); {
		i = w.step(i)
	}
	for i, clue := range w.Clues {
		if clue == (Clue{Phrase, "quota_exceeded"}) && perMinute.MatchString(text) {
			w.Clues[i].Code = "rate_limited"
		}
	}
	return w.Reading
}

// perMinute matches the period of a limit that passes by itself. Google words such
// a limit as a quota, and names its period within quotes.
var perMinute = regexp.MustCompile(`per[ _]minute|per second|PerMinute`)

// A walker reads the tokens of one text from left to right.
type walker struct {
	Reading
	text   string
	tokens tokens
	echo   Echo

	cluesBeforeClause int // how many clues the earlier clauses gave
	lastClue          int // the offset in the text of the latest clue
	adviceEnd         int // phrases before this token are advice, not what happened
}

// step reads whatever starts at token i, and returns where to go on.
func (w *walker) step(i int) int {
	if w.tokens.isBreak(i) {
		w.cluesBeforeClause = len(w.Clues)
		return i + 1
	}
	if w.tokens[i].word == bodyMark {
		if w.tokens.followsFailure(i) && !w.isEcho(i, i+1) && !w.tokens.is(i+1, complaint) {
			w.Bodies = append(w.Bodies, w.tokens[i].raw)
		}
		return i + 1
	}
	if status, from, end := w.tokens.statusAt(i); status != 0 {
		w.note(Clue{Status, strconv.Itoa(status)}, from, end)
		return end
	}
	if code := w.tokens.grpcStatusAt(i); code != "" {
		w.note(Clue{Name, code}, i, i+1)
		return i + 1
	}
	if name := w.tokens.nameAt(i); name != "" {
		w.note(Clue{Name, name}, i, i+1)
	}
	if phrase, end := w.tokens.phraseAt(phrases(), i); end > 0 && !w.isEcho(i, end) {
		return w.apply(phrase, i, end)
	}
	return i + 1
}

// apply acts on a phrase that fills the tokens from i up to end, and returns
// where to go on.
func (w *walker) apply(m phrase, i, end int) int {
	// "Failed to get logs" and "Error merging duplicate pages" only name the call.
	endsReading := m.role == roleBlame || m.role == roleOutput || m.role == roleExit || m.role == roleFinal
	if endsReading && m.code == "" && w.tokens.inOperation(i) {
		return end
	}
	switch m.role {
	case roleCause:
		if i >= w.adviceEnd {
			w.note(Clue{Phrase, m.code}, i, end)
		}
	case roleVague:
		w.note(Clue{Vague, m.code}, i, end)
	case roleFinal:
		w.Clues = append(w.Clues, Clue{Phrase, m.code})
	case roleBlame:
		w.blameInput(m.code, i)
		w.readAppendedStatus(end)
	case roleExit:
		// A summary on a line of its own closes the output that stands above it.
		if strings.Contains(w.text[w.lastClue:w.tokens[i].start], "\n") {
			w.Reading = Reading{}
		}
	case roleAdvice:
		w.adviceEnd = max(w.adviceEnd, w.tokens.clauseEnd(i))
		return i + 1
	case roleGuesses:
		w.adviceEnd = len(w.tokens)
	default:
		// Any other phrase only uses up its words.
	}
	if endsReading {
		return len(w.tokens)
	}
	return end
}

// note records a clue that fills the tokens from i up to end.
func (w *walker) note(clue Clue, i, end int) {
	if w.isEcho(i, end) || w.tokens.is(end, complaint) {
		return
	}
	if len(w.Clues) == 0 && w.tokens.followsReport(i) {
		w.FollowsReport = true
	}
	w.Clues, w.lastClue = append(w.Clues, clue), w.tokens[i].start
}

// blameInput records the complaint at token i. The words before it in its clause
// are its subject, as in "the label timed out does not exist", unless it is only
// one more guess, as in "session expired or invalid".
func (w *walker) blameInput(code string, i int) {
	w.BlamesInput = true
	// A complaint with a code of its own, as in "access denied or not found", still counts.
	isGuess := code == "" && w.tokens.is(i, alternative)
	if !isGuess {
		inClause := slices.DeleteFunc(w.Clues[w.cluesBeforeClause:], func(c Clue) bool { return c.Kind != Status })
		w.Clues = w.Clues[:w.cluesBeforeClause+len(inClause)]
	}
	if code != "" {
		w.Clues = append(w.Clues, Clue{Phrase, code})
	}
}

// readAppendedStatus looks from token i on for a status that a client has added to
// a message, as in "Invalid state (HTTP 500)" or on a line "Status: 500". Unlike
// the rest of what follows a complaint, that is not the caller's input.
func (w *walker) readAppendedStatus(i int) {
	for ; i < len(w.tokens); i++ {
		status, from, end := w.tokens.statusAt(i)
		if status != 0 && w.tokens.isAppended(from, i, end) {
			w.note(Clue{Status, strconv.Itoa(status)}, from, end)
			return
		}
	}
}

func (w *walker) isEcho(i, end int) bool {
	last := w.tokens[end-1]
	return w.echo.Covers(w.text, w.tokens[i].start, last.start+len(last.raw))
}
