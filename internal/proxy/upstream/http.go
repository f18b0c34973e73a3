package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/pause"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

const (
	// drainPatience is how long a stream has to end after its answer, so that its connection
	// can serve another request.
	drainPatience = time.Second
	// maxResumes bounds the tries in a row to resume a reply that bring nothing new.
	maxResumes = 5
)

var errNoAnswer = errors.New("the reply ended without an answer")

// A statusError is an HTTP status that is no success. The client has the details from
// client.HTTPTransport.
type statusError int

func (s statusError) Error() string {
	if s == http.StatusUnauthorized {
		return "HTTP status 401: the server wants a valid token, and the proxy does not support interactive OAuth"
	}
	return fmt.Sprintf("HTTP status %d", int(s))
}

// A streamable is the streamable HTTP transport.
type streamable struct {
	conn   *Conn
	server *Server

	mu        sync.Mutex
	sessionID string
	version   string // that the handshake settled on
}

func openStreamable(server *Server, unowned Handler) *Conn {
	c := newConn(unowned)
	c.transport = &streamable{conn: c, server: server}
	return c
}

func (t *streamable) newRequest(ctx context.Context, method string, body []byte) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, t.server.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", wire.EventStream)
	if method == http.MethodPost {
		req.Header.Set("Accept", "application/json, "+wire.EventStream)
		req.Header.Set("Content-Type", "application/json")
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sessionID != "" {
		req.Header.Set(wire.SessionHeader, t.sessionID)
	}
	if t.version != "" {
		req.Header.Set(wire.VersionHeader, t.version)
	}
	return req, nil
}

func (t *streamable) post(ctx context.Context, x *exchange) (*http.Response, error) {
	req, err := t.newRequest(ctx, http.MethodPost, x.Append(nil))
	if err != nil {
		return nil, err
	}
	t.server.mirror(req.Header, x)
	return t.server.httpClient().Do(req)
}

func (t *streamable) send(ctx context.Context, m wire.Message) error {
	resp, err := t.post(ctx, &exchange{Message: m, params: wire.ParseObject(m.Params)})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return statusError(resp.StatusCode)
	}
	return nil
}

func (t *streamable) call(ctx context.Context, x *exchange) (json.RawMessage, error) {
	// Once answered, the request must outlive ctx, or net/http would close its connection.
	request, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abort)()
	resp, err := t.post(request, x) //nolint:bodyclose // release closes it
	if err != nil {
		abort()
		return nil, err
	}
	defer t.release(resp, abort)

	if x.Method == wire.Initialize {
		t.mu.Lock()
		t.sessionID = resp.Header.Get(wire.SessionHeader)
		t.mu.Unlock()
	}
	var answer wire.Message
	if isEventStream(resp) {
		answer, err = t.readStream(request, resp.Body, x)
	} else {
		answer, err = t.readBody(resp)
	}
	switch {
	case err != nil:
		return nil, err
	case answer.Error != nil:
		return nil, refusalOf(answer.Error)
	default:
		return answer.Result, nil
	}
}

// release reads a reply to its end without holding up its answer.
func (t *streamable) release(resp *http.Response, abort func()) {
	finish := func() {
		_ = resp.Body.Close() // nothing was written to it
		abort()
	}
	draining := isEventStream(resp) && t.conn.start(func() {
		defer finish()
		defer time.AfterFunc(drainPatience, abort).Stop()
		defer t.conn.AfterEnd(abort)()
		_, _ = io.Copy(io.Discard, resp.Body) // a failure only costs the connection
	})
	if !draining {
		finish()
	}
}

func isEventStream(resp *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")) // a bad one is none that we know
	return mediaType == wire.EventStream && resp.StatusCode < http.StatusMultipleChoices
}

// readBody reads a reply that is not a stream.
func (t *streamable) readBody(resp *http.Response) (wire.Message, error) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return wire.Message{}, err
	}
	var answer wire.Message
	if messages := wire.Decode(body).Messages; len(messages) == 1 {
		answer = messages[0]
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		// The client's transport puts a stand-in where the server gave no JSON-RPC error.
		if refusal := refusalOf(answer.Error); delivery.WireError(refusal) != nil {
			return wire.Message{}, errors.Join(refusal, statusError(resp.StatusCode))
		}
		return wire.Message{}, statusError(resp.StatusCode)
	}
	if answer.Result == nil && answer.Error == nil {
		return wire.Message{}, delivery.ErrBadResponse
	}
	return answer, nil
}

// readStream reads a reply's events up to its answer. If the server numbers them, a reply
// that breaks off is resumed, which runs nothing again.
func (t *streamable) readStream(ctx context.Context, body io.Reader, x *exchange) (wire.Message, error) {
	var answer *wire.Message
	handle := func(m wire.Message) bool {
		isAnonymousError := m.ID == nil && m.Error != nil
		switch {
		case !m.IsResponse():
			t.conn.receive(x, m)
		case bytes.Equal(m.ID, x.ID), isAnonymousError:
			answer = &m
		}
		return answer == nil
	}

	var at place
	err := at.readEvents(body, handle)
	canResume := at.lastID != "" && !wire.IsStateless(wire.VersionIn(x.params))
	for fruitless := 0; canResume && answer == nil && err == nil && fruitless < maxResumes; fruitless++ {
		if !pause.For(ctx, cmp.Or(at.pause, defaultReopenPause)) {
			break
		}
		before := at.lastID
		if err = t.resume(ctx, &at, handle); at.lastID != before {
			fruitless = -1
		}
	}
	if answer == nil {
		return wire.Message{}, cmp.Or(err, errNoAnswer)
	}
	return *answer, nil
}

// resume reads on from a place in a reply. It returns an error if another try is of no use.
func (t *streamable) resume(ctx context.Context, at *place, handle func(wire.Message) bool) error {
	resp, err := t.get(ctx, at.lastID)
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	switch {
	case isEventStream(resp):
		return at.readEvents(resp.Body, handle)
	case isPassing(resp.StatusCode):
		return nil
	default:
		return errNoAnswer
	}
}

// isPassing reports whether a stream that is refused with this status may be had later. A
// conflict means that the server has yet to notice the loss of the last one.
func isPassing(status int) bool {
	return status == http.StatusConflict || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// get opens the session's own stream, or the one that had the event with lastID.
func (t *streamable) get(ctx context.Context, lastID string) (*http.Response, error) {
	req, err := t.newRequest(ctx, http.MethodGet, nil)
	if err != nil {
		return nil, err
	}
	if lastID != "" {
		req.Header.Set("Last-Event-ID", lastID)
	}
	return t.server.httpClient().Do(req)
}

func (t *streamable) close() {
	ctx, cancel := context.WithTimeout(context.Background(), farewellPatience)
	defer cancel()
	req, err := t.newRequest(ctx, http.MethodDelete, nil)
	if err != nil || req.Header.Get(wire.SessionHeader) == "" {
		return
	}
	// A server that does not hear of it lets the session expire.
	if resp, err := t.server.httpClient().Do(req); err == nil {
		_ = resp.Body.Close()
	}
}
