package client

import (
	"context"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/engine"
	"github.com/mcpretry/mcpretry/retry"
)

// Options configures a client. Nil and the zero value give the defaults. The options are
// copied, so later changes have no effect.
type Options struct {
	// Most programs need no more than these.

	// Name is the server's name in logs and the journal, and your word that every address which
	// you dial under it is one server. Empty means that the server is known by the name that it
	// gives itself together with its URL or command. Set it if those may change.
	Name string
	// Rules sorts responses into classes. Nil means the built-in table.
	Rules *classify.Rules
	// Tools overrides, by name, what tools/list says and the limits below. It outranks AllTools.
	Tools map[string]Tool
	// Retry bounds the attempts and the waits between them. Its MaxElapsed counts from the
	// start of the call, and so includes any wait for a session.
	Retry retry.Policy
	// AttemptTimeout abandons an attempt that takes longer, which then may have run. Zero
	// leaves only the caller's context.
	AttemptTimeout time.Duration
	// Logger gets one record per attempt, with the class, the code, any JSON-RPC number, and
	// whether the call may have run. Nil is silent.
	Logger *slog.Logger

	// These are for calls that a model makes.

	// ForModel makes CallTool and Middleware report a failure as [Outcome.ForModel] does.
	// Cancellation and Close remain Go errors, as does a header mismatch, which go-sdk answers
	// itself.
	ForModel bool
	// HideKey removes the key's argument from the schemas that ListTools returns, so that a
	// model never invents one. A key that comes with a call all the same is replaced. Neither
	// holds for a tool whose name says that it looks things up, perhaps by that key.
	HideKey bool
	// AllowTool, if set, says which of the server's tools may be used. Any other is left out of
	// listings, and a call to it ends unsent with [CodeToolNotAllowed].
	AllowTool func(name string) bool
	// Approve, if set, is asked before a tool call's first send, on the caller's goroutine. It may
	// take as long as a person does, since that time counts toward no limit but the caller's context.
	// An error ends the call unsent, as stop with [CodeNotApproved]. The error's text is shown to the
	// model, and is never logged. A call that is held, or that joins another, is not asked about.
	Approve func(ctx context.Context, params *mcp.CallToolParams, tool ToolReport) error
	// MaxRepeats is how often a call may fail alike within a run before the loop guard stops
	// it. Zero means 3, and a negative number turns the guard off.
	MaxRepeats int
	// Redact, if set, removes from a failure's text the secrets that the program knows of, such
	// as the server's credentials. [Outcome.ForModel] calls it before it masks or cuts the text.
	Redact func(text string) string

	// These keep and settle the writes that may have run.

	// Journal keeps the operations, and every write that is under way or may have run. Clients
	// that share its store know one another's doubts, also after a crash. Nil means one in memory.
	Journal *idempotency.Journal
	// Check, if set, is asked about a write that is about to end with Unknown set, unless the
	// caller's context has ended. It looks for the call's effect, and its finding settles the
	// outcome and the doubt. It runs on the caller's goroutine and may use the client.
	//
	// "Not found" is no proof while the request may still be on its way, as after a timeout or
	// a lost reply. Answer [DidNotRun] only if the write can no longer land.
	Check func(ctx context.Context, params *mcp.CallToolParams, outcome Outcome) Finding
	// SettleTime is how long a lost write may take to land. A model's finding that a write did not
	// run is believed only after a read that began later than that. Zero means 30 seconds.
	SettleTime time.Duration
	// HoldUntilReleased takes no finding from a model, as for a [Tool] that is Paid. Only the
	// program or a person then settles a doubt.
	HoldUntilReleased bool
	// Elicit, if set, asks the user about such a doubt when the model repeats the write or reports
	// on it. It can be your [mcp.ClientOptions].ElicitationHandler. The request has no Session.
	Elicit func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error)

	// These say what to believe of all the server's tools.

	// AllTools overrides what tools/list says of every tool.
	AllTools Tool
	// IgnoreAnnotations distrusts the server's readOnlyHint and idempotentHint.
	IgnoreAnnotations bool

	// These are about the connection.

	// IdleTimeout abandons an attempt when the server has been silent for this long. Progress
	// starts it anew, and it stands still while the server waits for an answer, as to an
	// elicitation. A tool call is given a progress token if it has none. The client sees those
	// messages only through [HTTPTransport] or [StdioTransport]. Zero means no limit.
	IdleTimeout time.Duration
	// DialTimeout bounds each dial of [Connect]. Zero means a minute.
	DialTimeout time.Duration
	// Lazy makes [Connect] return at once and dial in the background, so that you get a client
	// although the server is down.
	Lazy bool
	// OnHealth, if set, tells the owner of a client from [Connect] of each change in
	// [Client.Health]. The client does not dial while it runs, so it must not block or call
	// the server.
	OnHealth func(error)

	// These limit the load on the server.

	// MaxInFlight caps the attempts in flight at once. Zero means no cap.
	MaxInFlight int
	// Pacer spaces the resends of the calls that the server has throttled. Give the same pacer
	// to clients that share a rate limit. Nil means one of the client's own.
	Pacer *retry.Pacer
	// DisablePacing leaves each call to its own waits.
	DisablePacing bool
	// RetryBudget is how many retries after faults the client holds in reserve, so that an
	// outage does not multiply its load. See [retry.Budget]. Zero means 100.
	RetryBudget int

	// These show more of what the client does.

	// Audit adds to each record what an incident needs: the server, the tool, an ID of the
	// call, digests of the run and the operation, the attempt, the wait, the duration, why the
	// call gave up, whether its code has no rule, the job ID and the first 8 characters of the key.
	Audit bool
	// OnAttempt, if set, is called after each attempt and before any wait, on the caller's
	// goroutine.
	OnAttempt func(context.Context, Attempt)
	// OnCall, if set, is called as each call starts, for tracing. It gets the MCP method and
	// the name of the tool or prompt.
	OnCall func(ctx context.Context, method, name string) Trace
}

