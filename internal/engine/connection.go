package engine

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/retry"
)

// This file holds a call's dealings with the source of its sessions.

// A connection is where a request gets its session from.
type connection struct {
	session.Source
	middleware *middlewareSession // nil unless the request has come through Middleware
}

// A middlewareSession is what Middleware knows of a request's session.
type middlewareSession struct {
	// seat stands for the address of a session whose transport shows none.
	seat     func() string
	listMeta mcp.Meta
}

// serverOf says which server a session leads to.
func (c *call) serverOf(conn *session.Conn) identity.ServerID {
	id := conn.ServerID(c.opts.Name)
	if c.via.middleware != nil && id.Address == "" && id.Given == "" {
		id.Address = c.via.middleware.seat()
	}
	return id
}

// lastServer says where the source last led, for a call that has no session.
func (l connection) lastServer(given string) identity.ServerID {
	if state := l.Latest(); state != nil {
		return state.ServerID(given)
	}
	return identity.ServerID{Given: given}
}

// listMeta returns the _meta that the client's own requests must carry.
func (l connection) listMeta() mcp.Meta {
	if l.middleware == nil {
		return nil
	}
	return l.middleware.listMeta
}

// acquire returns a session, or why there is none in the time that the call has.
func (c *call) acquire(ctx context.Context) (*session.Conn, *delivery.Report) {
	if c.isTurnedAway || c.isClosed() {
		return nil, delivery.Closed()
	}
	conn, failure := c.via.Acquire(ctx, c.expiry())
	if failure == nil && c.isClosed() { // while it waited for an inner client's session
		return nil, delivery.Closed()
	}
	return conn, failure
}

// shortestOutage is how long a server must be away to count as down. Anything shorter may be
// a restart, which the next call should wait out.
const shortestOutage = 10 * time.Second

// noteOutage tells the source of a call that has tried in vain for as long as any other would.
func (c *call) noteOutage(last *delivery.Report) {
	if last.Verdict.Code != delivery.CodeConnectFailed || !errors.Is(last.GaveUp, retry.ErrAttempts) {
		return
	}
	hasOwnPolicy := c.limits.retry != c.opts.Retry
	if !hasOwnPolicy && time.Since(c.began) >= shortestOutage {
		c.via.GiveUp(*last)
	}
}

// sendAside makes a request that is no attempt of a call: it is not paced, counted or reported.
func sendAside(ctx context.Context, source session.Source, conn *session.Conn, rules *classify.Rules, params mcp.Params, limits session.Limits, tasks delivery.TaskPlan) delivery.Report {
	sent := time.Now()
	report := conn.Send(ctx, rules, params, limits, tasks)
	if report.Succeeded() {
		return report
	}
	return source.Review(ctx, conn, report, time.Since(sent))
}
