package session

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
)

// outageMemory is how long a server counts as down after the last failure to reach it. It may
// come back unseen, and a later restart must then be waited out like any other.
const outageMemory = 2 * time.Minute

// Borrow returns a source of one session, which it never replaces or closes.
//
// Nothing may run in the background for a session that is someone else's. So while its
// server is down each call is its own probe: it makes one attempt, and does not wait for more.
func Borrow(conn *Conn) Source { return borrowed{conn} }

type borrowed struct{ conn *Conn }

// An outage is the latest sign that a borrowed session's server is down.
type outage struct {
	failure delivery.Report // of the call that gave up
	seen    time.Time
	answers uint64 // the session's count at that time
}

func (b borrowed) Acquire(context.Context, time.Time) (*Conn, *delivery.Report) {
	if failure := b.unusable(); failure != nil {
		return nil, failure
	}
	return b.conn, nil
}

func (b borrowed) Review(_ context.Context, conn *Conn, failure delivery.Report, _ time.Duration) delivery.Report {
	if conn.hasEnded(failure.Suspicion) && failure.Verdict.Class == classify.RetrySameCall {
		// No other session will come, so the same call cannot work later.
		failure.Verdict.Class = classify.Stop
	}
	switch down := b.whyDown(); {
	case down == nil:
	case failure.Verdict.Code == delivery.CodeConnectFailed:
		failure.GaveUp, failure.Verdict.Wait = down.GaveUp, down.Verdict.Wait
		b.GiveUp(failure)
	case failure.Suspicion != delivery.Silent:
		// Something has taken the connection.
		b.conn.outage.Store(nil)
	}
	return failure
}

func (b borrowed) GiveUp(failure delivery.Report) {
	b.conn.outage.Store(&outage{failure: failure, seen: time.Now(), answers: b.conn.answers.Load()})
}

func (borrowed) Bind(ctx context.Context) (context.Context, func()) { return ctx, func() {} }

func (borrowed) Keep(*Conn, mcp.Params) {}

func (b borrowed) Latest() *State { return b.conn.State }

func (b borrowed) Health() *delivery.Report {
	if failure := b.unusable(); failure != nil {
		return failure
	}
	return b.whyDown()
}

// unusable returns why the session can never carry a request, or nil.
func (b borrowed) unusable() *delivery.Report {
	switch {
	case b.conn.RoundTripper == nil:
		return delivery.Stopped(delivery.CodeNoSession, ErrNil)
	case b.conn.is(dead):
		return delivery.Stopped(delivery.CodeSessionClosed, mcp.ErrConnectionClosed)
	default:
		return nil
	}
}

// whyDown returns the failure by which the server is known to be down, or nil.
func (b borrowed) whyDown() *delivery.Report {
	latest := b.conn.outage.Load()
	if latest == nil || latest.answers != b.conn.answers.Load() || time.Since(latest.seen) > outageMemory {
		return nil
	}
	return new(latest.failure)
}
