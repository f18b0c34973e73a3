// Package client makes the calls of an MCP client safe to retry. Every response gets one of four
// classes, and a call is sent again only when that can help and cannot repeat its effect.
//
// There are four ways in, with one engine behind them:
//
//   - [Open] connects to a URL or starts a command. Most programs need no other.
//   - [Connect] does the same through a transport of your own.
//   - [Wrap] borrows a session that you hold.
//   - [Middleware] sits inside a session that a framework holds.
//
// With the last three, use [HTTPTransport] or [StdioTransport]. go-sdk's own hide much of what
// decides whether a resend is safe.
//
// [Client.Do] returns an [Outcome], with the call's class and code. [Client.CallTool] is a drop-in
// for go-sdk's.
//
// # Doubt
//
// A call is sent again only if it was never sent, if the server refused it with a code, or if the
// tool takes an idempotency key or is read-only or idempotent. Otherwise a write that may have run
// ends as stop with [Outcome].Unknown set. It is then in doubt, and its repeats are held until a
// [Finding] settles it or the hold expires. See [Client.Doubts] and [Client.Resolve].
//
// # When you need more
//
//   - [WithRun] guards an agent's loop against repeats, and [Outcome.ForModel] tells the
//     model what to do next.
//   - [WithOperation] carries a key across crashes.
//   - [Client.DoAndWait] follows a job that outlasts its call.
//   - A [Group] offers the tools of several servers as one list.
//   - [Tenants] keeps the users of a service apart.
package client
