// Package idempotency gives a call one key and keeps it.
//
// [NewKey] makes a key and [Arguments] puts it into a call's arguments. A
// [Journal] stores the key of an operation before the first send, so that the
// same operation gets the same key after a crash or on another worker.
//
// A worker calls [Journal.Begin] for permission to send, [Journal.Hold] while it
// is at work, and [Journal.Record] with the result. Package client does all three.
// An operator uses [Journal.List], [Journal.Resolve] and [Journal.Prune].
//
// A key names one intent. It is never derived from the arguments, because two
// equal calls are two intents, and it is a secret while it lives: whoever holds
// it can replay the call's result.
package idempotency
