// Package classify sorts the response to an MCP call into one of four classes:
// [Success], [RetrySameCall], [FixAndRetry] or [Stop].
//
// MCP has no standard place for an error code, so [Rules.Classify] looks in
// each place that servers use, then looks the code up in a table. The built-in
// table never reads a sentence. [New] lays further codes, rule files, presets
// and readers over it.
//
// The package does no I/O other than reading a rule file.
package classify
