package session

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// AllowsTask reports whether the session's latest listing says that a tool can run as a task.
func (s *State) AllowsTask(tool string) bool {
	_, ok := s.taskTools.Load(tool)
	return ok
}

// noteTaskTools keeps the part of a listing that go-sdk's types have no room for.
func (s *State) noteTaskTools(attempt *delivery.Attempt, page *mcp.ListToolsResult) {
	allowed := attempt.TaskTools()
	for _, tool := range page.Tools {
		switch {
		case tool == nil:
		case allowed[tool.Name]:
			s.taskTools.Store(tool.Name, true)
		default:
			s.taskTools.Delete(tool.Name)
		}
	}
}

// Locate makes sure that [State.Endpoint] is as known as it will ever be, by a harmless
// request if the transport has seen none yet. It returns why that could not be sent.
func (c *Conn) Locate(ctx context.Context, rules *classify.Rules, limits Limits) *delivery.Report {
	if c.wire.Seen() || c.located.Load() {
		return nil
	}
	report := c.Send(ctx, rules, c.ping(), limits)
	if !c.wire.Seen() && report.Fate == resend.NeverSent {
		return &report
	}
	c.located.Store(true)
	return nil
}
