package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

const (
	// progressWidth keeps a line of progress from wrapping, after which it could not be redrawn.
	progressWidth = 79
	eraseLine     = "\r\x1b[K"
)

// A progressLine shows a job's progress. On a terminal it is one line that is redrawn.
// Elsewhere it is a line for each change.
type progressLine struct {
	w          io.Writer
	server     *server
	onTerminal bool
	began      time.Time
	shown      string
}

func newProgressLine(w io.Writer, server *server) *progressLine {
	line := &progressLine{w: w, server: server, began: time.Now()}
	if file, ok := w.(*os.File); ok {
		info, err := file.Stat()
		line.onTerminal = err == nil && info.Mode()&os.ModeCharDevice != 0 && os.Getenv("TERM") != "dumb"
	}
	return line
}

func (l *progressLine) show(p client.Progress) {
	text := l.describe(p)
	switch {
	case l.onTerminal:
		fmt.Fprintf(l.w, "%s%.*s", eraseLine, progressWidth, fmt.Sprintf("%v %s", time.Since(l.began).Round(time.Second), text))
	case text != l.shown:
		fmt.Fprintln(l.w, text)
	}
	l.shown = text
}

func (l *progressLine) describe(p client.Progress) string {
	parts := []string{"waiting"}
	if p.Percent > 0 {
		parts = append(parts, fmt.Sprintf("%.0f%%", p.Percent))
	}
	for _, words := range []string{p.State, p.Message} {
		// Standard error is often a log, and an ID may be a secret. A very short one is not.
		if id := p.Job.ID(); len(id) >= 8 {
			words = strings.ReplaceAll(words, id, "[job]")
		}
		if words = strings.Join(strings.Fields(l.server.clean(words)), " "); words != "" {
			parts = append(parts, escapeControls(words))
		}
	}
	if p.Trouble.Class != 0 {
		parts = append(parts, fmt.Sprintf("no news (%v)", p.Trouble))
	}
	return strings.Join(parts, ": ")
}

func (l *progressLine) end() {
	if l.onTerminal && l.shown != "" {
		fmt.Fprint(l.w, eraseLine)
	}
}

// openHandle returns the handle of a job whose end was not seen, or "".
func openHandle(outcome client.Outcome, waited bool) string {
	if waited && !outcome.Unknown {
		return ""
	}
	text, _ := outcome.Job().MarshalText() // it cannot fail
	return string(text)
}

// printJobAdvice says what can be done about a job whose end was not seen.
func printJobAdvice(w io.Writer, outcome client.Outcome, waited bool) {
	switch succeeded := outcome.Class == classify.Success; {
	case outcome.Code == client.CodeJobRunning, outcome.Code == client.CodeJobBlocked:
		fmt.Fprintln(w, "the job was not canceled; to go on waiting, give its handle to --resume")
	case succeeded && !waited && !outcome.Job().IsZero():
		fmt.Fprintln(w, "the call has started a job; --wait would follow it to its end")
	case succeeded && waited && outcome.Job().IsZero() && outcome.JobID() != "":
		fmt.Fprintln(w, "the result names a job, which was not followed; describe it with --job or in a config file")
	}
}
