// Package session is where a call gets its session from.
//
// A [Dialer] owns its sessions: it checks their health, replaces them, and watches
// for the end of an outage. [Borrow] serves a session that is someone else's.
//
// Replacing a session is always safe, so suspicion is enough for it. Whether a call
// is sent again is decided elsewhere, on evidence.
package session

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
)

// ErrNil is the reason for which a missing session sends nothing.
var ErrNil = errors.New("the session is nil")

// A Source supplies the sessions to one server.
type Source interface {
	// Acquire returns a session that is not known to be lost, or else says why there
	// is none. It waits for one no longer than until.
	Acquire(ctx context.Context, until time.Time) (*Conn, *delivery.Report)
	// Review looks into a failure that came after the given wait. It returns the
	// report, corrected by what it has found out about the session.
	Review(ctx context.Context, conn *Conn, failure delivery.Report, waited time.Duration) delivery.Report
	// GiveUp notes that a call has used up the client's retries without reaching the server.
	GiveUp(failure delivery.Report)
	// Bind returns a context that also ends when the source cuts off its calls.
	Bind(ctx context.Context) (context.Context, func())
	// Keep notes a request that has set something up on conn, such as a subscription,
	// so that later sessions get it too. To end a subscription, conn may be nil.
	Keep(conn *Conn, params mcp.Params)
	// Latest returns the state of the newest session, live or not, or nil before the first.
	Latest() *State
	// Health returns nil, or why the source has no session.
	Health() *delivery.Report
}

// Bind returns a context that ends with ctx, or with [delivery.ErrClosed] when
// lifetime does.
func Bind(ctx, lifetime context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(lifetime, func() { cancel(delivery.ErrClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
