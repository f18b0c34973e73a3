package serve

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	// keepAlive is the longest that a reply is silent, lest something on the way take it for dead.
	keepAlive = 15 * time.Second
	// writeTimeout bounds each write to a host.
	writeTimeout = 30 * time.Second
	// sendPatience is how long a sender waits for a host that has fallen too far behind.
	sendPatience = time.Second
)

// A reply is the response to one HTTP request. It is plain JSON if the answer is all that there
// is to say and comes soon, and otherwise a stream of events.
type reply struct {
	stateless bool
	canStream bool
	answers   chan []rpc.Message
	queue     chan rpc.Message
	room      *proxy.Room // in the queue

	mu   sync.Mutex
	over bool // no further message is taken
}

func newReply(r *http.Request) *reply {
	accept := strings.Join(r.Header.Values("Accept"), ",")
	return &reply{
		canStream: accept == "" || strings.Contains(accept, rpc.EventStream) || strings.Contains(accept, "*/*"),
		answers:   make(chan []rpc.Message, 1),
		queue:     make(chan rpc.Message, proxy.MaxBacklog),
		room:      proxy.NewRoom(proxy.MaxBacklog, rpc.MaxMessage),
	}
}

// send queues a message, and reports whether it could. A host that does not read loses
// messages, but never its answer, and does not hold up the others who share its server.
func (out *reply) send(m rpc.Message) bool {
	out.mu.Lock()
	defer out.mu.Unlock()
	if out.over || !out.canStream || !out.room.Enter(m, sendPatience) {
		return false
	}
	out.queue <- m
	return true
}

// answer ends the reply. Call it at most once.
func (out *reply) answer(answers []rpc.Message) { out.answers <- answers }

func (out *reply) end() {
	out.mu.Lock()
	defer out.mu.Unlock()
	out.over = true
}

// write writes the reply to a frame, until it is answered or the host hangs up.
func (out *reply) write(w http.ResponseWriter, r *http.Request, frame rpc.Frame) {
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
			events.event(m.Line())
			out.room.Leave(m)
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

func (out *reply) finish(events *eventWriter, frame rpc.Frame, answers []rpc.Message) {
	out.end()
	for len(out.queue) > 0 {
		events.event((<-out.queue).Line())
	}
	switch {
	case events.begun:
		for _, answer := range answers {
			events.event(answer.Line())
		}
	case len(answers) > 0:
		writeJSON(events.w, statusOf(answers[0], out.stateless), frame.Answer(answers))
	case out.canStream && slices.ContainsFunc(frame.Messages, rpc.Message.IsRequest):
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

func (e *eventWriter) event(line []byte) { e.write("event: message\ndata: ", line) }

func (e *eventWriter) comment() { e.write(":\n", nil) }

func (e *eventWriter) write(start string, data []byte) {
	if !e.begun {
		e.begun = true
		e.w.Header().Set("Content-Type", rpc.EventStream)
		e.w.Header().Set("Cache-Control", "no-cache, no-transform")
		e.w.Header().Set("X-Accel-Buffering", "no")
	}
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = io.WriteString(e.w, start)
	_, _ = e.w.Write(append(data, '\n'))
	_ = control.Flush()
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a host that has gone needs no answer
}
