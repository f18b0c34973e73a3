package delivery

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpretry/mcpretry/internal/authtrace"
	"github.com/mcpretry/mcpretry/internal/redact"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	maxErrorBody = 64 << 10
	// errorBodyPatience bounds the wait for an error's body. The status stands without it.
	errorBodyPatience = 2 * time.Second
	// A request's id and method come before its params.
	maxRequestHead = 1 << 10

	// An HTTP/2 connection is pinged when it has been silent for pingAfter, and is closed if that
	// brings nothing for as long again.
	pingAfter = 15 * time.Second
)

// HTTP returns a transport that notes in each attempt what became of its POST.
func HTTP(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = DefaultBase()
	}
	if already, ok := base.(*httpTransport); ok {
		return already
	}
	return &httpTransport{base: base}
}

// NewClient returns the client for one session. It keeps the cookies by which a load balancer
// finds that session's server.
func NewClient(base http.RoundTripper) *http.Client {
	jar, _ := cookiejar.New(nil) // it never fails
	return &http.Client{Transport: HTTP(base), Jar: jar}
}

// DefaultBase returns [http.DefaultTransport], or while that is net/http's own, a copy that
// notices a dead connection. Otherwise every request, and every new session too, would go on
// using an HTTP/2 connection that died while the machine slept.
func DefaultBase() http.RoundTripper {
	if http.DefaultTransport != standardBase {
		return http.DefaultTransport
	}
	return pingingBase()
}

var (
	standardBase = http.DefaultTransport
	pingingBase  = sync.OnceValue(func() http.RoundTripper {
		standard, ok := standardBase.(*http.Transport)
		if !ok {
			return standardBase
		}
		return pinging(standard)
	})
)

func pinging(standard *http.Transport) *http.Transport {
	base := standard.Clone()
	base.HTTP2 = &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter}
	base.MaxIdleConnsPerHost = base.MaxIdleConns // so that parallel calls find their connections again
	return base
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
	noToken   *authtrace.NoToken // why the base gave it up, unsent or turned away
	toGET     bool               // it was redirected to a GET, which unlike a 307 can follow work done
	status    int                // set, with header and body, for a 4xx or a 5xx
	header    http.Header
	body      []byte
	reply     rpc.Message // that body holds, if any
}

func (t *httpTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	h := peek(req)
	resp, err := t.route(req, h)
	if err == nil && h.Method == rpc.Initialize {
		return t.watchHandshake(req, resp)
	}
	return resp, err
}

// route sends req as an attempt's own request, or else passes it on.
func (t *httpTransport) route(req *http.Request, h rpc.Message) (*http.Response, error) {
	if h.IsResponse() {
		t.observer.Answered(channelOf(req), h.ID)
	}
	attempt := From(req.Context())
	if attempt != nil && h.IsRequest() && attempt.covers(h.Method) {
		return t.carry(req, attempt, h)
	}

	if attempt != nil && req.Method == http.MethodPost && h.Method == "" && !h.IsResponse() {
		// It may be the call itself, made unreadable by a transport around this one.
		attempt.note(func(seen *exchange) { seen.strayPost = true })
	}
	resp, err := t.base.RoundTrip(req)
	if err == nil && rpc.MediaType(resp.Header) == rpc.EventStream {
		// Progress and changes can also come on the streams that no call owns.
		var owner *Attempt
		if attempt != nil && !attempt.isDial() && req.Header.Get("Last-Event-ID") != "" {
			owner = attempt // go-sdk is resuming the stream of its reply
		}
		t.watchEvents(req, resp, owner)
	}
	return resp, err
}

