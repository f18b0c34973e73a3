package session

import (
	"context"
	"net/http/httptrace"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/identity"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// ServerID says which server the session leads to, as far as its requests have shown that.
// Given is the user's name for the server, or "".
func (s *State) ServerID(given string) identity.ServerID {
	id := identity.ServerID{Given: given, Own: s.name, Address: s.wire.Endpoint()}
	if host := s.host.Load(); host != nil && id.Address == "" {
		id.Address = *host
	}
	return id
}

// watchForHost returns a context under which net/http tells the session where its request
// goes. That is all that can be seen of the address through go-sdk's own transport.
func (s *State) watchForHost(ctx context.Context) context.Context {
	if s.wire.Seen() || s.host.Load() != nil {
		return ctx
	}
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(host string) { s.host.CompareAndSwap(nil, &host) },
	})
}

// Locate makes sure that [State.ServerID] is as complete as it will ever be, by a harmless
// request if the transport has seen none yet. It returns why that could not be sent.
func (c *Conn) Locate(ctx context.Context, rules *classify.Rules, limits Limits) *delivery.Report {
	if c.wire.Seen() || c.located.Load() {
		return nil
	}
	report := c.Send(c.watchForHost(ctx), rules, c.ping(), limits, delivery.TaskPlan{})
	if !c.wire.Seen() && report.Fate == resend.NeverSent {
		return &report
	}
	c.located.Store(true)
	return nil
}

// Latest implements [Source].
func (d *Dialer) Latest() *State { return d.latest.Load() }
