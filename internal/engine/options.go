package engine

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/retry"
)

const (
	defaultDialTimeout  = time.Minute
	defaultMaxRepeats   = 3
	defaultSettleTime   = 30 * time.Second
	defaultReplayWindow = 24 * time.Hour
)

// Options has the fields of client.Options, where they are documented, in this package's types.
type Options struct {
	Name  string
	Rules *classify.Rules

	Retry          retry.Policy
	AttemptTimeout time.Duration
	IdleTimeout    time.Duration

	MaxInFlight   int
	Pacer         *retry.Pacer
	DisablePacing bool
	RetryBudget   int

	DialTimeout time.Duration
	Lazy        bool
	OnHealth    func(error)

	Tools             map[string]Tool
	AllTools          Tool
	IgnoreAnnotations bool
	Approve           Approver
	AllowTool         func(name string) bool

	ForModel   bool
	Redact     func(text string) string
	HideKey    bool
	MaxRepeats int

	// Only the proxy sets these. ForHost means that the calls are a host's, and Setup is as in [ledger.Write].
	ForHost bool
	Setup   string

	Journal           *idempotency.Journal
	SettleTime        time.Duration
	HoldUntilReleased bool
	Elicit            func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error)
	Check             func(ctx context.Context, params *mcp.CallToolParams, outcome Outcome) Finding

	Logger    *slog.Logger
	Audit     bool
	OnAttempt func(context.Context, Attempt)
	OnCall    func(ctx context.Context, method, name string) Trace

	// NewError makes the error that callers get for a failure. It is client's, so that they can name it.
	NewError func(Outcome) error
}

// withDefaults returns a copy in which nothing is left unset.
func (o *Options) withDefaults() *Options {
	complete := *o
	if complete.Journal == nil {
		complete.Journal = new(idempotency.Journal)
	}
	complete.Retry = policyOver(complete.Retry, retry.Policy{InitialWait: time.Second, MaxWait: 30 * time.Second, MaxElapsed: 2 * time.Minute})
	complete.DialTimeout = cmp.Or(max(complete.DialTimeout, 0), defaultDialTimeout)
	complete.MaxRepeats = cmp.Or(complete.MaxRepeats, defaultMaxRepeats)
	complete.SettleTime = cmp.Or(max(complete.SettleTime, 0), defaultSettleTime)
	return &complete
}

// policyOver returns upper with the fields that it leaves unset taken from lower.
func policyOver(upper, lower retry.Policy) retry.Policy {
	return retry.Policy{
		MaxAttempts: cmp.Or(max(upper.MaxAttempts, 0), lower.MaxAttempts),
		InitialWait: cmp.Or(max(upper.InitialWait, 0), lower.InitialWait),
		MaxWait:     cmp.Or(max(upper.MaxWait, 0), lower.MaxWait),
		MaxElapsed:  cmp.Or(max(upper.MaxElapsed, 0), lower.MaxElapsed),
	}
}

// inheriting returns a copy of o that takes from an inner client's options those that keep
// calls safe, where o leaves them unset.
func (o *Options) inheriting(inner *Options) *Options {
	outer := *o
	outer.Name = cmp.Or(outer.Name, inner.Name)
	outer.Rules = cmp.Or(outer.Rules, inner.Rules)
	outer.Journal = cmp.Or(outer.Journal, inner.Journal)
	outer.MaxRepeats = cmp.Or(outer.MaxRepeats, inner.MaxRepeats)
	outer.SettleTime = cmp.Or(outer.SettleTime, inner.SettleTime)
	outer.IgnoreAnnotations = outer.IgnoreAnnotations || inner.IgnoreAnnotations
	outer.HoldUntilReleased = outer.HoldUntilReleased || inner.HoldUntilReleased
	if outer.Check == nil {
		outer.Check = inner.Check
	}
	if outer.Elicit == nil {
		outer.Elicit = inner.Elicit
	}
	if outer.Redact == nil {
		outer.Redact = inner.Redact
	}
	if own := outer.AllowTool; inner.AllowTool != nil {
		// What the inner client forbids stays forbidden.
		outer.AllowTool = func(name string) bool { return inner.AllowTool(name) && (own == nil || own(name)) }
	}
	if own := outer.Approve; inner.Approve != nil {
		outer.Approve = func(ctx context.Context, params *mcp.CallToolParams, belief Belief) error {
			if err := inner.Approve(ctx, params, belief); err != nil || own == nil {
				return err
			}
			return own(ctx, params, belief)
		}
	}

	outer.AllTools = outer.AllTools.over(inner.AllTools)
	tools := map[string]Tool{}
	maps.Copy(tools, inner.Tools)
	for name, tool := range outer.Tools {
		tools[name] = tool.over(inner.Tools[name])
	}
	outer.Tools = tools
	return &outer
}

func (o *Options) allows(tool string) bool { return o.AllowTool == nil || o.AllowTool(tool) }

// needsPerson reports whether a model is not believed about a tool's doubts.
func (o *Options) needsPerson(tool string) bool { return o.HoldUntilReleased || o.isPaid(tool) }

func (o *Options) isPaid(tool string) bool {
	paid := cmp.Or(o.Tools[tool].Paid, o.AllTools.Paid)
	return paid != nil && *paid
}

// replayWindow is how long the server remembers a key. Declared is its own word, or zero.
func (o *Options) replayWindow(declared time.Duration) time.Duration {
	users, servers := max(o.Journal.ReplayWindow, 0), declared
	if users > 0 && servers > 0 {
		return min(users, servers)
	}
	return cmp.Or(users, servers, defaultReplayWindow)
}

// limits is how one call is retried and timed.
type limits struct {
	retry retry.Policy
	send  session.Limits
	paid  bool
}

func (o *Options) limitsFor(method, name string) limits {
	var tool Tool
	if method == rpc.CallTool {
		tool = o.Tools[name].over(o.AllTools)
	}
	return limits{
		retry: policyOver(tool.Retry, o.Retry),
		send:  session.Limits{Timeout: cmp.Or(tool.AttemptTimeout, o.AttemptTimeout), Idle: cmp.Or(tool.IdleTimeout, o.IdleTimeout)},
		paid:  tool.Paid != nil && *tool.Paid,
	}
}
