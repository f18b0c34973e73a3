package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	// drainPatience is how long a stream has to end after its answer, so that its connection can
	// serve another request.
	drainPatience = time.Second
	// headStart is how long a request that has been written counts as on its way, unless its reply
	// begins. The next may take another connection, which the server could read first.
	headStart = 10 * time.Millisecond

	maxRedirects = 5
)

// A statusError is an HTTP status that is no success. The client has the details from
// client.HTTPTransport.
type statusError int

func (s statusError) Error() string {
	if s == http.StatusUnauthorized {
		return "HTTP status 401: the server wants a valid token, or a sign-in with `mcpretry login`"
	}
	return fmt.Sprintf("HTTP status %d", int(s))
}

// A streamable is the streamable HTTP transport.
type streamable struct {
	conn      *Conn
	server    *Server
	client    *http.Client
	sessionID atomic.Pointer[string]
}

func openStreamable(server *Server, client *http.Client, host Host) *Conn {
	client = new(*client)
	client.CheckRedirect = stayAtOrigin
	c := newConn(host)
	c.transport = &streamable{conn: c, server: server, client: client}
	return c
}

// stayAtOrigin follows no redirect that would take a call, its key and its credentials to another
// server. go-sdk's transports see to that themselves.
func stayAtOrigin(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// do makes a request in the session. It adds to header.
func (t *streamable) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, t.server.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if id := t.sessionID.Load(); id != nil {
		header.Set(rpc.SessionHeader, *id)
	}
	if header.Get(rpc.VersionHeader) == "" && t.conn.Version != "" {
		header.Set(rpc.VersionHeader, rpc.EncodeHeader(t.conn.Version))
	}
	req.Header = header
	return t.client.Do(req)
}

func (t *streamable) post(ctx context.Context, call *Call) (*http.Response, error) {
	header := http.Header{"Accept": {"application/json, " + rpc.EventStream}, "Content-Type": {"application/json"}}
	version := cmp.Or(rpc.VersionIn(call.Params), t.conn.Version)
	if rpc.IsStateless(version) && call.Method != "" {
		header.Set(rpc.VersionHeader, rpc.EncodeHeader(version))
		maps.Copy(header, call.Header)
		t.server.mirror.Repeat(header, call.Message, call.Covered)
	}
	return t.do(ctx, http.MethodPost, header, call.Line())
}

func (t *streamable) send(ctx context.Context, m rpc.Message) error {
	resp, err := t.post(ctx, &Call{Message: m})
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return statusError(resp.StatusCode)
	}
	return nil
}

func (t *streamable) call(ctx context.Context, call *Call) (rpc.JSON, error) {
	// Once answered, the request must outlive ctx, or net/http would close its connection.
	request, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, abort)()
	trace := &httptrace.ClientTrace{
		WroteRequest:         func(httptrace.WroteRequestInfo) { time.AfterFunc(headStart, call.Sent) },
		GotFirstResponseByte: call.Sent,
	}
	t.conn.host().AwaitRoom(ctx)
	resp, err := t.post(httptrace.WithClientTrace(request, trace), call) //nolint:bodyclose // release closes it
	if err != nil {
		abort()
		return "", err
	}
	defer t.release(resp, abort)

	if id := resp.Header.Get(rpc.SessionHeader); call.Method == rpc.Initialize && id != "" {
		t.sessionID.Store(&id)
	}
	var result rpc.JSON
	if isEventStream(resp) {
		result, err = t.readStream(request, resp, call)
	} else {
		result, err = readBody(resp)
	}
	if call.Method == rpc.ListTools && t.conn.meta != "" {
		t.server.mirror.Learn(result)
	}
	return result, err
}

// release reads a reply to its end without holding up its answer.
func (t *streamable) release(resp *http.Response, abort func()) {
	finish := func() {
		_ = resp.Body.Close() // nothing was written to it
		abort()
	}
	draining := isEventStream(resp) && t.conn.life.Go(func() {
		defer finish()
		defer time.AfterFunc(drainPatience, abort).Stop()
		defer context.AfterFunc(t.conn.life, abort)()
		_, _ = io.Copy(io.Discard, resp.Body) // a failure only costs the connection
	})
	if !draining {
		finish()
	}
}

func isEventStream(resp *http.Response) bool {
	return rpc.MediaType(resp.Header) == rpc.EventStream && resp.StatusCode < http.StatusMultipleChoices
}

// readBody reads a reply that is not a stream.
func readBody(resp *http.Response) (rpc.JSON, error) {
	body, err := rpc.ReadBody(resp)
	if err != nil {
		return "", err
	}
	switch answer, failed := body.Only(), resp.StatusCode >= http.StatusMultipleChoices; {
	case failed && answer.Refusal() != nil && delivery.WireError(answer.Refusal()) != nil:
		// The client's transport puts a stand-in where the server gave no JSON-RPC error.
		return "", errors.Join(answer.Refusal(), statusError(resp.StatusCode))
	case failed:
		return "", statusError(resp.StatusCode)
	case !answer.IsResponse():
		return "", delivery.ErrBadResponse
	default:
		return answer.Outcome()
	}
}

func (t *streamable) close() {
	if t.sessionID.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), farewellPatience)
	defer cancel()
	// A server that does not hear of it lets the session expire.
	if resp, err := t.do(ctx, http.MethodDelete, http.Header{}, nil); err == nil {
		_ = resp.Body.Close()
	}
}
