package once

import "github.com/modelcontextprotocol/go-sdk/mcp"

// InSmallMemory is the default middleware with other bounds.
func InSmallMemory(keysPerGeneration, answerBytes int) mcp.Middleware {
	return (&keeper{opts: withDefaults(nil), store: newMemory(keysPerGeneration, answerBytes)}).wrap
}
