package wording

import "strings"

// An Outcome is what the text of a failure says of the work itself.
type Outcome struct {
	// PartlyDone means that some of the work was done.
	PartlyDone bool
	// Unknown means that the writer does not know whether it was.
	Unknown bool
	// Bodies are all the JSON objects in the text, which may say more.
	Bodies []string
}

// ReadOutcome returns what text says of the work, apart from what repeats the
// call's arguments or is a program's output. Unlike [Read] it goes on past a
// complaint and into advice, since that is where such words stand.
func ReadOutcome(text string, echo Echo) Outcome {
	text = withoutTraceback(ends(text))
	w := walker{text: text, tokens: split(text), echo: echo}
	var outcome Outcome
	for i := 0; i < len(w.tokens); i++ {
		switch {
		case w.closesOutput(i):
			return Outcome{}
		case w.roleAt(i) == roleOutput:
			return outcome
		case w.tokens[i].word == bodyMark && !w.isEcho(i, i+1):
			outcome.Bodies = append(outcome.Bodies, w.tokens[i].raw)
		}
		if phrase, end := w.tokens.phraseAt(outcomePhrases(), i); end > 0 && !w.isEcho(i, end) {
			outcome.PartlyDone = outcome.PartlyDone || phrase.role == roleDone
			outcome.Unknown = outcome.Unknown || phrase.role == roleUnknown
			i = end - 1
		}
	}
	return outcome
}

// closesOutput reports whether token i starts a summary on a line of its own, which
// shows that what stands above it is a program's output.
func (w *walker) closesOutput(i int) bool {
	return strings.Contains(w.text[:w.tokens[i].start], "\n") && w.roleAt(i) == roleExit
}

// roleAt returns the role of the phrase at token i, unless it only names the call.
func (w *walker) roleAt(i int) role {
	if phrase, end := w.tokens.phraseAt(phrases(), i); end > 0 && !w.tokens.inOperation(i) {
		return phrase.role
	}
	return ""
}
