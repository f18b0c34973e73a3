package mcpgo

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/client/transport"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/engine"
)

// Wrap returns a transport that classifies and retries the requests sent through inner.
// Pass it to mcp-go's NewClient, and use inner no further. Opts may be nil. Those that
// are for [client.Connect] have no effect.
//
// It never replaces a session. After [transport.ErrSessionTerminated], call the client's
// Initialize again. If you make a new transport instead, use an [Adapter].
func Wrap(inner transport.Interface, opts *client.Options) transport.Interface {
	return NewAdapter(opts).Wrap(inner)
}

// An Adapter wraps the successive transports to one server, so that a run's keys and
// doubts, the journal and the pacing outlive each of them. It is safe for concurrent use.
//
// Make one for each server. Two servers that give the same name would get each other's keys.
type Adapter struct {
	opts       client.Options
	observer   delivery.Observer
	transports atomic.Uint64 // counts the calls to Wrap
	greeted    atomic.Bool   // a handshake has succeeded

	mu      sync.Mutex
	engines map[string]*engine.Engine // by the server's name, since a key never goes to another
}

// NewAdapter returns an adapter for one server. Opts may be nil.
func NewAdapter(opts *client.Options) *Adapter {
	a := new(Adapter)
	if opts != nil {
		a.opts = *opts
		a.opts.Tools = maps.Clone(opts.Tools)
	}
	if a.opts.Journal == nil {
		a.opts.Journal = new(idempotency.Journal)
	}
	a.opts.OnCall = keepingOutcome(a.opts.OnCall)
	return a
}

// Wrap is the package's [Wrap], for one more transport to the adapter's server.
func (a *Adapter) Wrap(inner transport.Interface) transport.Interface {
	if inner == nil {
		return nil // mcp-go's Start reports it
	}
	return newTransport(a, inner, strconv.FormatUint(a.transports.Add(1), 10))
}

// identify returns what tells one server from another, given the name that it gives itself.
func (a *Adapter) identify(name string) string {
	if a.opts.Name != "" {
		return a.opts.Name
	}
	return name
}

// engineFor returns the engine of a server. It cannot be made before the handshake,
// which is where the server's name comes from.
func (a *Adapter) engineFor(server string) *engine.Engine {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.engines == nil {
		a.engines = map[string]*engine.Engine{}
	}
	if a.engines[server] == nil {
		client.Adapt(&a.opts, func(opts *engine.Options) *engine.Engine {
			a.engines[server] = engine.Borrow(&conn.Raw{Send: route(server).send, Name: server}, opts)
			return a.engines[server]
		})
	}
	return a.engines[server]
}

type outcomeKey struct{}

// OnOutcome returns a context under which each tool call gives its outcome to report,
// just before the call returns. A call that the server answers with input_required has an
// outcome for each round. The calls that a handler or [client.Options.Check] makes
// meanwhile are left out.
func OnOutcome(ctx context.Context, report func(client.Outcome)) context.Context {
	return context.WithValue(ctx, outcomeKey{}, report)
}

type callHook = func(ctx context.Context, method, name string) client.Trace

// keepingOutcome returns a hook that does what the user's does, and also leaves each
// outcome with its request. CallTool applies go-sdk's contract and so hides the outcome.
func keepingOutcome(usersHook callHook) callHook {
	return func(ctx context.Context, method, name string) client.Trace {
		var trace client.Trace
		if usersHook != nil {
			trace = usersHook(ctx, method, name)
		}
		usersEnd := trace.End
		trace.End = func(outcome client.Outcome) {
			outcome.Result = conn.Plain(outcome.Result)
			requestOf(ctx).outcome = &outcome
			if usersEnd != nil {
				usersEnd(outcome)
			}
		}
		return trace
	}
}