// forEngine returns a copy that shares nothing which the caller may change. O may be nil.
func (o *Options) forEngine() *engine.Options {
	o = orEmpty(o)
	own := &engine.Options{
		Name:              o.Name,
		Rules:             o.Rules,
		Retry:             o.Retry,
		AttemptTimeout:    o.AttemptTimeout,
		IdleTimeout:       o.IdleTimeout,
		MaxInFlight:       o.MaxInFlight,
		Pacer:             o.Pacer,
		DisablePacing:     o.DisablePacing,
		RetryBudget:       o.RetryBudget,
		DialTimeout:       o.DialTimeout,
		Lazy:              o.Lazy,
		OnHealth:          o.OnHealth,
		IgnoreAnnotations: o.IgnoreAnnotations,
		AllowTool:         o.AllowTool,
		ForModel:          o.ForModel,
		Redact:            o.Redact,
		HideKey:           o.HideKey,
		MaxRepeats:        o.MaxRepeats,
		Journal:           o.Journal,
		SettleTime:        o.SettleTime,
		HoldUntilReleased: o.HoldUntilReleased,
		Elicit:            o.Elicit,
		Logger:            o.Logger,
		Audit:             o.Audit,
		AllTools:          o.AllTools.forEngine(),
		Tools:             map[string]engine.Tool{},
		NewError:          newError,
	}
	for name, tool := range o.Tools {
		own.Tools[name] = tool.forEngine()
	}
	if check := o.Check; check != nil {
		own.Check = func(ctx context.Context, params *mcp.CallToolParams, outcome engine.Outcome) engine.Finding {
			return engine.Finding(check(ctx, params, outcomeOf(outcome)))
		}
	}
	if approve := o.Approve; approve != nil {
		own.Approve = func(ctx context.Context, params *mcp.CallToolParams, belief engine.Belief) error {
			return approve(ctx, params, reportOf(belief))
		}
	}
	if onAttempt := o.OnAttempt; onAttempt != nil {
		own.OnAttempt = func(ctx context.Context, a engine.Attempt) {
			onAttempt(ctx, Attempt{Method: a.Method, Name: a.Name, Outcome: outcomeOf(a.Outcome), Again: a.Again, Wait: a.Wait})
		}
	}
	if onCall := o.OnCall; onCall != nil {
		own.OnCall = func(ctx context.Context, method, name string) engine.Trace {
			return onCall(ctx, method, name).forEngine()
		}
	}
	return own
}
