package main

import (
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/delivery"
)

// The exit codes of check-key, beside the shared ones.
const (
	exitNotHonoured = 3
	exitUnclear     = 4
)

// A reply is what check-key keeps of an answer.
type reply struct {
	classify.Verdict
	content  string
	replayed bool
}

func newReply(rules *classify.Rules, tool string, result *mcp.CallToolResult, err error) reply {
	response := classify.Response{Tool: tool, Result: result, Write: true}
	if err != nil {
		if response.Error = delivery.WireError(err); response.Error == nil {
			return reply{Verdict: classify.Verdict{Class: classify.Stop, Code: "no_answer", MayHaveRun: true}}
		}
		return reply{Verdict: rules.Classify(response)}
	}
	content, _ := json.Marshal([]any{result.Content, result.StructuredContent}) // it has come as JSON
	return reply{rules.Classify(response), string(content), client.Outcome{Result: result}.Replayed()}
}

func (r reply) succeeded() bool { return r.Class == classify.Success }

// A keyFinding is what one check shows.
type keyFinding struct {
	exit exitCode
	text string
}

// judgeRepeat judges two answers to one call under one key.
func judgeRepeat(a, b reply, runsDiffer bool) keyFinding {
	switch {
	case !a.succeeded():
		return keyFinding{exitUnclear, fmt.Sprintf("unclear, as both failed (%v)", a.Verdict)}
	case b.InFlight:
		return keyFinding{exitOK, "ok, the repeat was told that the call is running"}
	case !b.succeeded():
		return keyFinding{exitUnclear, fmt.Sprintf("unclear, as the repeat failed (%v) and got no replay", b.Verdict)}
	case a.replayed || b.replayed:
		return keyFinding{exitOK, "ok, the repeat got a replay that says so"}
	case a.content != b.content:
		return keyFinding{exitNotHonoured, "FAILED, the answers differ, so it seems to have run twice"}
	case runsDiffer:
		return keyFinding{exitOK, `ok, the repeat got the same answer, though without "replayed": true`}
	default:
		return keyFinding{exitUnclear, `unclear, as every run gets the same answer and none says "replayed": true`}
	}
}

// judgeChange judges the answer to other arguments under a key that has been used.
func judgeChange(r reply) keyFinding {
	switch {
	case r.succeeded():
		return keyFinding{exitNotHonoured, "FAILED, one key was accepted for two different calls"}
	case r.MayHaveRun, r.Class == classify.RetrySameCall:
		return keyFinding{exitUnclear, fmt.Sprintf("unclear, as the call failed (%v)", r.Verdict)}
	default:
		return keyFinding{exitOK, fmt.Sprintf("ok, refused (%v)", r.Verdict)}
	}
}
