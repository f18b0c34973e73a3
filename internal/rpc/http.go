package rpc

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
)

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

// eventBuffer is small because each call that is under way has one.
const eventBuffer = 16 << 10

// MediaType returns the type that a header gives its body, or "" if that is malformed.
func MediaType(header http.Header) string {
	mediaType, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return mediaType
}

// A Body is an HTTP body in plain JSON that has been read and decoded, and can be read again.
type Body struct {
	io.ReadCloser
	Frame
	Text string
}

// SetBody gives a response this text as its body.
func SetBody(resp *http.Response, text string) *Body {
	body := &Body{io.NopCloser(strings.NewReader(text)), Decode(text), text}
	resp.Body, resp.ContentLength = body, int64(len(text))
	return body
}

// ReadBody reads and closes a response's body, and puts a [Body] in its place, so that the
// layers above need not decode it again.
func ReadBody(resp *http.Response) (*Body, error) {
	if body, ok := resp.Body.(*Body); ok {
		return body, nil
	}
	defer resp.Body.Close()
	if resp.ContentLength > MaxReply {
		return nil, ErrTooLarge
	}
	text := borrowBuffer()
	defer buffers.Put(text)
	switch size, err := text.ReadFrom(io.LimitReader(resp.Body, MaxReply+1)); {
	case err != nil:
		return nil, err
	case size > MaxReply:
		return nil, ErrTooLarge
	default:
		return SetBody(resp, text.String()), nil
	}
}

// An Event is a server-sent event.
type Event struct {
	Name, ID, Retry, Data string
	// Messages are those in Data.
	Messages []Message
	// Size is the event's size in bytes, and over [MaxReply] if that ends the stream.
	Size int
}

// Events is an HTTP body of server-sent events. Read gives them again in the plainest form,
// which is all that some libraries accept, and without a last one that was cut short.
type Events struct {
	io.Closer
	lines    lineReader
	watchers []func(*Event)
	ready    bytes.Buffer
	err      error
}

// EventsOf puts an [Events] in the place of a response's body, unless one is there.
func EventsOf(resp *http.Response) *Events {
	events, ok := resp.Body.(*Events)
	if !ok {
		events = &Events{Closer: resp.Body, lines: lineReader{in: bufio.NewReaderSize(resp.Body, eventBuffer), limit: MaxReply, inEvents: true}}
		resp.Body = events
	}
	return events
}

// Watch shows each event to see, which may change it, before it is passed on.
func (s *Events) Watch(see func(*Event)) { s.watchers = append(s.watchers, see) }

// Next returns the next event, or else why the stream has ended.
func (s *Events) Next() (*Event, error) {
	if s.err != nil {
		return nil, s.err
	}
	var event *Event
	event, s.err = s.parse()
	for _, see := range s.watchers {
		see(event)
	}
	// Some servers leave out the last blank line.
	if s.err != nil && event.Messages == nil {
		return nil, s.err
	}
	return event, nil
}

// parse reads up to a blank line, or to an error.
func (s *Events) parse() (*Event, error) {
	event := new(Event)
	var data []string
	for {
		l, err := s.lines.next()
		if event.Size += len(l.text) + 1; l.isTooLong() || event.Size > MaxReply {
			return &Event{Size: MaxReply + 1}, ErrTooLarge
		}
		field, value, _ := strings.Cut(strings.TrimPrefix(l.text, byteOrderMark), ":")
		switch value = strings.TrimPrefix(value, " "); field {
		case "event":
			event.Name = value
		case "id":
			event.ID = value
		case "retry":
			event.Retry = value
		case "data":
			data = append(data, value)
		}
		if l.text == "" || err != nil {
			if event.Data = strings.Join(data, "\n"); event.Data != "" {
				event.Messages = Decode(event.Data).Messages
			}
			return event, err
		}
	}
}

func (s *Events) Read(p []byte) (int, error) {
	if s.ready.Len() == 0 {
		event, err := s.Next()
		if err != nil {
			return 0, err
		}
		data := strings.ReplaceAll(strings.TrimSuffix(event.Data, "\n"), "\n", "\ndata: ")
		for _, field := range [][2]string{{"event", event.Name}, {"id", event.ID}, {"retry", event.Retry}, {"data", data}} {
			if field[1] != "" {
				fmt.Fprintf(&s.ready, "%s: %s\n", field[0], field[1])
			}
		}
		s.ready.WriteString("\n")
	}
	return s.ready.Read(p)
}
