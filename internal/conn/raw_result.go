package conn

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

const (
	// sourceEntry is where a view's Meta has its source. No peer can forge one, since JSON does
	// not decode to that type.
	sourceEntry = "mcpretry/source"
	// maxRelayedView is the size of the largest unflagged result that a relay decodes. A larger
	// one is taken to be more than an error.
	maxRelayedView = 64 << 10
)

// A source is the JSON that a view stands for, and what the view was like at first.
type source struct {
	json    rpc.JSON
	items   int         // of a tool result's content
	isError bool        // of a tool result
	tools   []*mcp.Tool // of a page
	schema  any         // of a tool
}

func sourceOf(meta map[string]any) *source {
	original, _ := meta[sourceEntry].(*source)
	return original
}

func viewMeta(raw rpc.JSON, original *source) mcp.Meta {
	meta := mcp.Meta{}
	if raw.IsObject() {
		_ = raw.Decode(&meta) // it fails only for depth, and no rule looks so deep
	}
	meta[sourceEntry] = original
	return meta
}

// IsView reports whether a result is a server's, and not one that the engine has made up.
func IsView(result mcp.Result) bool { return sourceOf(result.GetMeta()) != nil }

// Plain returns a tool's result as a user should see it, without its source. It may be nil.
func Plain(view *mcp.CallToolResult) *mcp.CallToolResult {
	if view == nil || !IsView(view) {
		return view
	}
	plain := *view
	plain.Meta = maps.Clone(view.Meta)
	delete(plain.Meta, sourceEntry)
	return &plain
}

// viewResult fills in the view of any result but a tool's or a page of tools. The engine needs
// to know only whether it asks for input.
func viewResult(view mcp.Result, raw rpc.JSON) mcp.Result {
	viewRound(view, maps.Collect(raw.Members()))
	view.SetMeta(viewMeta("", &source{json: raw}))
	return view
}

// viewRound gives a view its type, which nothing but decoding can set, and says whether it asks
// for anything.
func viewRound(view mcp.Result, members map[string]rpc.JSON) {
	if kind := members["resultType"]; kind.IsString() && kind.Text() != "complete" {
		round := rpc.JSON("").With("resultType", kind).With("requestState", rpc.Encode(members["requestState"].Text()))
		if members["inputRequests"].HasMembers() {
			round = round.With("inputRequests", `{"unread":{"method":"roots/list","params":{}}}`)
		}
		_ = round.Decode(view) // every member has its right type
	}
}

func viewToolResult(raw rpc.JSON, relays bool) (mcp.Result, error) {
	goesUnread := relays && len(raw) > maxRelayedView
	// A search for the ends of isError and resultType, whose capitals are rare, takes a fraction
	// of the time that finding the members does.
	if goesUnread && isAlways(raw, `Error"`, "false") && isAlways(raw, `Type"`, `"complete"`) {
		return &mcp.CallToolResult{Meta: viewMeta("", &source{json: raw})}, nil
	}
	members := maps.Collect(raw.Members())
	content, flag := members["content"], members["isError"]
	view := new(mcp.CallToolResult)
	viewRound(view, members)
	// A flag of the wrong type must not let a failure pass for a success.
	view.IsError = !flag.IsNull() && flag != "false"
	isWellFormed := view.IsError == flag.IsTrue() && (content.IsNull() || content.IsArray())

	switch {
	case !isWellFormed && !relays:
		return nil, &rpc.Malformed{Reason: delivery.ErrSchema, Content: raw}
	case goesUnread && !view.IsError:
		view.Meta = viewMeta("", &source{json: raw})
		return view, nil
	case relays:
		view.Content = delivery.TextsIn(content)
	default:
		for _, item := range content.Elements() {
			// An item that go-sdk does not know would otherwise fail a call whose tool has run.
			var single mcp.CallToolResult
			_ = rpc.JSON("").With("content", rpc.Array(item)).Decode(&single)
			view.Content = append(view.Content, single.Content...)
		}
	}
	if structured := members["structuredContent"]; structured != "" {
		_ = structured.Decode(&view.StructuredContent) // it fails only for depth
	}
	view.Meta = viewMeta(members["_meta"], &source{json: raw, items: len(view.Content), isError: flag.IsTrue()})
	return view, nil
}

