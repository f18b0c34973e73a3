package client

import (
	"crypto/sha256"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
)

// With go-sdk's multi round-trip handling off, an input_required result ends a
// call, and the caller continues it with a second one. This file carries the key
// from the first to the second.

// maxPausedTwins bounds the equal calls that wait with the same request state.
const maxPausedTwins = 64

// A pausedCall identifies a call that waits for input.
type pausedCall struct {
	digest string
	state  [sha256.Size]byte
}

func isContinuation(params *mcp.CallToolParams) bool {
	return params.RequestState != "" || len(params.InputResponses) > 0
}

func (c *call) pausedAt(state string) pausedCall {
	return pausedCall{c.digest(), sha256.Sum256([]byte(state))}
}

// resumePaused gives a continuation the key of the call that it continues.
func (c *call) resumePaused(state string) {
	if c.tool.keyedAs == "" {
		return
	}
	c.engine.paused.update(c.pausedAt(state), func(held *[]heldKey) bool {
		if len(*held) > 0 {
			c.adopt((*held)[0])
			*held = (*held)[1:]
		}
		return len(*held) > 0
	})
}

// holdKeyIfPaused keeps the key of a call that waits for input, or of a
// continuation that may be sent again.
func (c *call) holdKeyIfPaused() {
	o, params := &c.outcome, c.params.(*mcp.CallToolParams)
	var state string
	switch {
	case o.Key == "":
		return
	case c.needsInput():
		state = o.Result.RequestState
	case isContinuation(params) && (o.Unknown || o.Class == classify.RetrySameCall):
		state = params.RequestState
	default:
		return
	}
	c.engine.paused.update(c.pausedAt(state), func(held *[]heldKey) bool {
		*held = append(*held, c.heldKey())
		*held = (*held)[max(0, len(*held)-maxPausedTwins):]
		return true
	})
}
