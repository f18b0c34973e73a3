package clienttest

import (
	"context"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
)

// A pipeNetwork joins a real HTTP server and client by in-memory connections.
type pipeNetwork struct {
	transport atomic.Pointer[http.Transport]
	server    *http.Server
	isDown    func() bool
	incoming  chan net.Conn
	closed    <-chan struct{} // when the server is
	conns     sync.Map        // the server's open ends, as keys
	serving   sync.WaitGroup
}

func newPipeNetwork(handler http.Handler, isDown func() bool, closed <-chan struct{}) *pipeNetwork {
	n := &pipeNetwork{isDown: isDown, incoming: make(chan net.Conn), closed: closed}
	n.transport.Store(n.newTransport())
	n.server = &http.Server{Handler: handler, ConnState: func(conn net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			n.conns.Delete(conn)
		}
	}}
	n.serving.Go(func() { _ = n.server.Serve(n) }) // it returns only when closed
	return n
}

func (n *pipeNetwork) newTransport() *http.Transport {
	return &http.Transport{DialContext: n.dial, MaxIdleConnsPerHost: 64}
}

// RoundTrip is the client's side of the network.
func (n *pipeNetwork) RoundTrip(req *http.Request) (*http.Response, error) {
	return n.transport.Load().RoundTrip(req)
}

func (n *pipeNetwork) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	if n.isDown() {
		// This is how package net reports a closed port.
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	}
	clientEnd, serverEnd := net.Pipe()
	select {
	case n.incoming <- serverEnd:
		return clientEnd, nil
	case <-n.closed:
		return nil, &net.OpError{Op: "dial", Net: "pipe", Err: net.ErrClosed}
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (n *pipeNetwork) dropConnections() {
	// A connection whose last reply is still being read is not idle yet. In the old pool the
	// next request might get it, and would then be in doubt by chance.
	n.transport.Swap(n.newTransport()).CloseIdleConnections()
	for conn := range n.conns.Range {
		_ = conn.(net.Conn).Close() // closing a pipe cannot fail
	}
}

func (n *pipeNetwork) close() {
	_ = n.server.Close() // closing a pipe cannot fail
	n.serving.Wait()
}

// Accept, Close and Addr make the network a net.Listener.

func (n *pipeNetwork) Accept() (net.Conn, error) {
	select {
	case conn := <-n.incoming:
		n.conns.Store(conn, nil)
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

func (*pipeNetwork) Close() error { return nil }

func (*pipeNetwork) Addr() net.Addr {
	return &net.UnixAddr{Net: "pipe", Name: "clienttest"}
}
