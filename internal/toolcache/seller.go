package toolcache

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/retry"
)

// A seller of the Ad Context Protocol does not say in its schemas which tools take a key. The
// protocol says that, and one tool says whether the seller honours the keys.

// CapabilitiesTool is the tool that every AdCP seller has.
const CapabilitiesTool = "get_adcp_capabilities"

const (
	// These are the bounds that AdCP sets on a replay window.
	shortestWindow = time.Hour
	longestWindow  = 7 * 24 * time.Hour

	declarationTries = 3
)

// keyedTasks are the tasks whose request schemas require idempotency_key, as of August 2026.
var keyedTasks = []string{
	"accept_proposal", "acquire_rights", "activate_signal", "build_creative", "buy_products",
	"calibrate_content", "control_media_buy", "create_collection_list", "create_content_standards",
	"create_media_buy", "create_property_list", "creative_approval", "decline_proposals",
	"delete_collection_list", "delete_property_list", "log_event", "provide_performance_feedback",
	"refine_proposals", "report_plan_adjustment", "report_plan_outcome", "report_usage",
	"request_proposals", "si_initiate_session", "si_send_message", "sync_accounts",
	"sync_agent_notification_configs", "sync_audiences", "sync_catalogs", "sync_creatives",
	"sync_event_sources", "sync_governance", "sync_plans", "update_collection_list",
	"update_content_standards", "update_media_buy", "update_property_list", "update_rights",
}

// SellerRequiresKey reports whether AdCP requires a key for a tool.
func SellerRequiresKey(tool string) bool { return slices.Contains(keyedTasks, tool) }

// A Declaration is what a seller says of idempotency keys. The zero value promises nothing.
type Declaration struct {
	HonoursKeys  bool
	ReplayWindow time.Duration
}

func readDeclaration(result *mcp.CallToolResult) Declaration {
	declared := jsonvalue.Member(jsonvalue.Member(jsonvalue.OfResult(result), "adcp"), "idempotency")
	if declared["supported"] != true {
		return Declaration{}
	}
	var seconds float64
	text, _ := json.Marshal(declared["replay_ttl_seconds"]) // it was decoded from JSON
	if json.Unmarshal(text, &seconds) != nil || seconds <= 0 {
		return Declaration{true, shortestWindow}
	}
	return Declaration{true, time.Duration(min(seconds, longestWindow.Seconds()) * float64(time.Second))}
}

// seller is the part of a Cache that keeps the declaration.
type seller struct {
	declaration *Declaration
	declaredOn  uint64        // the session
	reading     chan struct{} // closed when the call that is asking the seller has finished
}

// Declaration returns the seller's declaration, or why it cannot be had before ctx ends. It
// calls ask only if nobody has had an answer on this session.
func (c *Cache) Declaration(ctx context.Context, session uint64, firstWait time.Duration, ask func(context.Context) delivery.Report) (Declaration, *delivery.Report) {
	for {
		c.mu.Lock()
		known, other := c.declaration, c.reading
		if known != nil && c.declaredOn == session {
			c.mu.Unlock()
			return *known, nil
		}
		if other == nil {
			c.reading = make(chan struct{})
			c.mu.Unlock()
			return c.askSeller(ctx, session, firstWait, ask)
		}
		c.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return Declaration{}, delivery.NotYet(delivery.CodeTimeout)
		}
	}
}

func (c *Cache) askSeller(ctx context.Context, session uint64, firstWait time.Duration, ask func(context.Context) delivery.Report) (Declaration, *delivery.Report) {
	var answer *Declaration
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if answer != nil {
			c.declaration, c.declaredOn = answer, session
		}
		close(c.reading)
		c.reading = nil
	}()

	var report delivery.Report
	loop := retry.Loop{Policy: retry.Policy{MaxAttempts: declarationTries, InitialWait: firstWait}}
	for loop.Next(ctx) {
		if report = ask(ctx); report.Verdict.Class != classify.RetrySameCall || report.SessionLost {
			break
		}
		loop.Record(ctx, retry.Answer{Kind: retry.Busy, Wait: report.Verdict.Wait})
	}

	switch report.Verdict.Class {
	case classify.Success:
		answer = new(readDeclaration(report.Result.(*mcp.CallToolResult)))
		return *answer, nil
	case classify.FixAndRetry:
		// The same question would get the same refusal.
		answer = new(Declaration)
		return *answer, nil
	case classify.Stop:
		// A person may mend this, as by signing in, so it is not kept.
		return Declaration{}, nil
	case classify.RetrySameCall:
		return Declaration{}, &report
	default:
		return Declaration{}, delivery.NotYet(delivery.CodeTimeout) // there was no time to ask
	}
}
