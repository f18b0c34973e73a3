package proxy

import (
	"context"
	"errors"
	"strings"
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
	switch params := conn.View(r.Method, r.Params); {
	case r.isHandshake():
		return b.initialize(r)
	case r.Method == rpc.Discover:
		return b.discover(r)
	case r.Method == rpc.Listen:
		return b.listen(r)
	case r.Method == rpc.Ping, params == nil:
		return b.forward(r.ctx, r)
	default:
		return b.retried(r, params)
	}
}

// retried answers a request that is safe to send again.
func (b *backend) retried(r *request, params mcp.Params) rpc.Message {
	source := b.engine
	if r.Method == rpc.ListTools && b.fallback != nil && source.Health() != nil && b.fallback.engine.Health() == nil {
		source = b.fallback.engine
	}
	result, err := source.Request(r.ctx, params)
	switch outcome, items := outcomeOf(err), itemsOf(r.Method); {
	case err == nil:
		return rpc.Success(r.ID, conn.Encode(result))
	case items != "" && b.hasNothingToList(outcome):
		return r.list(rpc.JSON("").With(items, "[]"))
	default:
		return r.failure(outcome, outcome.Cause())
	}
}

// itemsOf returns the member of a method's result that holds its list, or "" if it is no listing.
func itemsOf(method string) string {
	switch method {
	case rpc.ListTools, "prompts/list", "resources/list":
		return strings.TrimSuffix(method, "/list")
	case "resources/templates/list":
		return "resourceTemplates"
	default:
		return ""
	}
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
	var gone conn.RoundTripper
	for {
		current, err := b.engine.Session(ctx)
		if err != nil {
			return "", outcomeOf(err), nil
		}
		// The engine learns of a session's end a moment after the session does.
		if current == gone && pause.For(ctx, endLag) {
			continue
		}
		result, report := current.(*session).forward(ctx, r)
		// After a restart the session may be gone before the request can reach anything.
		if gone == nil && report.Fate == resend.NeverSent && report.Suspicion == delivery.Ended {
			gone = current
			continue
		}
		outcome := client.Outcome{Verdict: report.Verdict, Unknown: !report.Succeeded() && report.Fate == resend.MayHaveRun}
		if logger := b.server.Options.Logger; logger != nil && !report.Succeeded() {
			logger.InfoContext(ctx, "mcp request failed", "class", outcome.Class.String(), "code", outcome.Code)
		}
		return result, outcome, report.Cause
	}
}

func outcomeOf(err error) client.Outcome {
	if failure, ok := errors.AsType[*client.Error](err); ok {
		return failure.Outcome
	}
	return client.Outcome{}
}
