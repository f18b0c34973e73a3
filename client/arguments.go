package client

import (
	"encoding"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/idempotency"
)

// chooseKey gives a call to a keyed tool the caller's key, or a new one.
func (c *call) chooseKey() *Error {
	t := &c.tool
	if t.facts.keyArgument == "" {
		return nil
	}
	if failure := c.freezeArguments(); failure != nil {
		return failure
	}
	t.keyedAs, t.callerKey = t.facts.keyArgument, t.args.Key(t.facts.keyArgument)
	if c.outcome.Key = t.callerKey; t.callerKey == "" {
		c.outcome.Key = idempotency.NewKey()
	}
	return nil
}

// sealArguments replaces the params with a copy that holds the frozen
// arguments and the key.
func (c *call) sealArguments() {
	t := &c.tool
	if !t.frozen {
		return
	}
	params := *c.params.(*mcp.CallToolParams)
	if t.keyedAs != "" && t.callerKey == "" {
		params.Arguments = t.args.WithKey(t.keyedAs, c.outcome.Key)
	} else {
		params.Arguments = t.args.JSON()
	}
	c.params = &params
}

func (c *call) freezeArguments() *Error {
	if c.tool.frozen {
		return nil
	}
	args, err := idempotency.Freeze(c.params.(*mcp.CallToolParams).Arguments)
	if err != nil {
		return badArguments(err)
	}
	c.tool.args, c.tool.frozen = args, true
	return nil
}

// digest identifies the call, whatever its key. The arguments must be frozen.
func (c *call) digest() string {
	if c.tool.digest == "" {
		c.tool.digest = c.tool.args.Digest(c.name, c.tool.keyedAs)
	}
	return c.tool.digest
}

// isPlainObject reports whether arguments is an object on its face, which
// spares the usual call an encoding of its own.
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

func badArguments(err error) *Error {
	failure := ownError(codeInvalidArguments, err)
	if errors.Is(err, idempotency.ErrNotObject) {
		failure.Outcome.Class = classify.FixAndRetry // models write such JSON
	}
	return failure
}
