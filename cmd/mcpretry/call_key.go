package main

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/idempotency"
)

// sentArguments remembers the name under which each value was first sent to a tool. That tells
// which argument carried a key, even when the server is gone and cannot be asked for its schema.
type sentArguments struct {
	nameByValue sync.Map
}

// record is a go-sdk middleware for sending.
func (s *sentArguments) record(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if call, ok := request.GetParams().(*mcp.CallToolParams); ok {
			arguments, _ := json.Marshal(call.Arguments) // what cannot be encoded is not sent either
			for name, value := range gjson.ParseBytes(arguments).ForEach {
				s.nameByValue.LoadOrStore(value.String(), name.Str)
			}
		}
		return next(ctx, method, request)
	}
}

func (s *sentArguments) nameOf(value string) string {
	name, _ := s.nameByValue.Load(value)
	text, _ := name.(string)
	return text
}

// keyArgument returns the argument in which a repeat must carry the key. In any other the key
// would be ignored, and the call would run again under a new one.
func (s *server) keyArgument(key string) string {
	name := s.sent.nameOf(key)
	if s.fallback != nil {
		name = cmp.Or(name, s.fallback.sent.nameOf(key))
	}
	return cmp.Or(name, idempotency.KeyArgument)
}
