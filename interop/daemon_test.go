package interop

import (
	"net"
	"net/http"
	"os"
	"testing"
	"time"
)

// A daemon is a program serving HTTP on loopback, started again whenever it
// exits. The test owns the socket, so the port survives and a request made
// during a start waits for it.
type daemon struct {
	url       string
	transport *http.Transport
	kill      chan chan struct{}
}

func startDaemon(t *testing.T, p program) *daemon {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		t.Fatal(err)
	}

	d := &daemon{
		url:       "http://" + listener.Addr().String() + "/mcp",
		transport: &http.Transport{ResponseHeaderTimeout: time.Minute},
		kill:      make(chan chan struct{}),
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		defer socket.Close()
		d.supervise(t, p, socket)
	}()
	t.Cleanup(func() { <-stopped })
	return d
}

func (d *daemon) supervise(t *testing.T, p program, socket *os.File) {
	const maxStarts = 5 // more means that the program cannot start at all
	for range maxStarts {
		cmd := p.command(t.Context())
		cmd.ExtraFiles = []*os.File{socket}
		if err := cmd.Start(); err != nil {
			if t.Context().Err() == nil {
				t.Error(err)
			}
			return
		}
		exited := make(chan struct{})
		go func() {
			defer close(exited)
			_ = cmd.Wait() // it ends only by a crash or a kill
		}()
		select {
		case <-exited:
		case dead := <-d.kill:
			_ = cmd.Process.Kill() // it may have exited just now
			<-exited
			close(dead)
		}
	}
	t.Errorf("%v exited %d times", p.argv, maxStarts)
}

// restart kills the program, which then forgets its sessions.
func (d *daemon) restart() {
	dead := make(chan struct{})
	d.kill <- dead
	<-dead
	// A call written to a dead connection before net/http notices is rightly in
	// doubt, which would hide what the new process answers.
	d.transport.CloseIdleConnections()
}