// isAlways reports whether every member of raw whose name has that ending, at any depth, has that value.
func isAlways(raw rpc.JSON, ending, value string) bool {
	_, rest, found := strings.Cut(string(raw), ending)
	for found && strings.HasPrefix(rest, ":"+value) {
		_, rest, found = strings.Cut(rest, ending)
	}
	return !found
}

// viewListing keeps of each tool what decides whether it is safe to send again.
func viewListing(raw rpc.JSON) *mcp.ListToolsResult {
	page := &mcp.ListToolsResult{NextCursor: raw.Get("nextCursor").Text()}
	_ = raw.Get("ttlMs").Decode(&page.TTLMs) // without one the engine's own lifetime applies
	for _, text := range raw.Get("tools").Elements() {
		tool := &mcp.Tool{Name: text.Get("name").Text()}
		_ = text.Get("inputSchema").Decode(&tool.InputSchema) // a tool without one takes no key
		if schema := text.Get("outputSchema"); schema.IsObject() {
			tool.OutputSchema = schema
		}
		if hints := text.Get("annotations"); hints.IsObject() {
			_ = hints.Decode(&tool.Annotations) // a hint of another type is not given
		}
		tool.Meta = viewMeta(text.Get("_meta"), &source{json: text, schema: tool.InputSchema})
		page.Tools = append(page.Tools, tool)
	}
	page.Meta = viewMeta("", &source{json: raw, tools: slices.Clone(page.Tools)})
	return page
}

// Encode returns the JSON of a result that the engine has returned: the server's own, with the
// engine's changes, unless the engine has made it up.
func Encode(result mcp.Result) rpc.JSON {
	original := sourceOf(result.GetMeta())
	switch result := result.(type) {
	case *mcp.ListToolsResult:
		if original == nil {
			return rpc.JSON("").With("tools", encodeTools(result.Tools))
		}
		if !slices.Equal(result.Tools, original.tools) {
			return original.json.With("tools", encodeTools(result.Tools))
		}
	case *mcp.CallToolResult:
		if original != nil {
			return withMarks(original, result)
		}
	}
	if original == nil {
		return rpc.Encode(result)
	}
	return original.json
}

// withMarks returns a tool's result with the flag and the texts that were added to its view. The
// texts become one item.
func withMarks(original *source, view *mcp.CallToolResult) rpc.JSON {
	raw := original.json
	var added []string
	for _, item := range view.Content[min(original.items, len(view.Content)):] {
		if text, ok := item.(*mcp.TextContent); ok {
			added = append(added, text.Text)
		}
	}
	if view.IsError && !original.isError {
		raw = raw.With("isError", "true")
	}
	if added == nil {
		return raw
	}
	content := raw.Get("content")
	if isTaskHandle := content == "" && !view.IsError && strings.Contains(string(raw), `"taskId"`); isTaskHandle {
		return raw
	}
	items := content.Elements()
	if !content.IsArray() {
		for _, text := range delivery.TextsIn(content) {
			items = append(items, rpc.Encode(text))
		}
	}
	item := rpc.JSON(`{"type":"text"}`).With("text", rpc.Encode(strings.Join(added, "\n")))
	return raw.With("content", rpc.Array(append(items, item)...))
}

func encodeTools(views []*mcp.Tool) rpc.JSON {
	tools := make([]rpc.JSON, len(views))
	for i, view := range views {
		original := sourceOf(view.Meta)
		if original == nil {
			tools[i] = rpc.Encode(view)
			continue
		}
		tools[i] = original.json
		if tools[i].Get("name").Text() != view.Name {
			tools[i] = tools[i].With("name", rpc.Encode(view.Name))
		}
		if !reflect.DeepEqual(view.InputSchema, original.schema) {
			tools[i] = tools[i].With("inputSchema", withEdits(tools[i].Get("inputSchema"), original.schema, view.InputSchema))
		}
	}
	return rpc.Array(tools...)
}

// withEdits returns JSON that was decoded to before, as it is after. An object's members keep
// their order, which a model goes by.
func withEdits(raw rpc.JSON, before, after any) rpc.JSON {
	old, wasObject := before.(map[string]any)
	edited, isObject := after.(map[string]any)
	if !wasObject || !isObject {
		return rpc.Encode(after)
	}
	for name := range old {
		if _, isKept := edited[name]; !isKept {
			raw = raw.With(name, "")
		}
	}
	for name, value := range edited {
		if !reflect.DeepEqual(value, old[name]) {
			raw = raw.With(name, withEdits(raw.Get(name), old[name], value))
		}
	}
	return raw
}
