// Package client wraps an MCP client session so that every call is classified,
// and retried when that is both useful and safe.
//
// There are three ways in, with one engine behind them:
//
//   - [Wrap] borrows a session that you hold.
//   - [Connect] owns the session, and dials again when it dies.
//   - [Middleware] sits inside a session that a framework holds.
//
// [Client.Do] returns an [Outcome], with the call's class and code.
// [Client.CallTool] is a drop-in for go-sdk's.
//
// A call is sent again only if it was never sent, if it was refused, or if the
// tool takes an idempotency key or is read-only or idempotent. Otherwise a call
// that may have run ends as stop with [Outcome.Unknown] set. Over HTTP,
// [HTTPTransport] lets the client tell these cases apart more often.
//
// [WithRun] guards an agent's loop against repeats, and [WithOperation] carries
// a key across crashes.
package client
