// Package stdio speaks JSON-RPC with a child process over its standard input and
// output. It finds the messages among whatever else the child prints, and ends the
// child together with the processes that it started.
package stdio

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

var (
	errClosed    = fmt.Errorf("%w: %w", mcp.ErrConnectionClosed, io.ErrClosedPipe)
	errAnonymous = errors.New("the reply does not say which call it answers")
)

// refusalPatience bounds the wait to tell a child that its request cannot be read.
const refusalPatience = time.Second

// A Conn is an [mcp.Connection] to a child process. Write and Close are safe for
// concurrent use, and one goroutine at a time may Read.
type Conn struct {
	child  *process
	echoes echoFilter

	outgoing chan write
	incoming chan jsonrpc.Message

	closed    chan struct{}
	closeOnce sync.Once
	workers   sync.WaitGroup
}

type write struct {
	message rpc.Message
	done    chan error
}

// A Transport is an [mcp.Transport] that starts its command, once.
type Transport struct{ Command *exec.Cmd }

// Connect starts the command.
func (t Transport) Connect(ctx context.Context) (mcp.Connection, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	conn, err := Start(t.Command)
	if err != nil {
		return nil, err // a nil *Conn would make a connection that is not nil
	}
	return conn, nil
}

// Start starts cmd, whose Stdin and Stdout must be nil. The Conn owns it from then
// on, and must be closed.
func Start(cmd *exec.Cmd) (*Conn, error) {
	child, err := startProcess(cmd)
	if err != nil {
		return nil, err
	}
	c := &Conn{child: child, outgoing: make(chan write), incoming: make(chan jsonrpc.Message), closed: make(chan struct{})}
	c.workers.Go(c.writeLines)
	c.workers.Go(func() {
		defer close(c.incoming)
		defer child.stdout.finished.Store(true)
		c.readMessages()
	})
	return c, nil
}

// Read returns the child's next message, or [io.EOF] once there are no more. A reply
// that cannot be read becomes an error reply to the same call: [rpc.ErrTooLarge], or
// an [*rpc.Malformed].
func (c *Conn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.closed:
		return nil, io.EOF
	case message, ok := <-c.incoming:
		if !ok {
			return nil, io.EOF
		}
		return message, nil
	}
}

// Write sends a message. It returns when ctx ends even if the child is not reading.
// A message that was begun by then is still sent whole, should the child read on.
func (c *Conn) Write(ctx context.Context, message jsonrpc.Message) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := write{message: rpc.FromSDK(message), done: make(chan error, 1)}
	select {
	case c.outgoing <- w:
	case <-ctx.Done():
		return ctx.Err()
	case <-c.child.stopping:
		return errClosed
	}
	select {
	case err := <-w.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close ends the child and its descendants, and waits for that. It returns the
// child's own failure, if it exited with one before it was signalled.
func (c *Conn) Close() error {
	c.closeOnce.Do(func() { close(c.closed) })
	c.child.stop()
	err := c.child.wait()
	c.workers.Wait()
	return err
}

// MayBeBusy reports whether the child's silence could be that of one at work.
func (c *Conn) MayBeBusy() bool { return !isStopped(c.child.cmd.Process.Pid) }

// isStopped reports whether a signal has stopped a process, where the system tells that.
func isStopped(pid int) bool {
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	return bytes.Contains(status, []byte("\nState:\tT"))
}

// SessionID returns "", as stdio has no session IDs.
func (*Conn) SessionID() string { return "" }

func (c *Conn) writeLines() {
	for {
		select {
		case w := <-c.outgoing:
			c.echoes.noteSent(w.message)
			_, err := c.child.stdin.Write(w.message.Line())
			w.done <- err
		case <-c.child.stopping:
			return
		}
	}
}

// readMessages delivers messages until the child closes the pipe, or we do once it has gone.
func (c *Conn) readMessages() {
	for found := range rpc.Find(c.child.stdout) {
		switch {
		case found.Method == "":
			c.readReply(found)
		case found.Err == nil && !c.echoes.isEcho(found):
			c.deliver(found.SDK())
		case found.Err != nil && found.IsRequest():
			// Writing from here could deadlock with a child that is itself writing.
			refusal := rpc.Failure(found.ID, jsonrpc.CodeInvalidRequest, found.Err.Error())
			c.workers.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), refusalPatience)
				defer cancel()
				_ = c.Write(ctx, refusal.SDK()) // a child that does not read needs no answer
			})
		}
	}
}

func (c *Conn) readReply(found rpc.Found) {
	// Our calls are numbered, and some servers give the number back as a string.
	if _, err := strconv.ParseInt(found.ID.Text(), 10, 64); err == nil {
		found.ID = rpc.JSON(found.ID.Text())
	}
	if c.echoes.isEcho(found) {
		return
	}
	// A reply with no ID is mostly a careless server's answer to a notification. But if only a
	// call can be meant, that call would wait for ever.
	if sole := c.echoes.noteReply(); found.ID == "" && found.ErrorCode() != jsonrpc.CodeMethodNotFound {
		found.ID, found.Err = sole, cmp.Or[error](found.Err, &rpc.Malformed{Reason: errAnonymous, Content: found.Error})
	}
	if reply := found.SDK().(*jsonrpc.Response); reply.ID.IsValid() {
		if found.Err != nil {
			reply.Result, reply.Error = nil, found.Err
		}
		c.deliver(reply)
	}
}

// deliver waits for Read to take a message. After Close it drops the message, since
// a child whose output is not read may be unable to exit.
func (c *Conn) deliver(message jsonrpc.Message) {
	select {
	case c.incoming <- message:
	case <-c.closed:
	}
}
