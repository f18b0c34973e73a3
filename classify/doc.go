// Package classify sorts the response to an MCP call into one of four classes:
// [Success], [RetrySameCall], [FixAndRetry] or [Stop].
//
// MCP has no standard place for an error code, so [Rules.Classify] looks in
// each place that servers use, then looks the code up in a table. [New] lays
// further codes, rule files, presets and readers over the built-in one.
//
// Most servers state no code, and only pass on a line from their HTTP client or
// database driver. A code is then inferred from that wording. This is weaker
// evidence: it can stop a call or put it in doubt, but [Verdict.Inferred] warns
// that it is no ground to resend a call that is not safe to repeat.
//
// The package does no I/O other than reading a rule file.
package classify
