package client

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

const maxRepeatedFailures = 3

// A scope is the run and the operation that a context is in.
type scope struct {
	run, operation string
	inOperation    bool // an empty ID is a mistake to report, not the lack of one
}

type scopeKey struct{}

func scopeOf(ctx context.Context) (run, operation string, inOperation bool) {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return s.run, s.operation, s.inOperation
	}
	return "", "", false
}

// WithRun marks the tool calls made under the returned context as one
// conversation or agent run. Within it, two calls to one tool with the same
// arguments are the same call, and two things follow:
//
//   - After 3 failures of the same call, with no success of it in between,
//     repeats are not sent. They end as stop, with the code repeated_call.
//   - A keyed call that gave up or may have run keeps its key, and its repeat
//     is sent under that key. After a success, the same call is a new intent.
//
// A client remembers the last 10,000 failing calls, each for an hour. An empty
// id means no run.
func WithRun(ctx context.Context, id string) context.Context {
	_, operation, inOperation := scopeOf(ctx)
	return context.WithValue(ctx, scopeKey{}, &scope{id, operation, inOperation})
}

// A runCall identifies a call within a run.
type runCall struct {
	run, digest string
}

// guardUnsendable counts a call whose arguments cannot be sent, since a model
// repeats those too. It returns the failure to report.
func (c *call) guardUnsendable(run string, failure *Error) *Error {
	if raw, ok := c.params.(*mcp.CallToolParams).Arguments.(json.RawMessage); ok && run != "" {
		id := runCall{run, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%s", c.name, raw)))}
		if blocked := c.guard(id); blocked != nil {
			return blocked
		}
	}
	return failure
}

// guard stops a call that has failed too often in its run.
func (c *call) guard(id runCall) *Error {
	if c.engine.failures.get(id) >= maxRepeatedFailures {
		return ownError(codeRepeatedCall, errRepeatedCall)
	}
	c.tool.run = id
	return nil
}

// repeatIn names the keys that a repeat of this call in run may take up.
func (c *call) repeatIn(run string) keySlot {
	return keySlot{server: c.engine.server, digest: c.digest(), run: run}
}

// leaveRun records how a call within a run ended.
func (c *call) leaveRun() {
	o := &c.outcome
	c.engine.failures.update(c.tool.run, func(failures *int) bool {
		// Neither a request for input nor a call that was never tried is a failure.
		if !c.needsInput() && (o.Attempts > 0 || o.GaveUp == nil) {
			*failures++
		}
		return o.Class != classify.Success && *failures > 0
	})
	if o.Key != "" {
		c.settle(c.repeatIn(c.tool.run.run), c.unresolved())
	}
}
