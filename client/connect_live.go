package client

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/session"
)

// A LiveSession is a [Session] whose end can be seen, as that of [*mcp.ClientSession] can.
// For health checks it should also have go-sdk's Ping, or from protocol 2026-07-28 its
// Discover.
type LiveSession interface {
	Session
	// InitializeResult returns what the server said of itself, or nil.
	InitializeResult() *mcp.InitializeResult
	// Wait blocks until the session has ended.
	Wait() error
	// Close ends the session.
	Close() error
}

// ConnectLive is [Connect] for sessions that are not go-sdk's own: a decorator of one, or
// another implementation of the protocol.
func ConnectLive(ctx context.Context, dial func(context.Context) (LiveSession, error), opts *Options) (*Client, error) {
	if dial == nil {
		return nil, errorOf(delivery.Stopped(CodeNoSession, errNilDial))
	}
	return connect(ctx, func(ctx context.Context) (session.Live, error) {
		live, err := dial(ctx)
		if err == nil && live == nil {
			return nil, session.ErrNil
		}
		return live, err
	}, opts)
}

// Live is [Client.Session] for a client from [ConnectLive]. It returns the session as dial
// gave it.
func (c *Client) Live(ctx context.Context) (LiveSession, error) {
	return currentSession[LiveSession](ctx, c)
}
