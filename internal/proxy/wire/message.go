// Package wire reads and writes MCP's messages without interpreting them, so that what
// the proxy does not know passes through it unharmed.
package wire

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

// MaxMessage is the size in bytes of the largest message that a host may send.
const MaxMessage = 16 << 20

// A Message is a JSON-RPC request, notification or response. Its parts are valid JSON, as
// their sender wrote them.
type Message struct {
	ID            json.RawMessage // nil for a notification
	Method        string          // empty for a response
	Params        json.RawMessage
	Result, Error json.RawMessage
}

// IsRequest reports whether the message is owed an answer.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// IsResponse reports whether the message is an answer.
func (m Message) IsResponse() bool { return m.Method == "" }

// ErrorCode returns the number of an error response, or else 0.
func (m Message) ErrorCode() int64 { return gjson.GetBytes(m.Error, "code").Int() }

// Success returns the response to the request with this ID.
func Success(id, result json.RawMessage) Message { return Message{ID: id, Result: result} }

// Failure returns an error response. A nil ID is for a request that could not be read.
func Failure(id json.RawMessage, code int64, text string) Message {
	return Message{ID: id, Error: JSON(&jsonrpc.Error{Code: code, Message: text})}
}

// JSON encodes a value of the proxy's own making.
func JSON(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return json.RawMessage("null")
	}
	return bytes.TrimSpace(text.Bytes())
}

// Key returns a form of an ID or a progress token that is equal for equal values, however
// they were written.
func Key(id json.RawMessage) string {
	if value := gjson.ParseBytes(id); value.Type == gjson.String {
		return strconv.Quote(value.Str)
	}
	return string(id)
}

// Append adds the message's encoding to text. It is always one line.
func (m Message) Append(text []byte) []byte {
	start := len(text)
	text = append(text, `{"jsonrpc":"2.0"`...)
	if m.IsResponse() && m.ID == nil {
		m.ID = json.RawMessage("null")
	}
	text = appendMember(text, `,"id":`, m.ID)
	if m.Method != "" {
		text = appendMember(text, `,"method":`, JSON(m.Method))
	}
	text = appendMember(text, `,"params":`, m.Params)
	text = appendMember(text, `,"result":`, m.Result)
	text = appendMember(text, `,"error":`, m.Error)

	// In valid JSON a line break can only be white space.
	for _, lineBreak := range []byte("\r\n") {
		for rest := text[start:]; ; {
			at := bytes.IndexByte(rest, lineBreak)
			if at < 0 {
				break
			}
			rest[at], rest = ' ', rest[at:]
		}
	}
	return append(text, '}')
}

func appendMember(text []byte, label string, value json.RawMessage) []byte {
	if value == nil {
		return text
	}
	return append(append(text, label...), value...)
}
