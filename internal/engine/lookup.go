package engine

import (
	"context"
	"maps"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/feedback"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

const (
	// pageTimeout bounds a page of the client's own listing, unless AttemptTimeout is shorter.
	pageTimeout = 30 * time.Second
)

// toolFacts is what decides whether a call to a tool may be sent again.
type toolFacts = toolcache.Facts

func generationOf(conn *session.Conn) toolcache.Generation {
	sessions, changes := conn.Generation()
	return toolcache.Generation{Session: sessions, Changes: changes}
}

// lookUp returns what the server says of the call's tool. An ordinary call goes on
// without that if the server is slow to say. A patient one waits as long as it can afford.
func (c *call) lookUp(ctx context.Context, s *callState, patient bool) (toolcache.Entry, *delivery.Report) {
	generation := generationOf(s.conn)
	if s.reading > 0 && !c.usersWordAllowsResend(s) {
		generation.Reading = s.reading
	}
	// Only the listing says whether a tool must be called as a task.
	entry, failure := c.listed(ctx, s.conn, generation, patient || c.wait != nil)
	if failure != nil || !entry.Seller {
		return entry, failure
	}
	return c.heedSeller(ctx, s.conn, entry, patient)
}

// usersWordAllowsResend reports whether a call may be resent whatever its server says of the tool.
func (c *call) usersWordAllowsResend(s *callState) bool {
	facts := c.facts(toolFacts{})
	return facts.ReadOnly || facts.Idempotent || facts.KeyArgument != "" && facts.KeyArgument == s.state.KeyArgument()
}

// awaitedListing returns why a call that has been sent must wait for the tools to be listed before
// it goes again, or nil if there is nothing to wait for.
func (c *call) awaitedListing(s *callState) *delivery.Report {
	switch failure := s.tool.Failure; {
	case s.tool.Current:
		return nil
	case failure == nil:
		return delivery.NotYet(delivery.CodeTimeout)
	case failure.Verdict.Class == classify.RetrySameCall:
		return heldByListing(failure)
	default:
		return nil
	}
}

// listed returns what tools/list says of the call's tool.
func (c *call) listed(ctx context.Context, conn *session.Conn, generation toolcache.Generation, patient bool) (toolcache.Entry, *delivery.Report) {
	now := time.Now()
	entry, fresh := c.tools.Peek(c.name, generation, now)
	if fresh {
		return entry, nil
	}

	// The call itself needs time too.
	until := c.expiry()
	if deadline, ok := ctx.Deadline(); ok && deadline.Before(until) {
		until = deadline
	}
	entry = c.tools.Get(ctx, c.lifetime, toolcache.Query{
		Name:       c.name,
		Generation: generation,
		Page:       c.pager(c.via, conn, c.via.listMeta()),
		FirstWait:  c.opts.Retry.InitialWait,
		Until:      now.Add(until.Sub(now) / 2),
		// A list of this session, however old, is as much as a resend needs.
		Patient: patient && !entry.Current,
	})
	isThrottled := entry.Failure != nil && entry.Failure.Verdict.Throttle
	switch {
	case c.isClosed():
		return entry, delivery.Closed()
	case ctx.Err() != nil:
		return entry, delivery.Interrupted(ctx)
	case isThrottled && !entry.Listed && !c.opts.overridesTakesKey(c.name):
		// The server has asked for a wait, and the call would also go without its key.
		return entry, heldByListing(entry.Failure)
	default:
		return entry, nil
	}
}

// knownTool returns what any session has said of the tool.
func (c *call) knownTool() toolcache.Entry {
	entry, _ := c.tools.Peek(c.name, toolcache.Generation{}, time.Now())
	return entry
}

// pager returns the function with which the cache reads a page. Such a request is neither
// paced nor reported.
func (e *core) pager(source session.Source, conn *session.Conn, meta mcp.Meta) func(context.Context, string) (*mcp.ListToolsResult, *delivery.Report) {
	limits := session.Limits{Timeout: pageTimeout}
	if e.opts.AttemptTimeout > 0 {
		limits.Timeout = min(e.opts.AttemptTimeout, pageTimeout)
	}
	return func(ctx context.Context, cursor string) (*mcp.ListToolsResult, *delivery.Report) {
		params := &mcp.ListToolsParams{Meta: maps.Clone(meta), Cursor: cursor}
		report := sendAside(ctx, source, conn, e.opts.Rules, params, limits, delivery.TaskPlan{})
		if report.Succeeded() {
			return report.Result.(*mcp.ListToolsResult), nil
		}
		return nil, &report
	}
}

// heldByListing reports a tool call that is not sent because the listing failed.
func heldByListing(listing *delivery.Report) *delivery.Report {
	held := *listing
	held.Fate = resend.NeverSent
	if held.Verdict.Class != classify.RetrySameCall {
		held.Verdict.Class = classify.Stop // nothing in the tool call could fix it
	} else {
		held.Verdict.Wait = max(held.Verdict.Wait, time.Second)
	}
	return &held
}

// learnAboutTools tells the cache if a call's end suggests that a new listing would differ.
func (c *call) learnAboutTools(s *callState) {
	if s.tool.Failure != nil && s.last.Result != nil {
		c.tools.NoteAnswer()
	}
	if s.attempts > 0 && s.tool.Listed && suggestsChangedTool(s.last.Verdict) {
		c.tools.Doubt()
	}
}

func suggestsChangedTool(verdict classify.Verdict) bool {
	if verdict.Class != classify.FixAndRetry {
		return false
	}
	code := strings.ToLower(strings.NewReplacer("_", "", "-", "", ".", "").Replace(verdict.Code))
	isUnknownTool := code == "toolnotfound" || code == "unknowntool"
	blamesKey := strings.Contains(strings.ToLower(verdict.Field()+verdict.Message()), "idempotency")
	return verdict.RPCCode == jsonrpc.CodeInvalidParams || isUnknownTool || blamesKey
}

// nearestTools names the listed tools closest to one that the server does not have.
func (c *call) nearestTools(s *callState) []string {
	blamesCall := s.last.Verdict.Class == classify.FixAndRetry || s.last.Verdict.Code == CodeRepeatedCall
	if !blamesCall || !s.tool.Current || s.tool.Listed {
		return nil
	}
	distances := map[string]int{}
	for _, name := range c.tools.Names() {
		if c.opts.allows(name) {
			distances[name] = feedback.Distance(c.name, name)
		}
	}
	return feedback.Nearest(distances)
}
