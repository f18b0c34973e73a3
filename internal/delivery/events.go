package delivery

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
)

const (
	eventStream = "text/event-stream"
	// maxHeldEvent is past go-sdk's default limit on an event, which then applies.
	maxHeldEvent = 17 << 20
)

// watchEvents returns a stream of server-sent events that shows each message to
// the observer. Owner is the attempt that the stream answers, or nil.
func (t *httpTransport) watchEvents(req *http.Request, body io.ReadCloser, owner *Attempt) io.ReadCloser {
	channel := channelOf(req)
	mayAnnounce := req.Method == http.MethodGet
	return &wholeEvents{Closer: body, lines: bufio.NewReader(body), see: func(event []byte) []byte {
		data := dataOf(event)
		if mayAnnounce && len(data) > 0 {
			mayAnnounce = false // only the first event does
			t.noteAnnouncement(req, event)
		}
		h := readHead(bytes.NewReader(data))
		if owner != nil {
			owner.note(func(seen *exchange) { seen.largestEvent = max(seen.largestEvent, len(event)) })
		}
		switch {
		case h.isResponse && owner != nil:
			owner.answered()
			if edited := owner.editResponse(data); edited != nil {
				return withData(event, edited)
			}
		case h.method != "":
			var m message
			_ = json.Unmarshal(data, &m) // a member of another shape names no request
			t.observer.received(channel, owner, m)
		}
		return event
	}}
}

// wholeEvents passes on a stream of server-sent events, less a last event that
// was cut short. To go-sdk the stream then merely ends without a response.
type wholeEvents struct {
	io.Closer
	lines *bufio.Reader
	see   func(event []byte) []byte // returns the event to pass on
	ready []byte
	err   error
}

func (w *wholeEvents) Read(p []byte) (int, error) {
	for len(w.ready) == 0 {
		if w.err != nil {
			return 0, w.err
		}
		w.ready, w.err = w.nextEvent()
		w.ready = w.see(w.ready)
	}
	n := copy(p, w.ready)
	w.ready = w.ready[n:]
	return n, nil
}

func (w *wholeEvents) nextEvent() ([]byte, error) {
	var event []byte
	for len(event) < maxHeldEvent {
		line, err := w.lines.ReadSlice('\n')
		event = append(event, line...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			// The line goes on.
		case err != nil && json.Valid(dataOf(event)):
			return event, err // some servers leave out the last blank line
		case err != nil:
			return nil, err
		case bytes.HasSuffix(event, []byte("\n\n")), bytes.HasSuffix(event, []byte("\n\r\n")):
			return event, nil
		}
	}
	return event, nil
}

func nameOfEvent(event []byte) string {
	for line := range bytes.Lines(event) {
		if name, ok := bytes.CutPrefix(line, []byte("event:")); ok {
			return string(bytes.TrimSpace(name))
		}
	}
	return ""
}

// dataOf joins the data lines of an event. It copies only if there are several.
func dataOf(event []byte) []byte {
	var parts [][]byte
	for line := range bytes.Lines(event) {
		if rest, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			parts = append(parts, rest)
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return bytes.Join(parts, nil)
}
