package wording

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/words"
)

// An error that stands in place of a result has one shape: a label that announces it, and then
// its cause. A label alone, such as "Unable to reproduce", may as well be a title or a state,
// unless it names the very thing that the tool was to do.

const (
	maxLabelBytes = 160
	maxErrorBytes = 4 << 10
)

var (
	labelEnd = regexp.MustCompile(`:[\s*{"A-Z]|:$|\n|\. | [-–—] `)
	// attachment matches the start of a page or a stack, which is all that makes an error long.
	attachment = regexp.MustCompile(`(?i)<html|\n\s+at \S`)
	// errorStems spare most successes from being taken apart.
	errorStems = []string{"err", "fail", "exception", "unable", "not", "couldn", "wrong", "40", "41", "42", "50", "52"}

	// After one of these and a colon, any cause will do.
	plainLabels = newForms(
		"error .", "error -ing|while|when|during", "failed to", "* api error", "* error|exception has? occurred", "something went wrong",
		"an? unexpected|unknown error", "tool execution|call? failed .",
	)
	// These also open titles and reports, so they count only before a known cause.
	weakLabels = newForms(
		"unable to", "could not", "couldn't|cannot", "http? #", "* failed $", "* failed with|for|on|after|to", "* * -error|-exception|failure $",
		"* -error|-exception #|-ing|in|on|at|from|with|code|status|response|while|when|during",
	)
	// These speak of errors, and announce none.
	mentions = newForms(
		"* * no|last|latest|previous|new|custom|mock|test|for|about|on|of|with|without|to|from|as * error|exception|failure",
		"# error", "health check",
	)
	topics        = newForms("error handling|tracking|reporting|logging|monitoring|alerting|grouping|sampling|matching|routing")
	pastOfFailure = newForms("failed|occurred|encountered|returned|responded|unexpected|unhandled|unauthorized|denied|refused|rejected|exceeded|limited|timed")
	noCause       = newForms(".", "0|none|null|false|n/a .", "no error|errors")
	// These labels hold their own cause, as HTTP clients write it.
	wholeMessages = newForms("* failed with http? status code? # .", "* error|failed : http|status # :", "fetch failed .")

	// These show that work was done after all, or that the text is a record or a log.
	signsOfSuccess = newForms(
		"^ so|but|and|then? created|added|saved|sent|posted|imported|inserted|wrote|opened|queued|scheduled|assigned|mapped",
		"^ * created|added|saved|imported|resolved|succeeded|successfully $", "^ * went through", "^ fixed in", "^ closed as|by",
		". done|updated|deleted|removed|completed|finished", ". id :", ". status : open|closed", ". info|warn|debug",
	)
	negation = newForms("* * not|no|never|nothing|none|cannot|can't|couldn't|wasn't|already|be|only|if|once|until|before")
)

// IsError reports whether text is nothing but an error, as a server writes one when it catches
// an exception: "Error: …", "Failed to create the order: …" or "Shop API error (502): …". A text
// that goes on to tell of work done is not, nor is one that repeats the call's arguments.
func IsError(text, tool string, echo Echo) bool {
	head, cause := text[:min(len(text), maxLabelBytes)], ""
	lower := strings.ToLower(head)
	if !slices.ContainsFunc(errorStems, func(stem string) bool { return strings.Contains(lower, stem) }) {
		return false
	}
	if len(text) > maxErrorBytes {
		bulk := attachment.FindStringIndex(text[:maxErrorBytes])
		if bulk == nil {
			return false
		}
		text = text[:max(bulk[1], len(head))]
	}
	if end := labelEnd.FindStringIndex(head); end != nil {
		head, cause = text[:end[0]], text[end[0]:]
	}
	label := split(head)
	isPlain := label.is(0, plainLabels)
	var announces bool
	switch {
	case label.onlyMentionsError(), echo.givesAll(text, cause):
	case label.is(0, wholeMessages), label.namesActionOf(tool):
		announces = true
	case isPlain && cause == ":":
		// The exception had no message.
		announces = true
	case split(cause).is(0, noCause):
	case isPlain && cause[0] == ':':
		announces = true
	case isPlain, label.is(0, weakLabels):
		announces = hasKnownCause(text, label)
	}
	// Work that the call itself has left half done makes a doubt of its failure, and no success.
	isBareError := len(label) == 1 && label[0].word == "error"
	isOwnFailure := isBareError || label.namesActionOf(tool)
	return announces && !hasSignOfSuccess(text, echo) && (isOwnFailure || !ReadOutcome(text, echo).PartlyDone)
}

// namesActionOf reports whether a label has the verb in a tool's name, as "Failed to create
// the card" and "Error creating it" have that of create_card.
func (ts tokens) namesActionOf(tool string) bool {
	return ts.is(0, operation) && slices.ContainsFunc(words.Split(tool), func(verb string) bool {
		if ts.word(0) == "error" {
			return ts.word(1) == strings.TrimSuffix(verb, "e")+"ing"
		}
		return ts.word(2) == verb
	})
}

func (ts tokens) onlyMentionsError() bool {
	// What follows "Failed to" names the call, in any words.
	if ts.is(0, operation) {
		return ts.is(0, topics)
	}
	for i := range ts.clauseEnd(0) {
		if isPastTense(ts[i].word) && !ts.is(i, pastOfFailure) {
			return true // as in "Error report created"
		}
	}
	return ts.is(0, mentions) || strings.HasPrefix(ts.word(0), "#")
}

// hasKnownCause reports whether text has a status, or gives a cause that is understood.
func hasKnownCause(text string, label tokens) bool {
	reading := Read(text, nil)
	// An exception that shows no more than its name, or blames its input, is mostly from a script
	// that the tool was given to run.
	if len(label) == 1 && isErrorName(label[0].word) && label[0].word != "error" {
		return slices.ContainsFunc(reading.Clues, func(c Clue) bool { return c.Code != label[0].raw })
	}
	return len(reading.Clues)+len(reading.Bodies) > 0 || reading.BlamesInput
}

// givesAll reports whether an argument is the cause in text, or its label and some of that cause.
func (e Echo) givesAll(text, cause string) bool {
	cause = strings.TrimLeft(cause, ": \n*")
	// A server may shorten a long value.
	isCause := len(cause) >= echoPrefixBytes && e.Repeats(strings.TrimRight(cause, ".…"))
	return isCause || e != nil && slices.Contains(e(), cause) || e.Covers(text, 0, min(len(text), len(text)-len(cause)+1))
}

// TellsOfSuccess reports whether text says that work was done, or is the output of a program.
func TellsOfSuccess(text string, echo Echo) bool {
	return hasSignOfSuccess(text, echo) || ReadOutcome(text, echo).PartlyDone
}

func hasSignOfSuccess(text string, echo Echo) bool {
	w := walker{text: ends(text), tokens: split(ends(text)), echo: echo}
	for i := range w.tokens {
		// A complaint lists the values that would do, as in "one of: open, closed, resolved".
		isChoice := i > 2 && w.tokens[i-1].raw == "," && w.tokens.isBreak(i-3) && w.tokens.isBreak(i+1)
		isSign := w.tokens.is(i, signsOfSuccess) && !w.tokens.is(i, negation) && !isChoice
		if w.closesOutput(i) || isSign && !w.isEcho(i, i+1) {
			return true
		}
	}
	return false
}
