package job

import (
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// AdCPStatusTools returns the names that sellers give their status tool, the current one first.
func AdCPStatusTools() []string { return []string{"get_task_status", "tasks/get", "tasks_get"} }

// IsAdCP reports whether d describes AdCP's tasks.
func (d *Description) IsAdCP() bool { return slices.Contains(AdCPStatusTools(), d.StatusTool) }

// MentionsTask reports whether a result may name an AdCP task. It does not allocate, so it can
// be asked of every result.
func MentionsTask(result *mcp.CallToolResult) bool {
	if body, ok := result.StructuredContent.(map[string]any); ok {
		return body["task_id"] != nil
	}
	return slices.ContainsFunc(result.Content, func(content mcp.Content) bool {
		text, ok := content.(*mcp.TextContent)
		return ok && text != nil && strings.Contains(text.Text, `"task_id"`)
	})
}

// IsAdCPTask reports whether a call's answer is about a task that has brought no result. The
// same member also holds the status of a media buy, and other servers have things that they
// call tasks, so from a server that is not known to be a seller only AdCP's own word counts.
func IsAdCPTask(status Status, fromSeller bool) bool {
	switch status.State {
	case "submitted":
		return true
	case "working", "input-required", "auth-required", "failed", "rejected":
		return fromSeller
	default:
		return false
	}
}
