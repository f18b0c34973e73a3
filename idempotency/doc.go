// Package idempotency gives a call one key and keeps it.
//
// [NewKey] makes a key and [Arguments] puts it into a call's arguments. A
// [Journal] stores the key of an operation before the first send, so that the
// same operation gets the same key after a crash or on another worker.
//
// A key names one intent. It is never derived from the arguments, because two
// equal calls are two intents, and it is a secret while it lives: whoever holds
// it can replay the call's result.
package idempotency
