package client

import (
	"crypto/sha256"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// With go-sdk's multi round-trip handling off, an input_required result ends a
// call, and the caller continues it with a second one. This file carries the key
// from the first to the second.

func isContinuation(params *mcp.CallToolParams) bool {
	return params.RequestState != "" || len(params.InputResponses) > 0
}

// pausedAt names the keys that a continuation with this state may take up.
func (c *call) pausedAt(state string) keySlot {
	return keySlot{server: c.engine.server, digest: c.digest(), state: sha256.Sum256([]byte(state))}
}

// holdKeyIfPaused keeps the key of a call that waits for input, or of a
// continuation that may be sent again.
func (c *call) holdKeyIfPaused() {
	if params := c.params.(*mcp.CallToolParams); isContinuation(params) {
		c.settle(c.pausedAt(params.RequestState), c.unresolved())
	}
	if c.needsInput() {
		c.settle(c.pausedAt(c.outcome.Result.RequestState), true)
	}
}
