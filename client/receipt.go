package client

import (
	"bytes"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// maxReceiptText bounds the text that is parsed to find a job ID.
const maxReceiptText = 1 << 20

// JobID returns the ID of the job that the result is about, or "". It is read
// from job_id, jobId or job.id, at the top or under data, in the structured
// content or in a text that is JSON. An ID that is unsafe to log is ignored.
func (o Outcome) JobID() string {
	body := resultObject(o.Result)
	for _, holder := range []map[string]any{body, member(body, "data")} {
		for _, value := range []any{holder["job_id"], holder["jobId"], member(holder, "job")["id"]} {
			id, _ := value.(string)
			if number, ok := value.(json.Number); ok {
				id = number.String()
			}
			if untrusted.IsIdentifier(id) && !o.showsKey(id) {
				return id
			}
		}
	}
	return ""
}

// Replayed reports whether the work was done by an earlier send: the result says
// "replayed": true, or the journal knew that the operation had finished.
func (o Outcome) Replayed() bool {
	if o.Class == classify.Success && o.Code == codeAlreadyDone {
		return true
	}
	return o.Result != nil && (o.Result.Meta["replayed"] == true || resultObject(o.Result)["replayed"] == true)
}

// resultObject returns the structured content, or failing that the first text
// that is a JSON object. It runs on demand, so a call that never asks pays nothing.
func resultObject(result *mcp.CallToolResult) map[string]any {
	if result == nil {
		return nil
	}
	if object := asObject(result.StructuredContent); object != nil {
		return object
	}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok && text != nil && len(text.Text) <= maxReceiptText {
			if object := decodeObject([]byte(text.Text)); object != nil {
				return object
			}
		}
	}
	return nil
}

// asObject returns v as a map, which the caller must not change, or nil if it
// is no JSON object. What came off the wire is a map already.
func asObject(v any) map[string]any {
	if object, ok := v.(map[string]any); ok || v == nil {
		return object
	}
	text, _ := json.Marshal(v) // what does not encode is no object
	return decodeObject(text)
}

func decodeObject(text []byte) (object map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&object) != nil {
		return nil
	}
	return object
}

func member(object map[string]any, name string) map[string]any {
	inner, _ := object[name].(map[string]any)
	return inner
}