// carry sends an attempt's own request.
func (t *httpTransport) carry(req *http.Request, attempt *Attempt, call rpc.Message) (*http.Response, error) {
	attempt.sending(sighting{observer: &t.observer, endpoint: t.endpointOf(req)}, channelOf(req), func() bool {
		whole := rpc.Decode(bodyOf(req, math.MaxInt64)).Only()
		// If it cannot be read, the worse is assumed.
		return whole.Method == "" || rpc.Continues(whole.Params)
	})

	resp, departure, err := t.sendOnce(t.editPost(req, attempt))
	outcome := httpOutcome{hasSession: req.Header.Get(rpc.SessionHeader) != "", departure: departure}
	outcome.noToken, _ = errors.AsType[*authtrace.NoToken](err)
	if err == nil {
		// The answer's own request has the headers that a transport below this one added.
		outcome.record(resp, cmp.Or(resp.Request, req))
	}
	attempt.note(func(seen *exchange) {
		seen.last, seen.requestID = outcome, call.ID
		if call.Method == rpc.Discover {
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
		return nil, ErrBadResponse
	}
	if attempt.isDial() || !isStreamable(req) {
		if rpc.MediaType(resp.Header) == rpc.EventStream {
			rpc.EventsOf(resp)
		}
		return resp, nil
	}
	return t.contain(req, resp, attempt, call.ID)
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
	o.reply = rpc.SetBody(resp, string(o.body)).Only()
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach the base.
func (t *httpTransport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

// MetOlderTransport reports whether the latest POST of the dial under ctx failed as the
// specification says that it does at a server of the older SSE transport.
func MetOlderTransport(ctx context.Context) bool {
	attempt := From(ctx)
	if attempt == nil {
		return false
	}
	last := attempt.exchange().last
	return IsAboutProtocol(last.status) && last.reply.Refusal() == nil
}

// IsAboutProtocol reports whether a status is one with which servers refuse a transport or a
// protocol version that they do not speak.
func IsAboutProtocol(status int) bool {
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}

func isPassingStatus(status int) bool {
	return status == http.StatusTooManyRequests || status > http.StatusNotImplemented
}

// isStreamable tells streamable HTTP from the older SSE transport, whose POST
// expects no reply because that comes on another stream.
func isStreamable(req *http.Request) bool {
	return strings.Contains(req.Header.Get("Accept"), rpc.EventStream)
}

// isPage reports whether a successful answer is one for a person to read.
func isPage(resp *http.Response) bool {
	return resp.StatusCode == http.StatusOK && rpc.MediaType(resp.Header) == "text/html"
}

func channelOf(req *http.Request) string {
	return req.URL.Host + " " + req.Header.Get(rpc.SessionHeader)
}

// peek returns the start of the JSON-RPC message that req carries, if it carries one.
func peek(req *http.Request) rpc.Message {
	head, _ := rpc.Skim(bodyOf(req, maxRequestHead), "")
	return head
}

// bodyOf returns the start of a POST's body, or "" if that cannot be read twice.
func bodyOf(req *http.Request, limit int64) string {
	if req.Method != http.MethodPost || req.GetBody == nil {
		return ""
	}
	body, err := req.GetBody()
	if err != nil {
		return ""
	}
	defer body.Close()
	text, _ := io.ReadAll(io.LimitReader(body, limit)) // what is cut short does not decode
	return string(text)
}

// editPost returns the POST to send in place of the attempt's own, as task.go describes.
func (t *httpTransport) editPost(req *http.Request, attempt *Attempt) *http.Request {
	// The older SSE transport predates tasks.
	if !attempt.editsRequest() || !isStreamable(req) {
		return req
	}
	original := rpc.Decode(bodyOf(req, math.MaxInt64)).Only()
	serverAllows, _ := t.allowsTasks.Load(t.endpointOf(req))
	edited := attempt.editRequest(original, serverAllows == true)
	if edited == original {
		return req
	}
	body := edited.Line()
	_ = req.Body.Close() // a RoundTripper must, and it is in memory
	req = req.Clone(req.Context())
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if edited.Method != original.Method && req.Header.Get(rpc.MethodHeader) != "" {
		rpc.RepeatName(req.Header, edited)
	}
	return req
}
