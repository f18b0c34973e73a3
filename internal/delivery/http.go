package delivery

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpretry/mcpretry/internal/redact"
)

const (
	maxErrorBody = 64 << 10
	// errorBodyPatience bounds the wait for an error's body. The status stands without it.
	errorBodyPatience = 2 * time.Second
	// A request's id and method come before its params.
	maxRequestHead = 1 << 10

	sessionHeader = "Mcp-Session-Id"
)

// HTTP returns a transport that notes in each attempt what became of its POST.
func HTTP(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport
	}
	if already, ok := base.(*httpTransport); ok {
		return already
	}
	return &httpTransport{base: base}
}

type httpTransport struct {
	base     http.RoundTripper
	observer Observer
	// tracesRequests means that the base has been seen to report to httptrace.
	tracesRequests atomic.Bool
	onHTTP1        sync.Map // a host, to whether it last answered over HTTP/1
	// allowsTasks maps an endpoint to whether its latest handshake allowed tasks.
	allowsTasks sync.Map
	// streams maps the URL that an open stream of the older SSE transport posts to, to its own.
	streams sync.Map
}

// An httpOutcome is what became of one POST.
type httpOutcome struct {
	hasSession bool // it carried a session's ID

	departure departure
	toGET     bool // it was redirected to a GET, which unlike a 307 can follow work done
	status    int  // set, with header and body, for a 4xx or a 5xx
	header    http.Header
	body      []byte
}

func (t *httpTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	h := peek(req)
	resp, err := t.route(req, h)
	if err == nil && h.method == methodInitialize {
		t.watchHandshake(req, resp)
	}
	return resp, err
}

// route sends req as an attempt's own request, or else passes it on.
func (t *httpTransport) route(req *http.Request, h head) (*http.Response, error) {
	if h.isResponse {
		t.observer.answered(channelOf(req), h.id)
	}
	attempt := From(req.Context())
	if attempt != nil && h.isCall() && attempt.covers(h.method) {
		return t.carry(req, attempt, h)
	}

	if attempt != nil && req.Method == http.MethodPost && h.method == "" && !h.isResponse {
		// It may be the call itself, made unreadable by a transport around this one.
		attempt.note(func(seen *exchange) { seen.strayPost = true })
	}
	resp, err := t.base.RoundTrip(req)
	if err == nil && mediaTypeOf(resp) == eventStream {
		// Progress and changes can also come on the streams that no call owns.
		var owner *Attempt
		if attempt != nil && !attempt.isDial() && req.Header.Get("Last-Event-ID") != "" {
			owner = attempt // go-sdk is resuming the stream of its reply
		}
		resp.Body = t.watchEvents(req, resp.Body, owner)
	}
	return resp, err
}

// carry sends an attempt's own request.
func (t *httpTransport) carry(req *http.Request, attempt *Attempt, call head) (*http.Response, error) {
	attempt.noteWire(&t.observer, t.endpointOf(req))
	t.observer.follow(attempt, channelOf(req))
	attempt.sending(func() bool { return continuesRound(req) })

	resp, departure, err := t.sendOnce(t.editPost(req, attempt))
	outcome := httpOutcome{hasSession: req.Header.Get(sessionHeader) != "", departure: departure}
	if err == nil {
		// The answer's own request has the headers that a transport below this one added.
		outcome.record(resp, cmp.Or(resp.Request, req))
	}
	attempt.note(func(seen *exchange) {
		seen.last, seen.requestID = outcome, call.id
		if call.method == "server/discover" {
			seen.discoveryFailed = err != nil || isPassingStatus(outcome.status)
		}
		if err == nil {
			seen.accepted = seen.accepted || resp.StatusCode < http.StatusMultipleChoices
		}
		if err == nil && resp.StatusCode/100 == 3 {
			seen.redirected = true
			seen.sentToSignIn = seen.sentToSignIn || leadsToSignIn(req.URL, resp.Header.Get("Location"))
		}
	})
	if err != nil {
		return nil, err
	}
	if outcome.status != 0 {
		// go-sdk may now ask a person to sign in, which is not the server's silence.
		attempt.answered()
	}
	if !isStreamable(req) && attempt.exchange().redirected && isPage(resp) {
		// The older SSE transport would take the page for the server's receipt, and wait for ever.
		_ = resp.Body.Close()
		return nil, errBadResponse
	}
	if attempt.isDial() || !isStreamable(req) {
		return resp, nil
	}
	return t.contain(req, resp, attempt, call.id)
}

// record keeps what an answer that is no success says, and leaves resp readable.
func (o *httpOutcome) record(resp *http.Response, req *http.Request) {
	if resp.StatusCode < http.StatusBadRequest {
		o.toGET = resp.StatusCode >= http.StatusMultipleChoices && resp.StatusCode < http.StatusTemporaryRedirect
		return
	}
	o.status, o.header = resp.StatusCode, resp.Header.Clone()
	body := resp.Body
	stall := time.AfterFunc(errorBodyPatience, func() { _ = body.Close() })
	o.body, _ = io.ReadAll(io.LimitReader(body, maxErrorBody)) // the status stands without it
	if stall.Stop() {
		_ = body.Close()
	}
	// Error pages quote the URL or a header, and a model is shown them.
	o.body = redact.Given{URL: req.URL, Header: req.Header}.Secrets().HideJSON(o.body)
	setBody(resp, o.body)
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach the base.
func (t *httpTransport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

func isPassingStatus(status int) bool {
	return status == http.StatusTooManyRequests || status > http.StatusNotImplemented
}

// isStreamable tells streamable HTTP from the older SSE transport, whose POST
// expects no reply because that comes on another stream.
func isStreamable(req *http.Request) bool {
	return strings.Contains(req.Header.Get("Accept"), eventStream)
}

// isPage reports whether a successful answer is one for a person to read.
func isPage(resp *http.Response) bool {
	return resp.StatusCode == http.StatusOK && mediaTypeOf(resp) == "text/html"
}

func channelOf(req *http.Request) string { return req.URL.Host + " " + req.Header.Get(sessionHeader) }

func mediaTypeOf(resp *http.Response) string {
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")) // a bad one is none that we know
	return mediaType
}

// peek returns the head of the JSON-RPC message that req carries, if it carries one.
func peek(req *http.Request) head {
	if req.Method != http.MethodPost || req.GetBody == nil {
		return head{}
	}
	body, err := req.GetBody()
	if err != nil {
		return head{}
	}
	defer body.Close()
	return readHead(io.LimitReader(body, maxRequestHead))
}

// continuesRound reports whether req is a later round of a call. If it cannot be
// read, it is taken to be.
func continuesRound(req *http.Request) bool {
	body, err := req.GetBody()
	if err != nil {
		return true
	}
	defer body.Close()
	var call struct{ Params round }
	return json.NewDecoder(body).Decode(&call) != nil || call.Params.continues()
}

func setBody(resp *http.Response, body []byte) {
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}
