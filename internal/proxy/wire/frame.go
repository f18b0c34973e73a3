package wire

import (
	"bytes"
	"encoding/json"
	"regexp"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

// maxBatch bounds the messages in a frame.
const maxBatch = 1000

// A Frame is one line of stdio, or one body or event of HTTP.
type Frame struct {
	Messages []Message
	// Refusals are the answers owed for what in the frame was no message.
	Refusals []Message
	// Batch means that the frame was an array, as protocol 2025-03-26 allows.
	Batch bool
}

// Decode reads a frame. Its messages share memory with text.
func Decode(text []byte) Frame {
	// Windows programs may start their output with a byte order mark.
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if !json.Valid(text) {
		return Frame{Refusals: []Message{Failure(nil, jsonrpc.CodeParseError, "the message is not JSON")}}
	}
	var frame Frame
	if text[0] != '[' {
		frame.add(text)
		return frame
	}
	items := Elements(text)
	if len(items) == 0 || len(items) > maxBatch {
		return Frame{Refusals: []Message{Failure(nil, jsonrpc.CodeInvalidRequest, "a batch must hold from 1 to 1000 messages")}}
	}
	frame.Batch = true
	for _, item := range items {
		frame.add(item)
	}
	return frame
}

func (f *Frame) add(text json.RawMessage) {
	envelope := ParseObject(text)
	id, result, failure := envelope.Get("id"), envelope.Get("result"), envelope.Get("error")
	hasBadID := id != nil && !isID(id)
	if hasBadID {
		id = nil
	}
	if IsNull(failure) {
		failure = nil // as JSON-RPC 1.0 libraries write it beside a result
	}

	switch method := envelope.String("method"); {
	case method == "" && failure != nil:
		f.Messages = append(f.Messages, Message{ID: id, Error: failure})
	case method == "" && result != nil:
		f.Messages = append(f.Messages, Message{ID: id, Result: result})
	case method == "", hasBadID, envelope.String("jsonrpc") != "2.0":
		f.Refusals = append(f.Refusals, Failure(id, jsonrpc.CodeInvalidRequest, "the message is not valid JSON-RPC 2.0"))
	default:
		f.Messages = append(f.Messages, Message{ID: id, Method: method, Params: envelope.Get("params")})
	}
}

func isID(id json.RawMessage) bool {
	kind := gjson.ParseBytes(id).Type
	return kind == gjson.String || kind == gjson.Number
}

// Answer encodes the answers to a frame, of which there must be at least one.
func (f Frame) Answer(answers []Message) []byte {
	if !f.Batch {
		return answers[0].Append(nil)
	}
	var text []byte
	separator := byte('[')
	for _, answer := range answers {
		text, separator = answer.Append(append(text, separator)), ','
	}
	return append(text, ']')
}

// closingID matches an ID among the last members of a message, where the TypeScript SDK puts it.
var closingID = regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"]*")\s*(?:,\s*"\w+"\s*:\s*"[^"]*"\s*)*}\s*$`)

// TooLarge returns the refusal of a message over [MaxMessage], given as much of its start and
// its end as is known.
func TooLarge(head, tail []byte) Message {
	id := json.RawMessage(gjson.GetBytes(head, "id").Raw)
	if match := closingID.FindSubmatch(tail); match != nil {
		id = match[1]
	}
	if !json.Valid(id) || !isID(id) {
		id = nil
	}
	return Failure(id, jsonrpc.CodeInvalidRequest, "the message is over the limit of 16 MiB, and was not passed on")
}
