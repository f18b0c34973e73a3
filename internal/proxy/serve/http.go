package serve

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/mcpretry/mcpretry/internal/proxy"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/workers"
)

// Path is where the proxy is served.
const Path = "/mcp"

// DefaultMaxSessions is the default of [Options.MaxSessions].
const DefaultMaxSessions = 100

const (
	// These bound the time that a host has for a request's header and for its body, and how
	// long a connection is kept between requests.
	headerTimeout     = 10 * time.Second
	bodyTimeout       = time.Minute
	connectionTimeout = 5 * time.Minute
	maxHeader         = 64 << 10
	// discardPatience is how long the rest of a body that is too large is read and dropped.
	discardPatience = 2 * time.Second
)

// Options configures [HTTP].
type Options struct {
	Access Access
	// MaxSessions bounds the hosts' sessions. Each has its own sessions with the servers, and
	// so its own children.
	MaxSessions int
}

// HTTP serves hosts on listener until ctx ends. Every open request is answered by then.
func HTTP(ctx context.Context, p *proxy.Proxy, listener net.Listener, opts Options) error {
	h := &handler{access: opts.Access, shared: p.OpenShared(), sessions: newSessions(p, cmp.Or(opts.MaxSessions, DefaultMaxSessions))}
	server := &http.Server{
		Handler:           h,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       connectionTimeout,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          log.New(io.Discard, "", 0), // it quotes what hosts send
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	workers.Within(closePatience, func() {
		h.sessions.closing.Go(h.shared.Close)
		h.sessions.close()
	})
	// The answers are on their way, and need only be written.
	lastWrites, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(lastWrites) != nil {
		_ = server.Close() // the listener is closed already
	}
	return err
}

type handler struct {
	access   Access
	sessions *sessions
	shared   *proxy.Host // for the requests of protocol versions that have no sessions
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if status, reason := h.access.check(r); status != 0 {
		if status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		refuse(w, status, reason)
		return
	}
	hasSession := r.Header.Get(rpc.SessionHeader) != ""
	switch {
	case strings.TrimSuffix(r.URL.Path, "/") != Path:
		refuse(w, http.StatusNotFound, "the proxy is at "+Path)
	case r.Method == http.MethodPost:
		h.post(w, r)
	case r.Method == http.MethodGet && hasSession:
		h.inSession(w, r, func(s *session) { s.watch(w, r) })
	case r.Method == http.MethodDelete && hasSession:
		h.inSession(w, r, func(s *session) {
			h.sessions.remove(s)
			w.WriteHeader(http.StatusNoContent)
		})
	default:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, http.StatusMethodNotAllowed, "without a session only POST is allowed")
	}
}

func (h *handler) inSession(w http.ResponseWriter, r *http.Request, serve func(*session)) {
	s := h.sessions.enter(r.Header.Get(rpc.SessionHeader))
	if s == nil {
		refuse(w, http.StatusNotFound, "session not found")
		return
	}
	defer h.sessions.leave(s)
	if !s.allowsVersion(r.Header.Get(rpc.VersionHeader)) {
		refuse(w, http.StatusBadRequest, "the "+rpc.VersionHeader+" header names an unsupported version")
		return
	}
	serve(s)
}

func (h *handler) post(w http.ResponseWriter, r *http.Request) {
	frame, ok := readFrame(w, r)
	if !ok {
		return
	}
	switch {
	case isStateless(r, frame):
		h.postStateless(w, r, frame)
	case isHandshake(frame):
		h.postHandshake(w, r, frame)
	case slices.ContainsFunc(frame.Messages, func(m rpc.Message) bool { return m.Method == rpc.Initialize }):
		refuse(w, http.StatusBadRequest, "initialize must be a request by itself")
	case r.Header.Get(rpc.SessionHeader) == "":
		refuse(w, http.StatusBadRequest, "the "+rpc.SessionHeader+" header is missing; start with initialize")
	default:
		h.inSession(w, r, func(s *session) { s.post(w, r, frame) })
	}
}

// isStateless reports whether a frame is of a protocol version that has no sessions.
func isStateless(r *http.Request, frame rpc.Frame) bool {
	if rpc.IsStateless(rpc.VersionIn(frame.Messages[0].Params)) {
		return true
	}
	wantsSession := isHandshake(frame) || r.Header.Get(rpc.SessionHeader) != ""
	return !wantsSession && rpc.IsStateless(r.Header.Get(rpc.VersionHeader))
}

func isHandshake(frame rpc.Frame) bool {
	return !frame.Batch && frame.Messages[0].Method == rpc.Initialize && frame.Messages[0].IsRequest()
}

// readFrame returns a request's body if it has a message. Otherwise it has answered.
func readFrame(w http.ResponseWriter, r *http.Request) (rpc.Frame, bool) {
	// A page may send any other type to any address without asking first.
	if rpc.MediaType(r.Header) != "application/json" {
		refuse(w, http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
		return rpc.Frame{}, false
	}
	if r.ContentLength > rpc.MaxMessage {
		refuseTooLarge(w, r)
		return rpc.Frame{}, false
	}

	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // net/http's own writer has deadlines
	body, err := io.ReadAll(io.LimitReader(r.Body, rpc.MaxMessage+1))
	if len(body) > rpc.MaxMessage {
		refuseTooLarge(w, r)
		return rpc.Frame{}, false
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, "the body could not be read")
		return rpc.Frame{}, false
	}
	_ = control.SetReadDeadline(time.Time{}) // or it would end the request's context

	frame := rpc.Decode(string(body))
	if len(frame.Messages) == 0 {
		writeJSON(w, http.StatusBadRequest, frame.Answer(frame.Refusals))
		return rpc.Frame{}, false
	}
	return frame, true
}

// refuseTooLarge answers at once, and then lets the host finish sending for a while. A host
// whose write is cut off sees a broken connection, and not the reason.
func refuseTooLarge(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex() // net/http's own writer can do all three
	w.Header().Set("Connection", "close")
	refuse(w, http.StatusRequestEntityTooLarge, rpc.ErrTooLarge.Error())
	_ = control.Flush()
	_ = control.SetReadDeadline(time.Now().Add(discardPatience))
	_, _ = io.Copy(io.Discard, r.Body)
}

func (h *handler) postHandshake(w http.ResponseWriter, r *http.Request, frame rpc.Frame) {
	s := h.sessions.open()
	if s == nil {
		w.Header().Set("Retry-After", "60")
		writeJSON(w, http.StatusServiceUnavailable,
			rpc.Failure(frame.Messages[0].ID, jsonrpc.CodeInternalError, "the proxy has too many sessions").Line())
		return
	}
	defer h.sessions.leave(s)

	answered := make(chan rpc.Message, 1)
	s.host.Take(context.Background(), proxy.Post{Frame: frame, Notify: s.send, Answer: func(answers []rpc.Message) { answered <- answers[0] }})
	answer := <-answered
	if answer.Error != "" || r.Context().Err() != nil {
		h.sessions.remove(s)
	} else {
		s.version.Store(answer.Result.Get("protocolVersion").Text())
		w.Header().Set(rpc.SessionHeader, s.id)
	}
	writeJSON(w, statusOf(answer, false), answer.Line())
}

func refuse(w http.ResponseWriter, status int, reason string) {
	writeJSON(w, status, rpc.Failure("", jsonrpc.CodeInvalidRequest, reason).Line())
}
