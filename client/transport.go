package client

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
)

const (
	maxErrorBody = 64 << 10
	// A request's id and method come before its params.
	maxRequestHead = 1 << 10
)

// HTTPTransport returns a transport for the HTTP client of an
// [mcp.StreamableClientTransport]. Nil means [http.DefaultTransport].
//
// It tells a [Client] what go-sdk drops: whether an attempt's POST was sent, its
// status, Retry-After, WWW-Authenticate and the first 64 KiB of an error body.
// It also keeps an error status or a broken reply from ending the session. It
// never retries, and it leaves every other request alone. Base must not retry
// either.
func HTTPTransport(base http.RoundTripper) http.RoundTripper {
	if base == nil {
		base = http.DefaultTransport
	}
	if already, ok := base.(*transport); ok {
		return already
	}
	return &transport{base}
}

type transport struct {
	base http.RoundTripper
}

// An exchange is what the transport saw of an attempt's latest POST. The zero
// value means that it saw none.
type exchange struct {
	posts        int
	earlierRound bool // an earlier POST of this attempt was not refused
	// discoveryFailed means that a dial's server/discover met a passing fault,
	// which makes go-sdk settle for an older protocol.
	discoveryFailed bool

	unsent      bool // no connection was made
	seeOther    bool // a redirect to a GET, which unlike a 307 can follow work done
	sessionGone bool // the server does not know the session
	status      int  // set, with header and body, unless it was a 2xx
	header      http.Header
	body        []byte
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	attempt := attemptOf(req.Context())
	if attempt == nil {
		return t.base.RoundTrip(req)
	}
	id, method := peekCall(req)
	isDial := attempt.params == nil
	if id == nil || !isDial && methodOf(attempt.params) != method {
		return t.base.RoundTrip(req)
	}

	last := attempt.exchange()
	seen := exchange{
		posts:           last.posts + 1,
		earlierRound:    last.earlierRound || last.posts > 0 && last.status == 0 && !last.unsent,
		discoveryFailed: last.discoveryFailed,
	}
	attempt.seen.Store(new(seen)) // in doubt until more is known
	defer attempt.seen.Store(&seen)

	resp, err := t.post(req, &seen)
	if method == "server/discover" {
		seen.discoveryFailed = err != nil || resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode > http.StatusNotImplemented
	}
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode >= http.StatusBadRequest:
		seen.recordFailure(req, resp)
		if !isDial && !seen.sessionGone {
			shieldFailure(resp, id, seen.body)
		}
		return resp, nil
	case resp.StatusCode >= http.StatusMultipleChoices:
		seen.posts, seen.earlierRound = last.posts, last.earlierRound
		seen.seeOther = resp.StatusCode < http.StatusTemporaryRedirect
		return resp, nil
	case isDial:
		return resp, nil
	default:
		return shieldReply(resp, id)
	}
}

// CloseIdleConnections lets [http.Client.CloseIdleConnections] reach the base.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

// post sends req, and notes in seen if it provably never left.
func (t *transport) post(req *http.Request, seen *exchange) (*http.Response, error) {
	// A base that ignores httptrace sets neither, and so proves nothing.
	var asked, connected atomic.Bool
	req = req.WithContext(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	// net/http replays a POST that has either header, if it can rewind the body.
	if req.Header["Idempotency-Key"] != nil || req.Header["X-Idempotency-Key"] != nil {
		req.GetBody = nil
	}
	resp, err := t.base.RoundTrip(req)
	seen.unsent = err != nil && !connected.Load() && (asked.Load() || isDialFailure(err))
	return resp, err
}

// recordFailure keeps a non-2xx answer, and leaves resp readable.
func (e *exchange) recordFailure(req *http.Request, resp *http.Response) {
	e.status, e.header = resp.StatusCode, resp.Header.Clone()
	e.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // the status stands without it
	_ = resp.Body.Close()
	setBody(resp, e.body)
	e.sessionGone = req.Header.Get("Mcp-Session-Id") != "" && deniesSession(e.status, e.body)
}

// deniesSession reports whether an answer to a request with a session ID says
// that the session is unknown. The specification asks for 404. Servers built on
// the TypeScript SDK's examples answer 400, with no code to tell it by.
func deniesSession(status int, body []byte) bool {
	reply, _ := decodeReply(body)
	if status == http.StatusNotFound {
		return !reply.blamesRequest()
	}
	text := strings.ToLower(string(body))
	return status == http.StatusBadRequest && !reply.hasID() &&
		(strings.Contains(text, "session") || strings.Contains(text, "not initialized"))
}

// peekCall returns the id and method of the JSON-RPC call that req carries. The
// id is nil for anything else: a notification, a response, an OAuth request.
func peekCall(req *http.Request) (id json.RawMessage, method string) {
	if req.Method != http.MethodPost || req.GetBody == nil {
		return nil, ""
	}
	body, err := req.GetBody()
	if err != nil {
		return nil, ""
	}
	defer body.Close()

	decoder := json.NewDecoder(io.LimitReader(body, maxRequestHead))
	if open, err := decoder.Token(); err != nil || open != json.Delim('{') {
		return nil, ""
	}
	for id == nil || method == "" {
		var value json.RawMessage
		name, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			return nil, ""
		}
		switch name {
		case "id":
			id = value
		case "method":
			_ = json.Unmarshal(value, &method) // it stays empty if it is no string
		}
	}
	return id, method
}

func setBody(resp *http.Response, body []byte) {
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
}
