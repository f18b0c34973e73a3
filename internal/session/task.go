package session

import (
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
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
