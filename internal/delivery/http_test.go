package delivery

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A pipes is a network in memory whose connections can die without a word.
type pipes struct {
	net.Listener
	arrivals chan net.Conn
	latest   *sleeper
}

type sleeper struct {
	net.Conn
	dead atomic.Bool
}

func (s *sleeper) Write(p []byte) (int, error) {
	if s.dead.Load() {
		return len(p), nil
	}
	return s.Conn.Write(p)
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p.latest = &sleeper{Conn: near}
	p.arrivals <- far
	return p.latest, nil
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p.arrivals; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Addr() net.Addr { return new(net.TCPAddr) }

func (p *pipes) Close() error {
	close(p.arrivals)
	return nil
}

func TestDeadHTTP2ConnectionIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var onlyHTTP2 http.Protocols
		onlyHTTP2.SetUnencryptedHTTP2(true)
		network := &pipes{arrivals: make(chan net.Conn)}
		server := &http.Server{Handler: http.NotFoundHandler(), Protocols: &onlyHTTP2}
		go func() { _ = server.Serve(network) }()
		defer server.Close()

		web := &http.Client{Transport: pinging(&http.Transport{DialContext: network.dial, Protocols: &onlyHTTP2}), Timeout: time.Hour}
		post := func() error {
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://127.0.0.1/mcp", http.NoBody)
			resp, err := web.Do(req)
			if err == nil {
				err = resp.Body.Close()
			}
			return err
		}
		if err := post(); err != nil {
			t.Fatal(err)
		}
		network.latest.dead.Store(true)
		began := time.Now()
		if lost, next := post(), post(); lost == nil || next != nil || time.Since(began) > time.Minute {
			t.Errorf("got %v and then %v, after %v", lost, next, time.Since(began))
		}
	})
}
