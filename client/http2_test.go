package client_test

import (
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// The error codes of an HTTP/2 RST_STREAM.
const (
	protocolError = 1
	internalError = 2
	refusedStream = 7
)

// A resetListener changes the code with which Go's server resets an aborted stream.
type resetListener struct {
	net.Listener
	code byte
}

type resetConn struct {
	net.Conn
	code byte
}

func (l resetListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return resetConn{conn, l.code}, err
}

func (c resetConn) Write(p []byte) (int, error) {
	const frameSize = 13 // a header of 9 bytes, then the code in 4
	frames := bytes.Clone(p)
	for rest := frames; ; rest = rest[frameSize:] {
		i := bytes.Index(rest, []byte{0, 0, 4, 3, 0})
		if i < 0 || len(rest) < i+frameSize {
			return c.Conn.Write(frames)
		}
		if rest = rest[i:]; rest[frameSize-1] == internalError {
			rest[frameSize-1] = c.code
		}
	}
}

// listenHTTP2 serves handler over HTTP/2 without TLS, and returns a transport to match.
func listenHTTP2(t *testing.T, handler http.Handler, resetCode byte) (*httptest.Server, *http.Transport) {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	endpoint := httptest.NewUnstartedServer(handler)
	endpoint.Config.Protocols, endpoint.Config.ErrorLog = &protocols, log.New(io.Discard, "", 0)
	endpoint.Listener = resetListener{endpoint.Listener, resetCode}
	endpoint.Start()
	transport := &http.Transport{Protocols: &protocols}
	t.Cleanup(func() {
		transport.CloseIdleConnections()
		endpoint.CloseClientConnections()
		endpoint.Close()
	})
	return endpoint, transport
}

func TestNetHTTPDoesNotReplayAfterAProtocolError(t *testing.T) {
	server := newServer(t, nil)
	endpoint, transport := listenHTTP2(t, server, protocolError)
	c := connect(t, dialHTTP(endpoint.URL, stateless, client.HTTPTransport(transport)), &client.Options{Retry: quick})
	server.Script("send", clienttest.LoseReply())
	wantEnding(t, c.Do(t.Context(), call("send", "")), ending{classify.Stop, "connection_lost", 1, true})
	wantEqual(t, "executions", server.Executions("send"), 1)
}

func TestRefusedStreamWasNeverSent(t *testing.T) {
	server := newServer(t, nil)
	endpoint, transport := listenHTTP2(t, server, refusedStream)
	c := connect(t, dialHTTP(endpoint.URL, stateless, client.HTTPTransport(transport)), &client.Options{Retry: quick})
	refuse := clienttest.Handle(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	server.Script("send", refuse)
	wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(1))
	server.Script("send", times(8, refuse)...)
	wantEnding(t, c.Do(t.Context(), call("send", "")), succeeded(2))
	wantEqual(t, "executions", server.Executions("send"), 2)
}

// A gateway ends a connection after so many requests, and ignores those that were on their way.
func TestGoAwayPutsNoCallInDoubt(t *testing.T) {
	server := newServer(t, nil)
	endpoint, transport := listenHTTP2(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(server.Requests("send"))%16 == 0 {
			w.Header().Set("Connection", "close")
		}
		server.ServeHTTP(w, r)
	}), internalError)
	c := connect(t, dialHTTP(endpoint.URL, stateless, client.HTTPTransport(transport)), &client.Options{Retry: quick})
	inParallel(16, func(int) {
		for range 10 {
			outcome := c.Do(t.Context(), call("send", ""))
			if outcome.Err() != nil {
				t.Errorf("%v: %v", outcome, outcome.Cause())
			}
		}
	})
	wantEqual(t, "executions", server.Executions("send"), 160)
}
