package wording

import (
	"slices"
	"strings"
)

// openingBytes is enough of a text to hold the label of an error.
const openingBytes = 128

// The words of a text's first clause, by what they say of it.
var (
	// These name an error, but also what a tool for tracking errors works on.
	errorNouns = Set("error exception failure")
	errorTopic = Set("handling tracking reporting logging monitoring alerting grouping sampling setting")
	// A clause in which one of these comes before "error" only mentions it.
	mentionWords = Set("no last latest previous new for about on of with without to from as")
	// These lead from "error" on to its particulars.
	linkWords = Set("in on at to for from with while when during after because due code status response")
	// Any other past tense tells of something that the tool did.
	pastOfFailure = Set(`failed occurred encountered returned responded unexpected unhandled unauthorized denied refused
		rejected exceeded limited timed`)
	doneWords = Set(`done successfully created updated deleted removed added saved sent posted imported inserted
		wrote written completed finished queued scheduled`)
)

// IsError reports whether text is nothing but an error, as a server writes one
// when it catches an exception: "Error: …", "Failed to create the order: …" or
// "Shop API error (502): …". A text that goes on to tell of work done is not,
// nor is one that repeats the call's arguments.
func IsError(text string, echo *Echo) bool {
	opening := split(text[:min(len(text), openingBytes)])
	label := opening[:opening.clauseEnd(0)]
	form := formOf(label)
	if form == noError {
		return false
	}
	w := walker{text: text, tokens: split(text), echo: echo}
	if w.repeatsCall(len(label)) || w.tokens.reportsWork(form, len(label)) || ReadOutcome(text, echo).PartlyDone {
		return false
	}
	if form != mayBeError {
		return true
	}
	reading := Read(text, echo)
	return reading.BlamesInput || len(reading.Clues) > 0
}

// An errorForm says how surely the first clause of a text announces an error.
type errorForm int

const (
	noError    errorForm = iota
	mayBeError           // "Shop API error", if a known cause follows
	inability            // "Could not send the message"
	plainError           // "Error", "Error sending the message"
)

func formOf(label tokens) errorForm {
	first, second := label.word(0), label.word(1)
	switch first + " " + second {
	case "failed to", "unable to", "could not", "something went":
		return inability
	}
	if first == "couldn't" || first == "cannot" {
		return inability
	}
	if slices.ContainsFunc(label, tellsOfWork) {
		return noError
	}
	namesAttempt := strings.HasSuffix(second, "ing") && !errorTopic[second] || second == "while" || second == "when"
	happened := slices.ContainsFunc(label, func(t token) bool { return t.word == "occurred" })
	at := slices.IndexFunc(label, func(t token) bool { return errorNouns[t.word] || isErrorName(t.word) || t.word == "failed" })
	isLast := at == len(label)-1
	switch {
	case first == "error" && (len(label) == 1 || namesAttempt):
		return plainError
	case at < 0:
		return onlyIfStatus(label)
	case slices.ContainsFunc(label[:at], func(t token) bool { return mentionWords[t.word] }):
		return noError
	case happened, isLast && label.word(at-1) == "api", isLast && at > 0 && label.word(at) == "failed":
		return plainError
	case !isLast && !linkWords[label.word(at+1)] && !startsWithDigit(label.word(at+1)) && !namesAttempt:
		// The word only describes the next, as in "Exception rule".
		return noError
	}
	return mayBeError
}

// onlyIfStatus recognises a text that opens with an HTTP status, as in "HTTP 502".
func onlyIfStatus(label tokens) errorForm {
	const withItsLabel = 2
	for i := range min(len(label), withItsLabel) {
		if status, _, _ := label.statusAt(i); status != 0 {
			return mayBeError
		}
	}
	return noError
}

func tellsOfWork(t token) bool { return isPastTense(t.word) && !pastOfFailure[t.word] }

// repeatsCall reports whether the label, or all that follows it, is an argument.
func (w *walker) repeatsCall(labelEnd int) bool {
	end := len(w.tokens)
	if w.tokens.isBreak(end - 1) {
		end--
	}
	rest := labelEnd + 1
	// A single word after the label may be the name that the error is about.
	const fewestWords = 2
	return w.isEcho(0, min(end, rest+1)) || end-rest >= fewestWords && w.isEcho(rest, end)
}

// reportsWork reports whether what follows the label takes the error back, as in
// "Error: none", "Tests failed: 2" or "Could not find the page, so created it".
func (ts tokens) reportsWork(form errorForm, labelEnd int) bool {
	cause := ts.word(labelEnd + 1)
	isCount := startsWithDigit(cause) && errorStatus(cause) == 0 && ts.word(labelEnd-1) == "failed"
	if (isCount || cause == "0" || cause == "none" || cause == "null" || cause == "false") && ts.isBreak(labelEnd+2) {
		return true
	}
	// After a colon comes the cause, in words of its own.
	causeFollows := labelEnd < len(ts) && ts[labelEnd].raw == ":"
	for i := labelEnd; i < len(ts); i++ {
		startsSentence := ts.word(i-1) == sentenceMark
		if doneWords[ts[i].word] && (startsSentence || form == inability && !causeFollows) {
			return true
		}
	}
	return false
}
