package wording

import (
	"strings"

	"github.com/mcpretry/mcpretry/internal/words"
)

// This file answers questions about where a token stands in its chain of clauses.

var (
	// failureWords mark a clause as the label of a failure, or of the answer that brought it.
	failureWords = words.Set(`error errors err failed failure fail fails exception unable cannot can't couldn't not
		problem occurred encountered wrong sorry unsuccessful rejected refused denied api upstream http request response responded
		returned answered said body details reason cause caused message code get post put patch delete`)
	irregularPasts = words.Set("sent paid made done written wrote built bought sold put set ran")

	// An operation starts a label that names what was tried.
	operation = newForms("failed|unable to", "could not", "error -ing")
	// An alternative is one more guess, as in "session expired or invalid".
	alternative = newForms("or _", "or is|was _")
	// A complaint finds fault with the words before it, which are then a field or a value,
	// as in "request timeout: must be positive".
	complaint = newForms(":? must|should be|not", ":? is not|invalid", ":? expected")
)

// isErrorName reports whether a word in lower case is "error" or the name of an
// exception.
func isErrorName(word string) bool {
	return strings.HasSuffix(word, "error") || strings.HasSuffix(word, "exception")
}

func isFailureWord(word string) bool { return failureWords[word] || isErrorName(word) }

func isPastTense(word string) bool { return strings.HasSuffix(word, "ed") || irregularPasts[word] }

func (ts tokens) startsClause(i int) bool { return ts.isBreak(i - 1) }

// clauseStart returns the index of the first token in the clause of token i.
func (ts tokens) clauseStart(i int) int {
	for !ts.startsClause(i) {
		i--
	}
	return i
}

// clauseEnd returns the index of the break that ends the clause of token i.
func (ts tokens) clauseEnd(i int) int {
	for !ts.isBreak(i) {
		i++
	}
	return i
}

// inOperation reports whether token i is in a label that names what was tried,
// and that a cause follows.
func (ts tokens) inOperation(i int) bool {
	end := ts.clauseEnd(i)
	causeFollows := end+1 < len(ts) && ts[end].word == clauseMark
	return causeFollows && ts.is(ts.clauseStart(i), operation)
}

// followsFailure reports whether token i stands where the cause of a failure
// would: at the start of the text, after a status, or at the start of a clause
// that a failure's label leads to.
func (ts tokens) followsFailure(i int) bool {
	if !ts.startsClause(i) {
		return ts.endsStatus(i)
	}
	for j := i - 2; ts.word(j) != sentenceMark; j-- {
		if isFailureWord(ts[j].word) || errorStatus(ts[j].word) != 0 {
			return true
		}
	}
	return i == 0
}

// followsReport reports whether token i comes after a whole sentence that tells
// of no failure, as in "Payment captured. Receipt failed: rate limit exceeded".
func (ts tokens) followsReport(i int) bool {
	failed, pastTense := false, false
	for j, t := range ts[:i] {
		switch {
		case t.word == sentenceMark && pastTense && !failed:
			return true
		case ts.isBreak(j):
			// Only the last clause counts, since any text may stand behind a label.
			failed, pastTense = false, false
		default:
			failed = failed || isFailureWord(t.word)
			pastTense = pastTense || isPastTense(t.word)
		}
	}
	return false
}
