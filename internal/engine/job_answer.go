package engine

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/internal/toolcache"
)

// This file finds a job in the answer to a call.

// jobInAnswer returns the job that a successful answer names, or nil. Earlier is what was
// known of the call before that answer.
func (c *call) jobInAnswer(s *callState, earlier resend.History) *startedJob {
	kind, status, found := c.readJob(s)
	if !found {
		return nil
	}
	sharesKey := s.key.value != "" && s.state.KeyArgument() != "" && !s.state.Target().KeyMayFail
	return &startedJob{
		handle:      c.completeHandle(job.Handle{Kind: kind, ID: status.ID, Server: c.serverOf(s.conn).Fingerprint()}),
		first:       new(status),
		mayHaveTwin: earlier == resend.InDoubt && !sharesKey,
	}
}

// readJob tries each kind of job on the last answer.
func (c *call) readJob(s *callState) (_ job.Kind, _ job.Status, found bool) {
	result, described := toolResultOf(&s.last), c.description()
	switch {
	case result == nil:
		return "", job.Status{}, false
	case s.last.Task != nil:
		return job.MCPTask, job.ReadTask(s.last.Task.Body), true
	case c.wait != nil && isDroppedHandle(result):
		return job.MCPTask, job.Status{}, true
	case described != nil && !described.IsAdCP():
		status := described.Read(result)
		return job.Described, status, status.ID != ""
	default:
		status, found := c.readSellersTask(result, s.tool.Seller)
		return job.AdCPTask, status, found
	}
}

// readSellersTask reads an answer as AdCP's. IsSeller means that the server has declared
// that protocol.
func (c *call) readSellersTask(result *mcp.CallToolResult, isSeller bool) (_ job.Status, found bool) {
	isDescribed := c.description() != nil
	isProtocolsWrite := toolcache.SellerRequiresKey(c.name)
	// Only in the answer to one of AdCP's own writes is a bare status known to be the call's.
	// Do and CallTool pass it on, since the protocol counts it as a result and not as an error.
	bareStatusCounts := c.wait != nil && isSeller && isProtocolsWrite
	if !isDescribed && !bareStatusCounts && !job.MentionsTask(result) {
		return job.Status{}, false
	}

	status := c.descriptionFor(job.AdCPTask).Read(result)
	isAboutCall := status.ID != "" || bareStatusCounts
	speaksAdCP := isDescribed || isSeller || isProtocolsWrite
	return status, isAboutCall && job.IsAdCPTask(status, speaksAdCP)
}

// isDroppedHandle reports whether a result is all that go-sdk has left of a task's handle.
func isDroppedHandle(result *mcp.CallToolResult) bool {
	if len(result.Content) > 0 || result.StructuredContent != nil {
		return false
	}
	// Only its encoding shows a result's type.
	var wire struct{ ResultType string }
	text, err := json.Marshal(result)
	return err == nil && json.Unmarshal(text, &wire) == nil && wire.ResultType == "task"
}
