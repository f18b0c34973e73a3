// Package jsonvalue reads JSON objects, whichever Go type holds them.
package jsonvalue

import (
	"bytes"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxResultText bounds the text of a result that is parsed.
const maxResultText = 1 << 20

// Object returns v as a map, which the caller must not change, or nil if it is no
// JSON object. What came off the wire is a map already.
func Object(v any) map[string]any {
	if object, ok := v.(map[string]any); ok || v == nil {
		return object
	}
	text, _ := json.Marshal(v) // what does not encode is no object
	return Decode(text)
}

// Decode returns the object that text starts with, or nil. Numbers keep their digits.
func Decode(text []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&object) != nil {
		return nil
	}
	return object
}

// Member returns the object under name, or nil.
func Member(object map[string]any, name string) map[string]any {
	inner, _ := object[name].(map[string]any)
	return inner
}

// OfResult returns a result's structured content, or failing that its first text
// that is a JSON object.
func OfResult(result *mcp.CallToolResult) map[string]any {
	if result == nil {
		return nil
	}
	if object := Object(result.StructuredContent); object != nil {
		return object
	}
	for _, content := range result.Content {
		text, ok := content.(*mcp.TextContent)
		if !ok || text == nil || len(text.Text) > maxResultText {
			continue
		}
		if object := Decode([]byte(text.Text)); object != nil {
			return object
		}
	}
	return nil
}
