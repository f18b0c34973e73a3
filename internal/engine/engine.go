// Package engine is the path of a call. call.go spells it out from top to bottom: admit, then send,
// classify and decide for each attempt, and last settle. Package client is its public face.
package engine

import (
	"context"
	"errors"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/ledger"
	"github.com/mcpretry/mcpretry/internal/loopguard"
	"github.com/mcpretry/mcpretry/internal/pause"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/tenant"
	"github.com/mcpretry/mcpretry/internal/toolcache"
	"github.com/mcpretry/mcpretry/retry"
)

// An Engine makes the calls to one server. It is safe for concurrent use. Get one from [Borrow],
// [Connect] or [Engine.Wrap].
type Engine struct {
	*core
	via    connection
	dialer *session.Dialer // nil unless the engine owns its sessions
}

// Borrow returns an engine for a session that stays the caller's, and that may be nil.
func Borrow(borrowed conn.RoundTripper, opts *Options) *Engine {
	opts = opts.withDefaults()
	source := session.Borrow(session.NewConn(borrowed, session.NewState(borrowed)))
	return &Engine{core: newCore(opts, newMemory(opts, nil)), via: connection{Source: source}}
}

// Connect returns an engine that owns its sessions. Ctx bounds only the wait for the first.
func Connect(ctx context.Context, dial func(context.Context) (conn.Live, error), opts *Options) (*Engine, error) {
	opts = opts.withDefaults()
	e := &Engine{core: newCore(opts, newMemory(opts, tenant.From(ctx)))}
	if e.tenant != nil && opts.Name == "" {
		e.source = e.tenant.NextClient()
	}
	if ctx.Err() != nil {
		return nil, e.errorOf(delivery.Interrupted(ctx))
	}
	health := &healthReporter{opts: opts, ctx: context.WithoutCancel(ctx)}
	e.dialer = session.NewDialer(ctx, session.Config{
		Dial:        dial,
		DialTimeout: opts.DialTimeout,
		Retry:       opts.Retry,
		Rules:       opts.Rules,
		Eager:       opts.OnHealth != nil,
		Observe:     health.observe,
	})
	e.via.Source = e.dialer
	if !opts.Lazy {
		if failure := e.dialer.AwaitFirst(ctx); failure != nil {
			e.dialer.Abort()
			return nil, e.errorOf(failure)
		}
	}
	return e, nil
}

// Wrap returns an engine with other options for the same sessions. It inherits those of e's that
// keep calls safe, and all that e knows.
func (e *Engine) Wrap(opts *Options) *Engine {
	opts = opts.inheriting(e.opts).withDefaults()
	outer := newCore(opts, e.memory)
	if opts.Journal != e.opts.Journal {
		outer.ledger = ledger.New(e.tenant.PartOf(opts.Journal))
	}
	outer.tools, outer.source, outer.inner = e.tools, e.source, e.core
	return &Engine{core: outer, via: e.via}
}

// Do calls a tool. Unless wait is nil, the call ends only with the job that it starts.
func (e *Engine) Do(ctx context.Context, params *mcp.CallToolParams, wait *Wait) Outcome {
	if wait == nil && isNested(ctx, params, nil) {
		return e.nestedOutcome(ctx, e.via, params)
	}
	outcome, _ := e.drive(ctx, e.via, params, wait)
	return outcome
}

// Name returns the user's name for the server, or "".
func (e *Engine) Name() string { return e.opts.Name }

// Tenant returns the tenant that the engine was connected for, or nil.
func (e *Engine) Tenant() *tenant.Tenant { return e.tenant }

// ToolNames returns the names in the latest listing.
func (e *Engine) ToolNames() []string { return e.tools.Names() }

// Session returns the current session, after a dial if one is needed.
func (e *Engine) Session(ctx context.Context) (conn.RoundTripper, error) {
	if e.isClosed() {
		return nil, e.errorOf(delivery.Closed())
	}
	current, failure := e.via.Acquire(ctx, time.Now().Add(e.opts.Retry.MaxElapsed))
	if failure != nil {
		return nil, e.errorOf(failure)
	}
	return current.RoundTripper, nil
}

// Health returns nil, or why the engine has no session. It sends nothing and does not block.
func (e *Engine) Health() error {
	if e.isClosed() || e.isShuttingDown() {
		return e.errorOf(delivery.Closed())
	}
	if failure := e.via.Health(); failure != nil {
		return e.errorOf(failure)
	}
	return nil
}

// Ready waits until the server lists its tools, or fails in a way that waiting cannot mend.
func (e *Engine) Ready(ctx context.Context) error {
	for {
		outcome, _ := e.drive(ctx, e.via, new(mcp.ListToolsParams), nil)
		// A server that has no tools says so.
		if outcome.Class == classify.Success || outcome.RPCCode == jsonrpc.CodeMethodNotFound {
			return nil
		}
		mayPass := outcome.Class == classify.RetrySameCall && !errors.Is(outcome.GaveUp, delivery.ErrClosed)
		if !mayPass {
			return e.opts.NewError(outcome)
		}
		if !pause.For(ctx, max(outcome.Wait, e.opts.Retry.InitialWait)) {
			outcome.GaveUp = ctx.Err()
			return e.opts.NewError(outcome)
		}
	}
}

// HasProvedDown reports whether a dial has failed. Until its first has ended, a server is not up,
// but may soon be.
func (e *Engine) HasProvedDown() bool {
	failure := e.via.Health()
	return failure != nil && failure.Cause != nil
}

// Close ends the waits of the engine's calls, and any session that it owns.
func (e *Engine) Close() error {
	e.close()
	if e.dialer == nil {
		return nil
	}
	return e.dialer.Close()
}

// A core is what the calls to one server share. It holds no reference to a session, so it can
// outlive one without keeping it alive.
type core struct {
	opts    *Options
	pacer   *retry.Pacer
	limit   *retry.Limit
	budget  retry.Budget
	tools   *toolcache.Cache
	unruled unruled
	gate    gate
	// childOfRun has, by run, the number of the session whose child last served it.
	childOfRun *lru.Cache[string, uint64]
	memory
	// source names this client in the ledger, as it does any that wraps it.
	source string

	lifetime context.Context // ends with Close
	close    context.CancelFunc
	inner    *core // of the client that this one wraps, if it wraps one
}

// memory is what later calls know of earlier ones. Several engines may share it.
type memory struct {
	ledger *ledger.Ledger
	guard  *loopguard.Guard
	tenant *tenant.Tenant // whose memory it is, or nil
}

func newMemory(opts *Options, of *tenant.Tenant) memory {
	return memory{ledger.New(of.PartOf(opts.Journal)), loopguard.New(), of}
}

func newCore(opts *Options, past memory) *core {
	e := &core{opts: opts, limit: retry.NewLimit(opts.MaxInFlight), tools: new(toolcache.Cache), memory: past, source: newID()}
	e.childOfRun, _ = lru.New[string, uint64](maxRunsOnChild) // it fails only for a size below 1
	e.budget.Size = opts.RetryBudget
	switch {
	case opts.DisablePacing:
	case opts.Pacer != nil:
		e.pacer = opts.Pacer
	default:
		e.pacer = new(retry.Pacer)
	}
	e.lifetime, e.close = context.WithCancel(context.Background())
	return e
}

func (e *core) isClosed() bool {
	if e.lifetime.Err() != nil {
		return true
	}
	return e.inner != nil && e.inner.isClosed()
}

func (e *core) errorOf(failure *delivery.Report) error { return e.opts.NewError(Unsent(failure)) }
