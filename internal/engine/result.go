package engine

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/job"
	"github.com/mcpretry/mcpretry/internal/jsonvalue"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// JobID returns the ID of the job that the call started or is about, or "".
func (o *Outcome) JobID() string { return o.jobHandle().ID }

// jobHandle returns as much of a handle as is known.
func (o *Outcome) jobHandle() job.Handle {
	secrets := o.more().secrets
	if secrets.job.ID != "" {
		return secrets.job
	}
	if id := o.jobIDInResult(); id != "" {
		return job.Handle{ID: id}
	}
	return job.FromStored(secrets.jobID)
}

// jobIDToLog returns the job's ID if it is safe to log, and otherwise "".
func (o *Outcome) jobIDToLog() string {
	handle := o.jobHandle()
	if handle.Kind == job.MCPTask || !untrusted.IsIdentifier(handle.ID) || o.showsKey(handle.ID) {
		return ""
	}
	return handle.ID
}

func (o *Outcome) jobIDInResult() string {
	body := jsonvalue.OfResult(o.Result)
	for _, holder := range []map[string]any{body, jsonvalue.Member(body, "data")} {
		for _, value := range []any{holder["job_id"], holder["jobId"], jsonvalue.Member(holder, "job")["id"]} {
			id, _ := value.(string)
			if number, ok := value.(json.Number); ok {
				id = number.String()
			}
			if untrusted.IsIdentifier(id) && !o.showsKey(id) {
				return id
			}
		}
	}
	return ""
}

// Replayed reports whether the answer is that of an earlier send.
func (o *Outcome) Replayed() bool {
	if o.Class == classify.Success && (o.Code == CodeAlreadyDone || o.more().advice != "") {
		return true
	}
	return isReplayedResult(o.Result)
}

func toolResultOf(report *delivery.Report) *mcp.CallToolResult {
	result, _ := report.Result.(*mcp.CallToolResult)
	return result
}

// isReplay reports whether the server says that it has given this answer before.
func isReplay(report *delivery.Report) bool {
	if wire := delivery.WireError(report.Cause); wire != nil && saysReplayed(jsonvalue.Decode(wire.Data)) {
		return true
	}
	return report.Replayed || isReplayedResult(toolResultOf(report))
}

func isReplayedResult(result *mcp.CallToolResult) bool {
	if result == nil {
		return false
	}
	return saysReplayed(result.Meta) || saysReplayed(jsonvalue.OfResult(result))
}

func saysReplayed(body map[string]any) bool {
	for _, holder := range []map[string]any{body, jsonvalue.Member(body, "error"), jsonvalue.Member(body, "data")} {
		// The second name is Sume's.
		if holder["replayed"] == true || holder["idempotency_hit"] == true {
			return true
		}
	}
	return false
}
