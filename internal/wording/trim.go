package wording

import (
	"regexp"
	"strings"
)

// How much of a long text is read. The end matters because a traceback gives
// its cause there, and a program its exit code.
const (
	headBytes = 3 << 10
	tailBytes = 1 << 10
)

// ends returns the start of text and its last whole lines.
func ends(text string) string {
	if len(text) <= headBytes+tailBytes {
		return text
	}
	_, lastLines, _ := strings.Cut(text[len(text)-tailBytes:], "\n")
	return text[:headBytes] + "\n" + lastLines
}

// withoutTraceback drops the frames of a stack trace, which quote source code.
// If the frames are of a script that the tool was given to run, the exception
// below them is that script's output, and goes too.
func withoutTraceback(text string) string {
	var kept strings.Builder
	inPython := false
	for line := range strings.Lines(text) {
		content := strings.TrimLeft(line, " \t")
		indented := len(content) < len(line)
		switch {
		case scriptFrame.MatchString(content):
			return kept.String()
		case indented && inPython, indented && strings.HasPrefix(content, "at "):
			continue
		}
		inPython = strings.Contains(line, "Traceback (most recent call last)")
		kept.WriteString(line)
	}
	return kept.String()
}

var (
	scriptFrame = regexp.MustCompile(`^(?:File "<(?:string>"|stdin>"|exec>"|ipython)|Cell In\[)`)

	waitsForElement = regexp.MustCompile(`waiting for (?:locator|getBy)`)
	actsOnPage      = regexp.MustCompile(`performing |navigat`)
	isObstructed    = regexp.MustCompile(`element is not |intercepts pointer events|outside of the viewport|resolved to hidden`)
)

// isElementWait reports whether text is a browser's log of waiting in vain for
// an element. That is worded as a timeout, but nothing was done to the page,
// and the cure is another selector.
func isElementWait(text string) bool {
	head, log, _ := strings.Cut(text, "Call log:")
	// An element that was found and ready may have been acted on with no line to say so.
	ready := strings.Contains(log, "resolved to") && !isObstructed.MatchString(log)
	return strings.Contains(head, "Timeout") && waitsForElement.MatchString(log) && !actsOnPage.MatchString(log) && !ready
}
