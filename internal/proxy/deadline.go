package proxy

import (
	"cmp"
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
)

// A host that times out tells its model only that the call failed, and the model then repeats it.
// So the proxy ends a call just before, while it can still say that the call may have run.

// maxMargin is the most that the proxy leaves of a host's timeout for its answer to arrive.
const maxMargin = 3 * time.Second

// learnHostTimeout fits the options of a backend's client to its host's timeout, if that is known.
func (b *backend) learnHostTimeout(opts *client.Options) {
	if b.server.HostTimeout == nil {
		return
	}
	info := cmp.Or(b.greeting.Initialize.Get("clientInfo"), b.greeting.Meta.Get(mcp.MetaKeyClientInfo))
	timeout, progressRenews := b.server.HostTimeout(info.Get("name").Text())
	if timeout <= 0 {
		return
	}
	limit := timeout - min(timeout/5, maxMargin)
	opts.Retry.MaxElapsed = min(opts.Retry.MaxElapsed, limit)
	if progressRenews {
		opts.IdleTimeout = min(cmp.Or(opts.IdleTimeout, limit), limit)
	} else {
		b.callLimit = limit
	}
}

// withCallLimit returns the context in which a tool call is made. B may be nil.
func (b *backend) withCallLimit(r *request) (context.Context, context.CancelFunc) {
	if b == nil || b.callLimit == 0 {
		return r.ctx, func() {}
	}
	return context.WithDeadline(r.ctx, r.arrived.Add(b.callLimit))
}
