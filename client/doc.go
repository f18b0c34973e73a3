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
// A call is sent again only if it was never sent, if the server refused it with a
// code, or if the tool takes an idempotency key or is read-only or idempotent.
// Otherwise a call that may have run ends as stop with [Outcome.Unknown] set. Such a
// call is said to be in doubt. [HTTPTransport] and [StdioTransport] let the client tell
// these cases apart more often.
//
// The rest is there when you need it:
//
//   - [WithRun] guards an agent's loop against repeats, and [Outcome.ForModel] tells the
//     model what to do next.
//   - [WithOperation] carries a key across crashes.
//   - [Client.DoAndWait] follows a job that outlasts its call.
//   - A [Group] offers the tools of several servers as one list.
package client
