package delivery

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// net/http sends a POST again by itself if it can rewind the body. Mostly that is
// right, because the server has promised that it ignored the first. But it also
// does so after an HTTP/2 PROTOCOL_ERROR, and for any request with an
// Idempotency-Key header, when the tool may have run. This file takes the rewind
// away, and makes the harmless replays itself.

// maxReplays bounds the replays of one POST, after which the client's own waits apply.
const maxReplays = 5

var errNoReplay = errors.New("the request may have run, and is not sent again")

// A departure says whether a POST may have reached a server.
type departure uint8

const (
	mayHaveLeft   departure = iota
	foundNoServer           // it got no connection, or one to a server that has promised to ignore it
	heldBack                // the base failed without asking for a connection
)

// sendOnce sends req so that a server acts on it at most once.
func (t *httpTransport) sendOnce(req *http.Request) (*http.Response, departure, error) {
	body := req.Body
	for replays := 0; ; replays++ {
		resp, departure, err := t.post(req, body)
		if err == nil || !serverIgnored(err) {
			return resp, departure, err
		}
		if replays == maxReplays {
			return nil, foundNoServer, err
		}
		if body, err = req.GetBody(); err != nil {
			return nil, foundNoServer, err
		}
	}
}

func (t *httpTransport) post(original *http.Request, body io.ReadCloser) (*http.Response, departure, error) {
	// A base that ignores httptrace sets none of these, and so proves nothing.
	var asked, connected, overHTTP2, wroteKeyHeader atomic.Bool
	req := original.WithContext(httptrace.WithClientTrace(original.Context(), &httptrace.ClientTrace{
		GetConn: func(string) { asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
		WroteHeaderField: func(name string, _ []string) {
			if name == ":method" {
				overHTTP2.Store(true)
			}
			if isKeyHeader(name) {
				wroteKeyHeader.Store(true)
			}
		},
	}))
	req.Body, req.GetBody = body, nil
	if t.replaysOnlyUnwritten(req) {
		req.GetBody = func() (io.ReadCloser, error) {
			// The host may have changed its protocol, or a transport below may have added the header.
			if overHTTP2.Load() || wroteKeyHeader.Load() {
				return nil, errNoReplay
			}
			return original.GetBody()
		}
	}

	resp, err := t.base.RoundTrip(req)
	if connected.Load() {
		t.tracesRequests.Store(true)
	}
	if err == nil {
		t.onHTTP1.Store(req.URL.Host, resp.ProtoMajor == 1)
		return resp, mayHaveLeft, nil
	}
	if overHTTP2.Load() {
		t.onHTTP1.Store(req.URL.Host, false)
	}
	switch {
	case connected.Load():
		return nil, mayHaveLeft, err
	case asked.Load(), isDialFailure(err):
		return nil, foundNoServer, err
	case t.tracesRequests.Load():
		return nil, heldBack, err
	default:
		return nil, mayHaveLeft, err
	}
}

// replaysOnlyUnwritten reports whether net/http would replay req only if none of it
// was written. That is worth keeping, since its error does not tell that case.
func (t *httpTransport) replaysOnlyUnwritten(req *http.Request) bool {
	for name := range req.Header {
		if isKeyHeader(name) {
			return false
		}
	}
	onHTTP1, _ := t.onHTTP1.Load(req.URL.Host)
	return onHTTP1 == true
}

// isKeyHeader reports whether a header makes net/http take a POST for safe to replay.
func isKeyHeader(name string) bool { return name == "Idempotency-Key" || name == "X-Idempotency-Key" }
