package once

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/internal/keypin"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

const keyDescription = "A new UUID for each action. If a call gets no answer, repeat it with the same key and arguments."

// offerKeys returns a page of tools with the key in their schemas. The original holds the
// server's own tools, and so must not change.
func (s *server) offerKeys(page *mcp.ListToolsResult) *mcp.ListToolsResult {
	offered := *page
	offered.Tools = slices.Clone(page.Tools)
	for i, tool := range page.Tools {
		if s.note(tool) {
			offered.Tools[i] = s.withKey(*tool)
		}
	}
	return &offered
}

// note reports whether a tool is offered a key, and remembers it. One that declares a key of its
// own is not, since its handler expects to get that.
func (s *server) note(tool *mcp.Tool) bool {
	properties := schemaOf(tool).Get("properties")
	hasOwnKey := properties.Get(idempotency.KeyArgument) != "" || properties.Get("idempotencyKey") != ""
	isReadOnly := tool.Annotations != nil && tool.Annotations.ReadOnlyHint
	if hasOwnKey || isReadOnly {
		s.offered.Delete(tool.Name)
		return false
	}
	s.offered.Store(tool.Name, true)
	return true
}

// schemaOf returns a tool's input schema as text, which keeps its order and its numbers.
func schemaOf(tool *mcp.Tool) rpc.JSON { return rpc.Encode(tool.InputSchema) }

func (s *server) withKey(tool mcp.Tool) *mcp.Tool {
	description := keyDescription
	if name := s.store.name(); name != "" {
		tool.Meta, description = withEntry(tool.Meta, keypin.StoreEntry, name), description+" "+keypin.Caveat
	}
	schema, key := schemaOf(&tool), rpc.Encode(map[string]string{"type": "string", "description": description})
	schema = schema.With("properties", schema.Get("properties").With(idempotency.KeyArgument, key))
	if s.opts.RequireKey {
		required := append(schema.Get("required").Elements(), rpc.Encode(idempotency.KeyArgument))
		schema = schema.With("required", rpc.Array(required...))
	}
	tool.InputSchema = json.RawMessage(schema)
	return &tool
}

func withEntry(meta mcp.Meta, name string, value any) mcp.Meta {
	with := mcp.Meta{}
	maps.Copy(with, meta)
	with[name] = value
	return with
}

// offersKey reports whether the tool that req calls is offered a key. Only a yes is remembered,
// and a tool that cannot be found gets one, so that no key goes unheeded.
func (s *server) offersKey(ctx context.Context, req *mcp.CallToolRequest) bool {
	if _, ok := s.offered.Load(req.Params.Name); ok {
		return true
	}
	tool := s.find(ctx, req)
	return tool == nil || s.note(tool)
}

// find returns the tool that req calls, or nil. It asks for a listing, since the client may have
// had its own from another replica.
func (s *server) find(ctx context.Context, req *mcp.CallToolRequest) *mcp.Tool {
	for cursor := ""; ; {
		params := &mcp.ListToolsParams{Meta: req.Params.Meta, Cursor: cursor}
		result, err := s.next(ctx, rpc.ListTools, &mcp.ListToolsRequest{Session: req.Session, Params: params, Extra: req.Extra})
		page, _ := result.(*mcp.ListToolsResult)
		if err != nil || page == nil {
			return nil
		}
		for _, tool := range page.Tools {
			if tool.Name == req.Params.Name {
				return tool
			}
		}
		if cursor = page.NextCursor; cursor == "" {
			return nil
		}
	}
}

// failedValidation reports whether the SDK has refused the arguments without calling the handler,
// so that the key can serve the corrected call. Only the wording says so, and a handler may pass
// on the same words from another server, so the arguments are checked again.
func (s *server) failedValidation(ctx context.Context, req *mcp.CallToolRequest, result mcp.Result) bool {
	refusal, _ := result.(*mcp.CallToolResult)
	if refusal == nil || refusal.GetError() == nil || !strings.HasPrefix(refusal.GetError().Error(), `validating "arguments"`) {
		return false
	}
	var schema jsonschema.Schema
	var arguments map[string]any
	tool := s.find(ctx, req)
	if tool == nil || json.Unmarshal([]byte(schemaOf(tool)), &schema) != nil || json.Unmarshal(req.Params.Arguments, &arguments) != nil {
		return false
	}
	resolved, err := schema.Resolve(nil)
	return err == nil && resolved.ApplyDefaults(&arguments) == nil && resolved.Validate(arguments) != nil
}
