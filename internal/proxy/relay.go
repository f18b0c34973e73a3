package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/authtrace"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/pause"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// endLag is the pause between looks for the successor of a session that has ended.
const endLag = time.Millisecond

// relay answers any request but a tool call from the backend's server alone.
func (b *backend) relay(r *request) rpc.Message {
	c := b.client
	switch r.Method {
	case rpc.Initialize:
		if r.isHandshake() {
			return b.initialize(r)
		}
	case rpc.Discover:
		return b.discover(r)
	case rpc.Listen:
		return b.listen(r)
	case rpc.ListTools:
		if b.fallback != nil && c.Health() != nil && b.fallback.client.Health() == nil {
			c = b.fallback.client
		}
		return retried(b, r, "tools", c.ListTools)
	case "prompts/list":
		return retried(b, r, "prompts", c.ListPrompts)
	case "resources/list":
		return retried(b, r, "resources", c.ListResources)
	case "resources/templates/list":
		return retried(b, r, "resourceTemplates", c.ListResourceTemplates)
	case "resources/read":
		return retried(b, r, "", c.ReadResource)
	case "prompts/get":
		return retried(b, r, "", c.GetPrompt)
	case "resources/subscribe":
		return acknowledged(r, c.Subscribe)
	case "resources/unsubscribe":
		return acknowledged(r, c.Unsubscribe)
	case "logging/setLevel":
		return acknowledged(r, c.SetLoggingLevel)
	}
	return b.forward(r.ctx, r)
}

// retried answers a request that is safe to send again. List is the member of the result that
// holds its items, if it is a list.
func retried[P any, R mcp.Result](b *backend, r *request, list string, method func(context.Context, *P) (R, error)) rpc.Message {
	result, err := method(r.ctx, conn.View[P](r.Params))
	switch outcome := outcomeOf(err); {
	case err == nil:
		return rpc.Success(r.ID, conn.Encode(result))
	case list != "" && b.hasNothingToList(outcome):
		return r.list(rpc.JSON("").With(list, "[]"))
	default:
		return r.failure(outcome, outcome.Cause())
	}
}

// acknowledged is retried for a request whose result is empty.
func acknowledged[P any](r *request, method func(context.Context, *P) error) rpc.Message {
	if err := method(r.ctx, conn.View[P](r.Params)); err != nil {
		outcome := outcomeOf(err)
		return r.failure(outcome, outcome.Cause())
	}
	return r.success("{}")
}

// hasNothingToList reports whether a listing failed only because the proxy promised it in the
// server's place: the server has yet to come up, or has turned out to have no such list.
func (b *backend) hasNothingToList(outcome client.Outcome) bool {
	if !b.standsIn.Load() {
		return false
	}
	lack, _ := errors.AsType[*authtrace.NoToken](outcome.Cause())
	isSigningIn := lack != nil && lack.SignedIn != nil
	isAwaited := b.session.Load() == nil && (outcome.Class == classify.RetrySameCall || isSigningIn)
	return isAwaited || outcome.RPCCode == jsonrpc.CodeMethodNotFound
}

// forward answers a request that may do anything, and so reaches the server at most once.
func (b *backend) forward(ctx context.Context, r *request) rpc.Message {
	result, outcome, cause := b.sendOnce(ctx, r)
	switch {
	case outcome.Class != classify.Success:
		return r.failure(outcome, cause)
	case result.Get("isError").IsTrue(), result.Get("status").Text() == "failed": // as a task may end
		return rpc.Success(r.ID, b.host.proxy.hide(result))
	default:
		return rpc.Success(r.ID, result)
	}
}

func (b *backend) sendOnce(ctx context.Context, r *request) (_ rpc.JSON, _ client.Outcome, cause error) {
	for isFirst := true; ; isFirst = false {
		s, err := b.liveSession(ctx)
		if err != nil {
			return "", outcomeOf(err), nil
		}
		result, report := s.forward(ctx, r)
		// After a restart the session may be gone before the request can reach anything.
		if isFirst && report.Fate == resend.NeverSent && report.Suspicion == delivery.Ended {
			continue
		}
		outcome := client.Outcome{Verdict: report.Verdict, Unknown: !report.Succeeded() && report.Fate == resend.MayHaveRun}
		if logger := b.server.Options.Logger; logger != nil && !report.Succeeded() {
			logger.InfoContext(ctx, "mcp request failed", "class", outcome.Class.String(), "code", outcome.Code)
		}
		return result, outcome, report.Cause
	}
}

func (b *backend) liveSession(ctx context.Context) (*session, error) {
	for {
		live, err := b.client.Live(ctx)
		s, _ := live.(*session)
		// The client learns of a session's end a moment after the session does.
		if err != nil || !s.server.HasEnded() || !pause.For(ctx, endLag) {
			return s, err
		}
	}
}

func outcomeOf(err error) client.Outcome {
	if failure, ok := errors.AsType[*client.Error](err); ok {
		return failure.Outcome
	}
	return client.Outcome{}
}
