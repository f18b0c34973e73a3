package wording

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/mcpretry/mcpretry/internal/words"
)

var (
	// statusLabels name the number after them as a status.
	statusLabels = words.Set(`status statuscode status_code httpstatus http_status httpstatuscode httpcode http_code
		http http/1.0 http/1.1 http/2 http/2.0 error err code error_code errorcode response`)
	// codeOwners are the words before "code" that leave it a status, as "zip" does not.
	codeOwners = words.Set("status error response http with returned")
	// answer holds the verbs that a status may follow, though so may a count. "Got" alone
	// is not one of them: "the limit is 100, got 500".
	answer = newForms(
		"returned|returns|responded|answered|replied|received|said _",
		"returned|returns|responded|answered|replied|received|said|got|failed with _",
		"a|many _ -error|-exception|response",
		"got _ from",
	)
	// afterStatus are the words that may follow a status, and would not follow a count.
	afterStatus = words.Set("error errors status response from for when while on at with and after")
	// dataLabels are the labels of numbers and names that are no code.
	dataLabels = words.Set(`state conclusion name field key table
		line lines column col row rows position offset index id ids number no port amount count
		total size length limit max maximum min minimum value page version balance quantity bytes`)
)

// statusCancelled is nginx's and Google's, and unknown to net/http.
const statusCancelled = 499

// otherReasons are the reason phrases in use besides those of net/http.
var otherReasons = map[int]string{
	http.StatusUnauthorized:          "unauthorised",
	http.StatusRequestEntityTooLarge: "payload|content too large",
	http.StatusUnprocessableEntity:   "unprocessable content",
	http.StatusInternalServerError:   "internal error",
	http.StatusServiceUnavailable:    "service temporarily unavailable",
	http.StatusGatewayTimeout:        "gateway time out",
	statusCancelled:                  "client closed request",
}

// errorStatus returns the HTTP error status that word is, or 0.
func errorStatus(word string) int {
	if len(word) != len("500") || !startsWithDigit(word) {
		return 0
	}
	status, _ := strconv.Atoi(word)
	fromProxy := 520 <= status && status <= 530 // Cloudflare's, and Anthropic's 529
	registered := status >= 400 && http.StatusText(status) != ""
	if fromProxy || registered || status == statusCancelled {
		return status
	}
	return 0
}

// statusAt returns the HTTP status at token i, or 0 if the token is some other
// number. The tokens from..end are those that show it to be a status.
func (ts tokens) statusAt(i int) (status, from, end int) {
	status = errorStatus(ts.word(i))
	if status == 0 {
		return 0, 0, 0
	}
	label := i - 1
	if ts.word(label) == clauseMark {
		label--
	}
	end = ts.reasonEnd(i, status)
	switch {
	case ts.isLabelled(i, label):
		return status, label, end
	case end > i+1, ts.isAnswer(i, label):
		return status, i, end
	}
	return 0, 0, 0
}

// reasonEnd returns the end of the reason phrase after the status at i, or i+1
// if none follows.
func (ts tokens) reasonEnd(i, status int) int {
	standard := strings.ToLower(http.StatusText(status))
	// Python's requests says which side is at fault, and .NET leaves out the spaces.
	for _, reason := range []string{standard, strings.ReplaceAll(standard, " ", ""), "client|server error", otherReasons[status]} {
		if end := ts.match(parsePhrase(":? "+reason, nil).parts, i+1); reason != "" && end >= 0 {
			return end
		}
	}
	return i + 1
}

// isLabelled reports whether the word at label calls the number at i a status.
func (ts tokens) isLabelled(i, label int) bool {
	switch word := ts.word(label); {
	case word == "code":
		return ts.startsClause(label) || codeOwners[ts.word(label-1)]
	case word == "response", isErrorName(word):
		return !ts.isCount(i) // "Error: 500 rows are too many"
	default:
		return statusLabels[word]
	}
}

// isAnswer reports whether a bare number at i is what an upstream answered.
func (ts tokens) isAnswer(i, label int) bool {
	switch {
	case dataLabels[ts.word(label)], ts.isCount(i):
		return false
	case ts.startsClause(i):
		return ts.followsFailure(i) && !ts.isInList(i)
	}
	return ts.is(i, answer)
}

// isCount reports whether the number at i counts the word after it. A message
// that follows a status starts with a capital or is a code.
func (ts tokens) isCount(i int) bool {
	if ts.isBreak(i+1) || afterStatus[ts.word(i+1)] {
		return false
	}
	if phrase, _ := ts.phraseAt(phrases(), i+1); phrase.role == roleCause {
		return false
	}
	next := ts[i+1].raw
	return 'a' <= next[0] && next[0] <= 'z' && !strings.Contains(next, "_")
}

// isInList reports whether the number at i has another beside it, as in a list
// of ids or a position such as (429,7).
func (ts tokens) isInList(i int) bool {
	before := i >= 2 && ts[i-1].raw == "," && startsWithDigit(ts.word(i-2))
	after := i+2 < len(ts) && ts[i+1].raw == "," && startsWithDigit(ts.word(i+2))
	return before || after
}

// isAppended reports whether the status at i, which its label and reason extend
// to from..end, has brackets or a sentence to itself.
func (ts tokens) isAppended(from, i, end int) bool {
	if from == i || !ts.isBreak(end) {
		return false
	}
	for statusLabels[ts.word(from-1)] {
		from--
	}
	// Source code has such lines too, but in lower case.
	startsSentence := ts.word(from-1) == sentenceMark && ts[from].raw != ts[from].word
	return from > 0 && (startsSentence || strings.ContainsAny(ts[from-1].raw, "(["))
}

// endsStatus reports whether a status, with or without its reason, ends at token i.
func (ts tokens) endsStatus(i int) bool {
	const longest = 5 // a status, a break and three words
	for j := max(0, i-longest); j < i; j++ {
		if status, _, end := ts.statusAt(j); status != 0 && end == i {
			return true
		}
	}
	return false
}
