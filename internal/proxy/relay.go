package proxy

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/pause"
	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// endLag is the pause between looks for the successor of a session that has ended.
const endLag = time.Millisecond

// relay answers a request from the backend's server alone.
func (b *backend) relay(r *request) wire.Message {
	switch {
	case r.isHandshake():
		return b.initialize(r)
	case r.Method == wire.Discover:
		return b.discover(r)
	case r.Method == wire.CallTool:
		return callTool(r, b.server, b.outgoing(r), b.client.Do)
	case r.Method == wire.Listen:
		return b.listen(r)
	default:
		return b.other(r)
	}
}

// outgoing returns r as it is to be sent.
func (b *backend) outgoing(r *request) *upstream.Request {
	if r.token != nil && b.host.shared && b.server.Upstream.Command != nil {
		// Hosts that share a child may choose the same token, and would get each other's progress.
		r.params = r.params.WithMeta("progressToken", wire.JSON(ownToken+rand.Text()))
		r.Params = r.params.JSON()
	}
	return &upstream.Request{
		Method:    r.Method,
		Params:    r.Params,
		Header:    r.header,
		OnAttempt: r.progress.beginAttempt,
		Related: func(from *upstream.Conn, m wire.Message) {
			if m.Method == wire.Progress && !m.IsRequest() {
				r.reportProgress(m)
			} else {
				b.host.pass(from, m, r.notify)
			}
		},
	}
}

// callTool answers a tool call through a client's Do, or a group's.
func callTool(r *request, server *Server, out *upstream.Request, do func(context.Context, *mcp.CallToolParams) client.Outcome) wire.Message {
	if r.tool == "" {
		return wire.Failure(r.ID, jsonrpc.CodeInvalidParams, "tools/call needs the name of a tool")
	}
	outcome := do(out.In(r.ctx), upstream.CallView(r.params))
	if outcome.Class == classify.Success || delivery.AsksForInput(outcome.Result) {
		return wire.Success(r.ID, out.Result())
	}
	var result json.RawMessage
	if outcome.Result != nil {
		result = out.Result()
	}
	return toolFailure(r, server, outcome, result)
}

// other answers a request that is safe to send again, or of a method that is not known.
func (b *backend) other(r *request) wire.Message {
	out := b.outgoing(r)
	ctx, c := out.In(r.ctx), b.client
	var list string // the member of the result that holds its items, if it is a list
	var err error
	switch r.Method {
	case wire.ListTools:
		var page wire.Object
		if page, err = b.listTools(r.ctx, out); err == nil {
			return wire.Success(r.ID, page.JSON())
		}
		list = "tools"
	case "prompts/list":
		list = "prompts"
		_, err = c.ListPrompts(ctx, nil)
	case "resources/list":
		list = "resources"
		_, err = c.ListResources(ctx, nil)
	case "resources/templates/list":
		list = "resourceTemplates"
		_, err = c.ListResourceTemplates(ctx, nil)
	case "resources/read":
		_, err = c.ReadResource(ctx, nil)
	case "prompts/get":
		_, err = c.GetPrompt(ctx, &mcp.GetPromptParams{Name: r.params.String("name")})
	case "resources/subscribe":
		err = c.Subscribe(ctx, &mcp.SubscribeParams{URI: r.params.String("uri")})
	case "resources/unsubscribe":
		err = c.Unsubscribe(ctx, &mcp.UnsubscribeParams{URI: r.params.String("uri")})
	case "logging/setLevel":
		//nolint:staticcheck // Hosts of the earlier protocol versions still send it.
		err = c.SetLoggingLevel(ctx, &mcp.SetLoggingLevelParams{Level: mcp.LoggingLevel(r.params.String("level"))})
	default:
		return b.forward(r.ctx, r, out)
	}

	switch outcome := outcomeOf(err); {
	case err == nil:
		return wire.Success(r.ID, out.Result())
	case list != "" && b.hasNothingToList(outcome):
		return r.list(list, nil)
	default:
		return requestFailure(r, b.server, outcome, outcome.Cause())
	}
}

// hasNothingToList reports whether a listing failed only because the proxy promised it in the
// server's place: the server has yet to come up, or has turned out to have no such list.
func (b *backend) hasNothingToList(outcome client.Outcome) bool {
	if !b.standsIn.Load() {
		return false
	}
	isAwaited := b.session.Load() == nil && outcome.Class == classify.RetrySameCall
	return isAwaited || outcome.RPCCode == jsonrpc.CodeMethodNotFound
}

// listTools returns a page of tools as the server wrote it, less the keys that the client adds.
func (b *backend) listTools(ctx context.Context, out *upstream.Request) (wire.Object, error) {
	view, err := b.client.ListTools(out.In(ctx), &mcp.ListToolsParams{Cursor: wire.ParseObject(out.Params).String("cursor")})
	if err != nil {
		return nil, err
	}
	page := wire.ParseObject(out.Result())
	if len(view.Tools) == 0 {
		return page, nil
	}
	return page.With("tools", wire.Array(upstream.Tools(page, view))), nil
}

// forward answers a request that may do anything, and so reaches the server at most once.
func (b *backend) forward(ctx context.Context, r *request, out *upstream.Request) wire.Message {
	outcome, cause := b.sendOnce(ctx, out)
	if outcome.Class == classify.Success {
		return wire.Success(r.ID, out.Result())
	}
	return requestFailure(r, b.server, outcome, cause)
}

func (b *backend) sendOnce(ctx context.Context, out *upstream.Request) (_ client.Outcome, cause error) {
	report, err := b.sendOnSession(ctx, out)
	if err == nil && report.Fate == resend.NeverSent && report.Suspicion == delivery.Ended {
		// The session was gone before the request could reach anything, as after a restart.
		report, err = b.sendOnSession(ctx, out)
	}
	if err != nil {
		return outcomeOf(err), nil
	}
	outcome := client.Outcome{Verdict: report.Verdict, Unknown: !report.Succeeded() && report.Fate == resend.MayHaveRun}
	if logger := b.server.Options.Logger; logger != nil && !report.Succeeded() {
		logger.InfoContext(ctx, "mcp request failed", "class", outcome.Class.String(), "code", outcome.Code)
	}
	return outcome, report.Cause
}

func (b *backend) sendOnSession(ctx context.Context, out *upstream.Request) (delivery.Report, error) {
	live, err := b.client.Live(ctx)
	// The client learns of a session's end a moment after the session does.
	for err == nil && live.(*upstream.Session).HasEnded() && pause.For(ctx, endLag) {
		live, err = b.client.Live(ctx)
	}
	if err != nil {
		return delivery.Report{}, err
	}
	return live.(*upstream.Session).Forward(ctx, b.server.Options.Rules, out), nil
}

func outcomeOf(err error) client.Outcome {
	if failure, ok := errors.AsType[*client.Error](err); ok {
		return failure.Outcome
	}
	return client.Outcome{}
}
