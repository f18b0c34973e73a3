package engine

import (
	"encoding"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/delivery"
)

// isPlainObject reports whether arguments is an object on its face. Such arguments go to
// the session as they are, unless the call needs a snapshot of them.
func isPlainObject(arguments any) bool {
	switch arguments := arguments.(type) {
	case nil:
		return true
	case map[string]any:
		return arguments != nil
	case json.RawMessage:
		return len(arguments) > 0 && arguments[0] == '{' && json.Valid(arguments)
	case json.Marshaler, encoding.TextMarshaler:
		return false
	default:
		return reflect.Indirect(reflect.ValueOf(arguments)).Kind() == reflect.Struct
	}
}

func badArguments(err error) *delivery.Report {
	failure := delivery.Stopped(delivery.CodeInvalidArguments, err)
	if errors.Is(err, idempotency.ErrNotObject) {
		failure.Verdict.Class = classify.FixAndRetry // models write such JSON
	}
	return failure
}
