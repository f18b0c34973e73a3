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

type runKey struct{}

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
	return context.WithValue(ctx, runKey{}, id)
}

func runOf(ctx context.Context) (id string, ok bool) {
	id, _ = ctx.Value(runKey{}).(string)
	return id, id != ""
}

// A runCall identifies a call within a run.
type runCall struct {
	run, digest string
}

// A heldKey is the key of a call that is not over, for its next send to use.
type heldKey struct {
	key, argument string
	inDoubt       bool
}

type repeatRecord struct {
	failures int
	held     heldKey
}

// joinRun applies the loop guard, and takes up the key of an unresolved twin.
func (c *call) joinRun(run string) *Error {
	id := runCall{run, c.digest()}
	record := c.engine.repeats.get(id)
	c.adopt(record.held)
	return c.guard(id, record)
}

// guardUnsendable counts a call whose arguments cannot be sent, since a model
// repeats those too. It returns the failure to report.
func (c *call) guardUnsendable(run string, failure *Error) *Error {
	if raw, ok := c.params.(*mcp.CallToolParams).Arguments.(json.RawMessage); ok && run != "" {
		id := runCall{run, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%s", c.name, raw)))}
		if blocked := c.guard(id, c.engine.repeats.get(id)); blocked != nil {
			return blocked
		}
	}
	return failure
}

func (c *call) guard(id runCall, record repeatRecord) *Error {
	if record.failures >= maxRepeatedFailures {
		return ownError(codeRepeatedCall, errRepeatedCall)
	}
	c.tool.run = id
	return nil
}

// adopt continues an earlier call: under its key, unless the caller has chosen
// another, and with its doubt.
func (c *call) adopt(held heldKey) {
	t := &c.tool
	if held.key == "" || t.callerKey != "" && t.callerKey != held.key {
		return
	}
	c.outcome.Key, t.keyedAs = held.key, held.argument
	c.outcome.Unknown = c.outcome.Unknown || held.inDoubt
}

func (c *call) heldKey() heldKey {
	return heldKey{c.outcome.Key, c.tool.keyedAs, c.outcome.Unknown}
}

// leaveRun records how a call within a run ended.
func (c *call) leaveRun() {
	o := &c.outcome
	unresolved := o.Unknown || o.Class == classify.RetrySameCall || o.GaveUp != nil
	// Neither a request for input nor a call that was never tried is a failure.
	failed := o.Class != classify.Success && !c.needsInput() && (o.Attempts > 0 || o.GaveUp == nil)
	c.engine.repeats.update(c.tool.run, func(record *repeatRecord) bool {
		if failed {
			record.failures++
		} else if o.Class == classify.Success {
			record.failures = 0
		}
		switch ours := record.held.key == o.Key; {
		case !ours && record.held.inDoubt:
			// A concurrent twin is in doubt, and its repeat must still find its key.
		case unresolved && o.Key != "":
			inDoubt := ours && record.held.inDoubt
			record.held = c.heldKey()
			record.held.inDoubt = record.held.inDoubt || inDoubt
		case ours && (o.Class == classify.Success || !record.held.inDoubt):
			record.held = heldKey{}
		}
		return *record != repeatRecord{}
	})
}
