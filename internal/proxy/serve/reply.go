package serve

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

const (
	// keepAlive is the longest that a reply is silent, lest something on the way take it for dead.
	keepAlive = 15 * time.Second
	// writeTimeout bounds each write to a host.
	writeTimeout = 30 * time.Second
	// A host may fall maxBehind messages behind. Then a sender waits sendPatience for it, once.
	maxBehind    = 256
	sendPatience = time.Second
)

// A reply is the response to one HTTP request. It is plain JSON if the answer is all that there
// is to say and comes soon, and otherwise a stream of events.
type reply struct {
	stateless bool
	canStream bool
	answers   chan []wire.Message
	queue     chan wire.Message

	mu      sync.Mutex
	over    bool // no further message is taken
	lagging bool // the host has let a sender wait in vain
}

func newReply(r *http.Request) *reply {
	accept := strings.Join(r.Header.Values("Accept"), ",")
	return &reply{
		canStream: accept == "" || strings.Contains(accept, wire.EventStream) || strings.Contains(accept, "*/*"),
		answers:   make(chan []wire.Message, 1),
		queue:     make(chan wire.Message, maxBehind),
	}
}

// send queues a message, and reports whether it could. A host that does not read loses
// messages, but never its answer, and does not hold up the others who share its server.
func (out *reply) send(m wire.Message) bool {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.over || !out.canStream {
		return false
	}
	select {
	case out.queue <- m:
		out.lagging = out.lagging && len(out.queue) > 1
		return true
	default:
	}
	if out.lagging {
		return false
	}
	select {
	case out.queue <- m:
		return true
	case <-time.After(sendPatience):
		out.lagging = true
		return false
	}
}

// answer ends the reply. Call it at most once.
func (out *reply) answer(answers []wire.Message) { out.answers <- answers }

func (out *reply) end() {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.over = true
}

// write writes the reply to a frame, until it is answered or the host hangs up.
func (out *reply) write(w http.ResponseWriter, r *http.Request, frame wire.Frame) {
	defer out.end()
	events := eventWriter{w: w}
	if r.Method == http.MethodGet {
		events.comment()
	}
	silence := time.NewTicker(keepAlive)
	defer silence.Stop()
	for {
		select {
		case m := <-out.queue:
			events.event(m.Append(nil))
		case <-silence.C:
			if out.canStream {
				events.comment()
			}
		case answers := <-out.answers:
			out.finish(&events, frame, answers)
			return
		case <-r.Context().Done():
			return
		}
	}
}

func (out *reply) finish(events *eventWriter, frame wire.Frame, answers []wire.Message) {
	out.end()
	for len(out.queue) > 0 {
		events.event((<-out.queue).Append(nil))
	}
	switch {
	case events.begun:
		for _, answer := range answers {
			events.event(answer.Append(nil))
		}
	case len(answers) > 0:
		writeJSON(events.w, statusOf(answers[0], out.stateless), frame.Answer(answers))
	case out.canStream && slices.ContainsFunc(frame.Messages, wire.Message.IsRequest):
		events.comment() // a cancelled request gets a stream with nothing in it
	default:
		events.w.WriteHeader(http.StatusAccepted)
	}
}

// An eventWriter writes server-sent events. A write that fails ends the request's context.
type eventWriter struct {
	w     http.ResponseWriter
	begun bool
}

func (e *eventWriter) event(data []byte) { e.write("event: message\ndata: ", data) }

func (e *eventWriter) comment() { e.write(":", nil) }

func (e *eventWriter) write(start string, data []byte) {
	if !e.begun {
		e.begun = true
		e.w.Header().Set("Content-Type", wire.EventStream)
		e.w.Header().Set("Cache-Control", "no-cache, no-transform")
		e.w.Header().Set("X-Accel-Buffering", "no")
	}
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = io.WriteString(e.w, start)
	_, _ = e.w.Write(append(data, "\n\n"...))
	_ = control.Flush()
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a host that has gone needs no answer
}
