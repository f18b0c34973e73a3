package client

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A link is where a call gets its session from.
type link interface {
	// acquire returns a session that is not known to be dead.
	acquire(ctx context.Context) (*conn, *Error)
	// bind returns a context that also ends when the link is closed.
	bind(ctx context.Context) (context.Context, func())
	// ownsSession reports whether the link replaces a dead session.
	ownsSession() bool
	// listMeta returns the _meta for a listing made on behalf of a request.
	listMeta(trigger mcp.Params) mcp.Meta
	close() error
}

// A lifetime ends with Close.
type lifetime struct {
	ctx context.Context
	end context.CancelFunc
}

func newLifetime(parent context.Context) lifetime {
	ctx, end := context.WithCancel(context.WithoutCancel(parent))
	return lifetime{ctx, end}
}

func (l lifetime) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.ctx, func() { cancel(ErrClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (lifetime) listMeta(mcp.Params) mcp.Meta { return nil }

// borrowed is the link of Wrap: one session, which is someone else's.
type borrowed struct {
	lifetime
	conn conn
}

func borrow(session Session) *borrowed {
	b := &borrowed{lifetime: newLifetime(context.Background())}
	b.conn.session, b.conn.health = session, new(health)
	if sdk, ok := session.(*mcp.ClientSession); ok {
		b.conn.sdk = sdk
		if sdk == nil {
			b.conn.session = nil
		}
	}
	return b
}

func (b *borrowed) acquire(context.Context) (*conn, *Error) {
	switch {
	case b.ctx.Err() != nil:
		return nil, closed()
	case b.conn.session == nil:
		return nil, ownError(codeNoSession, errNilSession)
	}
	return b.conn.ifAlive()
}

func (*borrowed) ownsSession() bool { return false }

func (b *borrowed) close() error {
	b.end()
	return nil
}
