// Package mcpgo gives the client of github.com/mark3labs/mcp-go what
// [client.Middleware] gives go-sdk's: idempotency keys, classification, safe resends,
// feedback for a model, runs, operations and logs.
//
// Put [Wrap] between the transport and the client:
//
//	mcpClient := mcpclient.NewClient(mcpgo.Wrap(stdio, nil))
//
// Tool calls then behave as [client.Client.CallTool] does, and tool listings, resource
// reads and prompts are retried. Every other message passes through. A result reaches
// mcp-go as the server sent it, unless it is a failure that the model must be told about.
//
// A failure that is a Go error holds a [*client.Error]. [OnOutcome] gives the outcome of
// any call, including one that ends in a result with IsError.
package mcpgo
