package idempotency

import "github.com/google/uuid"

// KeyArgument is the usual name of the argument that carries the key.
const KeyArgument = "idempotency_key"

// NewKey returns a random UUID of version 4.
func NewKey() string {
	return uuid.NewString()
}
