package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

var errLost = fmt.Errorf("%w: %w", mcp.ErrConnectionClosed, io.EOF)

// A stream is a transport on which all of a server's messages come one after another:
// stdio, or the older SSE transport.
type stream struct {
	conn     *Conn
	messages mcp.Connection
	finished chan struct{} // closed when nothing more will be read
	reading  sync.WaitGroup
	byID     sync.Map // an open request's, to its *waiter
}

type waiter struct {
	*Call
	answer chan *jsonrpc.Response
}

func openStream(ctx context.Context, t mcp.Transport, host Host, onExit func(error)) (*Conn, error) {
	messages, err := t.Connect(ctx)
	if err != nil {
		return nil, err
	}
	s := &stream{conn: newConn(host), messages: messages, finished: make(chan struct{})}
	s.conn.transport = s
	s.reading.Go(func() {
		s.read()
		endedByItself := !s.conn.HasEnded()
		s.conn.Abandon()
		close(s.finished)
		if endedByItself && onExit != nil {
			onExit(messages.Close())
		}
	})
	return s.conn, nil
}

func (s *stream) call(ctx context.Context, call *Call) (rpc.JSON, error) {
	w := &waiter{call, make(chan *jsonrpc.Response, 1)}
	s.byID.Store(call.ID, w)
	defer s.byID.Delete(call.ID)

	if err := s.send(ctx, call.Message); errors.Is(err, syscall.EPIPE) {
		// A pipe that has lost its reader took less than the whole request.
		s.conn.Abandon()
		return "", delivery.SessionGone()
	} else if err != nil {
		return "", err
	}
	call.Sent()

	select {
	case answer := <-w.answer:
		return outcomeOf(answer)
	case <-ctx.Done():
	case <-s.finished:
	}
	if len(w.answer) > 0 {
		return outcomeOf(<-w.answer)
	}
	return "", errLost
}

func outcomeOf(answer *jsonrpc.Response) (rpc.JSON, error) {
	if _, isServers := errors.AsType[*jsonrpc.Error](answer.Error); answer.Error != nil && !isServers {
		return "", answer.Error // package stdio could not read the reply
	}
	return rpc.FromSDK(answer).Outcome()
}

func (s *stream) send(ctx context.Context, m rpc.Message) error {
	return s.messages.Write(ctx, m.SDK())
}

func (s *stream) read() {
	for {
		s.conn.host().AwaitRoom(s.conn.life)
		message, err := s.messages.Read(context.Background())
		if err != nil {
			return
		}
		if response, ok := message.(*jsonrpc.Response); !ok {
			m := rpc.FromSDK(message)
			s.conn.receive(s.ownerOf(m), m)
		} else if w, ok := s.byID.LoadAndDelete(rpc.Encode(response.ID.Raw())); ok {
			w.(*waiter).answer <- response
		}
	}
}

// ownerOf returns the open subscription that a message names, or nil.
func (s *stream) ownerOf(m rpc.Message) *Call {
	if w, ok := s.byID.Load(m.Params.Get("_meta", mcp.MetaKeySubscriptionID)); ok {
		return w.(*waiter).Call
	}
	return nil
}

func (s *stream) close() {
	_ = s.messages.Close() // a child's exit status is no news by now
	s.reading.Wait()
}
