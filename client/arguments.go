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
	t.keyedAs = t.facts.keyArgument
	// go-sdk scans raw JSON once more as it sends it, so a copy of a plain map is
	// the cheaper snapshot.
	if fields, ok := c.params.(*mcp.CallToolParams).Arguments.(map[string]any); ok && !t.frozen && fields[t.keyedAs] == nil {
		t.fields, _ = copyFields(fields, maxCopyDepth)
	}
	if t.fields == nil {
		if failure := c.freezeArguments(); failure != nil {
			return failure
		}
		t.callerKey = t.args.Key(t.keyedAs)
	}
	if c.outcome.Key = t.callerKey; t.callerKey == "" {
		c.outcome.Key = idempotency.NewKey()
	}
	return nil
}

// sealArguments replaces the params with a copy that holds the snapshot of the
// arguments, and the key.
func (c *call) sealArguments() {
	t := &c.tool
	if !t.frozen && t.fields == nil {
		return
	}
	params := *c.params.(*mcp.CallToolParams)
	switch {
	case t.fields != nil:
		t.fields[t.keyedAs], params.Arguments = c.outcome.Key, t.fields
	case t.keyedAs != "" && t.callerKey == "":
		params.Arguments = t.args.WithKey(t.keyedAs, c.outcome.Key)
	default:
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

// digest identifies the call, whatever its key.
func (c *call) digest() string {
	if c.tool.digest == "" {
		_ = c.freezeArguments() // arguments that cannot be frozen do not get this far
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
