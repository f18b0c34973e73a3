package wording

import "strings"

// This file answers questions about where a token stands in its chain of clauses.

// Set returns the set of the words in a text.
func Set(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// failureWords mark a clause as the label of a failure, or of the answer that
// brought it.
var failureWords = Set(`error errors err failed failure fail fails exception unable cannot can't couldn't not
	problem occurred encountered wrong sorry unsuccessful rejected refused denied api upstream http request response responded
	returned answered said body details reason cause caused message code get post put patch delete`)

// isErrorName reports whether a word in lower case is "error" or the name of an
// exception.
func isErrorName(word string) bool {
	return strings.HasSuffix(word, "error") || strings.HasSuffix(word, "exception")
}

func isFailureWord(word string) bool { return failureWords[word] || isErrorName(word) }

func (ts tokens) startsClause(i int) bool { return ts.isBreak(i - 1) }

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
	if end+1 >= len(ts) || ts[end].word != clauseMark {
		return false
	}
	for !ts.startsClause(i) {
		i--
	}
	switch second := ts.word(i + 1); ts.word(i) {
	case "failed", "unable":
		return second == "to"
	case "could":
		return second == "not"
	case "error":
		return strings.HasSuffix(second, "ing")
	}
	return false
}

// followsFailure reports whether token i stands where the cause of a failure
// would: at the start of the text, after a status, or at the start of a clause
// that a failure's label leads to.
func (ts tokens) followsFailure(i int) bool {
	if i == 0 {
		return true
	}
	if !ts.startsClause(i) {
		return ts.endsStatus(i)
	}
	for j := i - 2; ts.word(j) != sentenceMark; j-- {
		if isFailureWord(ts[j].word) || errorStatus(ts[j].word) != 0 {
			return true
		}
	}
	return false
}

// followsReport reports whether token i comes after a whole sentence that tells
// of no failure, as in "Payment captured. Receipt failed: rate limit exceeded".
func (ts tokens) followsReport(i int) bool {
	failed, pastTense := false, false
	for _, t := range ts[:i] {
		switch t.word {
		case sentenceMark:
			if pastTense && !failed {
				return true
			}
			failed, pastTense = false, false
		case clauseMark:
			// Only the last clause counts, since any text may stand behind a label.
			failed, pastTense = false, false
		default:
			failed = failed || isFailureWord(t.word)
			pastTense = pastTense || isPastTense(t.word)
		}
	}
	return false
}

var irregularPasts = Set("sent paid made done written wrote built bought sold put set ran")

func isPastTense(word string) bool { return strings.HasSuffix(word, "ed") || irregularPasts[word] }

// isAlternative reports whether "or" joins the words from token i on to those before.
func (ts tokens) isAlternative(i int) bool {
	if previous := ts.word(i - 1); previous == "is" || previous == "was" {
		i--
	}
	return ts.word(i-1) == "or"
}

// isComplaint reports whether the words from i on find fault with those before
// them, which are then a field or a value: "request timeout: must be positive".
func (ts tokens) isComplaint(i int) bool {
	if ts.word(i) == clauseMark {
		i++
	}
	switch ts.word(i) {
	case "must", "should":
		return ts.word(i+1) == "be" || ts.word(i+1) == "not"
	case "is":
		return ts.word(i+1) == "not" || ts.word(i+1) == "invalid"
	case "expected":
		return true
	}
	return false
}
