// Package classify sorts the response to an MCP call into one of four classes:
// [Success], [RetrySameCall], [FixAndRetry] or [Stop].
//
// MCP has no standard place for an error code, so [Rules.Classify] looks in
// each place that servers use, then looks the code up in a table. [New] lays
// further codes, rule files, presets and readers over the built-in one.
// The package does no I/O other than reading a rule file.
//
// # Stated and inferred codes
//
// A code is stated if it stands where codes go. The first find wins, and later
// places can still supply a wait, a status or a hint:
//
//  1. what a [Reader] finds;
//  2. structuredContent, then _meta, or a JSON-RPC error's data;
//  3. a text, an error's message or an HTTP body that is a JSON object;
//  4. the very start of such a text, as in "CODE: …", "[code] …" or "HTTP error 429: …".
//
// Most servers state none, and only pass on a line from their HTTP client or
// database driver. A code is then inferred from that wording, leaving out what is
// quoted, what repeats the call's arguments and what is a program's output. This
// is weaker evidence: it can stop a call or put it in doubt, but never clears a
// doubt, and [Verdict.Inferred] warns that it is no ground to resend a call that
// is not safe to repeat.
//
// # What decides
//
//  1. Your rule for the stated code.
//  2. The built-in rule for that code, or for its family, such as *_not_found.
//  3. One of your patterns.
//  4. The server's hint, such as "retryable". It may have run.
//  5. The stated HTTP status, then the JSON-RPC number.
//  6. The rule for an inferred code.
//  7. Otherwise a tool error is FixAndRetry, since the model should read it, and
//     a protocol error is Stop and may have run.
//
// A hint can make a built-in rule more cautious but never less, because many
// servers say "retryable" to mean "after you change the call". A specific code
// outranks a general one beside it: a 429 that carries insufficient_quota is Stop.
// Whichever rule decides, a reply that shows work done may have run.
//
// # The endpoint's own status
//
// A 429 is a refusal, and so is a 503, 529 or 403 with Retry-After. Nothing in
// the body clears the doubt of a 408, 424, 499, 500, 502 or 504. A 400, 409, 413
// or 422 can be about the arguments. Any other 4xx, such as a 404 for the URL, is
// Stop unless the body has a specific code.
//
// # Limits
//
// A response of any size is cheap to read. Wording is read from the first 3 KiB
// and the last 1 KiB of each of 8 texts, and a list from its first 32 entries. A
// result without isError is a success if it has over 64 KiB of JSON or 4 KiB of
// other text. A failure with over 512 values counts as holding a record.
package classify
