// Package stdio speaks JSON-RPC with a child process over its standard input and
// output. It finds the messages among whatever else the child prints, and ends the
// child together with the processes that it started.
package stdio

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

var errClosed = fmt.Errorf("%w: %w", mcp.ErrConnectionClosed, io.ErrClosedPipe)

// A Conn is an [mcp.Connection] to a child process. Write and Close are safe for
// concurrent use, and one goroutine at a time may Read.
type Conn struct {
	child  *process
	echoes echoFilter

	outgoing chan write
	incoming chan jsonrpc.Message
	readErr  error // set before incoming is closed

	closed    chan struct{}
	closeOnce sync.Once
	workers   sync.WaitGroup
}

type write struct {
	line []byte
	done chan error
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
		c.readErr = c.readMessages()
	})
	return c, nil
}

// Read returns the child's next message, or [io.EOF] once there are no more. A reply
// that cannot be read becomes an error reply to the same call; see [IsTooLarge].
func (c *Conn) Read(ctx context.Context) (jsonrpc.Message, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-c.closed:
		return nil, io.EOF
	case message, ok := <-c.incoming:
		if !ok {
			return nil, c.readErr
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
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	c.echoes.noteSent(message)
	w := write{line: append(data, '\n'), done: make(chan error, 1)}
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

// SessionID returns "", as stdio has no session IDs.
func (*Conn) SessionID() string { return "" }

func (c *Conn) writeLines() {
	for {
		select {
		case w := <-c.outgoing:
			_, err := c.child.stdin.Write(w.line)
			w.done <- err
		case <-c.child.stopping:
			return
		}
	}
}

// readMessages delivers messages until the output ends, and returns the reason.
func (c *Conn) readMessages() error {
	objects := newScanner(c.child.stdout, maxMessage)
	for {
		found, err := objects.next()
		if err != nil {
			return io.EOF // the child closed the pipe, or we did once it had gone
		}
		message, refusal, err := interpret(found)
		switch {
		case err != nil:
			return err
		case refusal != nil:
			// Writing from here could deadlock with a child that is itself writing.
			c.workers.Go(func() { _ = c.Write(context.Background(), refusal) })
		case message != nil && !c.echoes.isEcho(message, found.alone):
			c.deliver(message)
		}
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
