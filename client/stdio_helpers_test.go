package client_test

import (
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

const relayVariable = "MCPRETRY_TEST_RELAY"

// relay is the child process of the stdio tests. It joins its standard streams
// to the test's server, so that the server's counts outlive the child.
func relay(address string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.Close()
	}()
	_, _ = io.Copy(os.Stdout, conn)
}

// A stdioHost starts real child processes that speak for a server.
type stdioHost struct {
	listener net.Listener
	version  string

	mu       sync.Mutex
	children []*exec.Cmd
	conns    []net.Conn
}

func newStdioHost(t *testing.T, server *clienttest.Server, version string) *stdioHost {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	host := &stdioHost{listener: listener, version: version}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			host.mu.Lock()
			host.conns = append(host.conns, conn)
			host.mu.Unlock()
			serving.Go(func() { _ = server.MCP().Run(context.Background(), &mcp.IOTransport{Reader: conn, Writer: conn}) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		server.Close()
		serving.Wait()
	})
	return host
}

func (h *stdioHost) command(ctx context.Context) *exec.Cmd {
	child := exec.CommandContext(ctx, os.Args[0])
	// Under the race detector a process otherwise sleeps for a second on exit.
	child.Env = append(os.Environ(), relayVariable+"="+h.listener.Addr().String(), "GORACE=atexit_sleep_ms=0")
	return child
}

// dialOurs dials through client.StdioTransport, where dial uses go-sdk's own.
func (h *stdioHost) dialOurs(sdk *mcp.Client) dialFunc {
	return func(ctx context.Context) (*mcp.ClientSession, error) {
		return sdk.Connect(ctx, client.StdioTransport(h.command(ctx)), &mcp.ClientSessionOptions{ProtocolVersion: h.version})
	}
}

func (h *stdioHost) dial(ctx context.Context) (*mcp.ClientSession, error) {
	child := h.command(ctx)
	session, err := newSDKClient(nil).Connect(ctx, &mcp.CommandTransport{Command: child}, &mcp.ClientSessionOptions{ProtocolVersion: h.version})
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.children = append(h.children, child)
	}
	return session, err
}

func (h *stdioHost) started() []*exec.Cmd {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.children
}

func (h *stdioHost) child() *os.Process {
	children := h.started()
	return children[len(children)-1].Process
}

func (h *stdioHost) kill() { _ = h.child().Kill() }

// print makes the child write a line of its own to its standard output.
func (h *stdioHost) print(line string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, _ = io.WriteString(h.conns[len(h.conns)-1], line+"\n")
}
