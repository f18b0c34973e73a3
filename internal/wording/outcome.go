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
func ReadOutcome(text string, echo *Echo) Outcome {
	text = withoutTraceback(ends(text))
	w := walker{text: text, tokens: split(text), echo: echo}
	var outcome Outcome
	for i := 0; i < len(w.tokens); {
		switch w.outputRoleAt(i) {
		case roleOutput:
			return outcome
		case roleExit:
			// A summary on a line of its own closes the output that stands above it.
			if strings.Contains(text[:w.tokens[i].start], "\n") {
				return Outcome{}
			}
		default:
		}
		if w.tokens[i].word == bodyMark && !w.isEcho(i, i+1) {
			outcome.Bodies = append(outcome.Bodies, w.tokens[i].raw)
		}
		phrase, end := w.tokens.phraseAt(outcomePhrases(), i)
		if phrase == nil || w.isEcho(i, end) {
			i++
			continue
		}
		outcome.PartlyDone = outcome.PartlyDone || phrase.role == roleDone
		outcome.Unknown = outcome.Unknown || phrase.role == roleUnknown
		i = end
	}
	return outcome
}

// outputRoleAt returns the role of the phrase at token i, unless it only names the call.
func (w *walker) outputRoleAt(i int) role {
	phrase, _ := w.tokens.phraseAt(phrases(), i)
	if phrase == nil || w.tokens.inOperation(i) {
		return roleHarmless
	}
	return phrase.role
}
