package rpc

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

const (
	// MaxMessage is the size in bytes of the largest message on stdio, or from a host.
	MaxMessage = 16 << 20
	// MaxReply is the size in bytes of the largest body or event from a server.
	MaxReply = 64 << 20

	maxBatch = 1000
	// maxBrackets keeps the stack of gjson's recursion within some megabytes.
	maxBrackets = 100_000
	// Windows programs may start their output with a byte order mark.
	byteOrderMark = "\uFEFF"
)

// The errors of a text that is no message. None quotes the text.
var (
	ErrTooLarge = errors.New("the message is over the limit of 16 MiB, or of 64 MiB for a reply over HTTP")
	errTooDeep  = errors.New("the message is nested deeper than the limit of 10000 levels")
	errNotJSON  = errors.New("the message is not JSON")
	errNotRPC   = errors.New("the message is not valid JSON-RPC 2.0")
)

// A Frame is one line of stdio, or one body or event of HTTP.
type Frame struct {
	Messages []Message
	// Refusals are the answers owed for what in the frame was no message.
	Refusals []Message
	// Batch means that the frame was an array, as protocol 2025-03-26 allows.
	Batch bool
}

// Decode reads a frame.
func Decode(text string) Frame {
	text = strings.TrimSpace(strings.TrimPrefix(text, byteOrderMark))
	if err := validate(text); err != nil {
		return refusing("", jsonrpc.CodeParseError, err.Error())
	}
	frame, items := Frame{Batch: text[0] == '['}, []JSON{JSON(text)}
	if frame.Batch {
		items = JSON(text).Elements()
	}
	if len(items) == 0 || len(items) > maxBatch {
		return refusing("", jsonrpc.CodeInvalidRequest, "a batch must hold from 1 to 1000 messages")
	}
	for _, item := range items {
		if m, isRPC := split(item); isRPC && (m.Method != "" || m.IsResponse()) {
			frame.Messages = append(frame.Messages, m)
		} else {
			frame.Refusals = append(frame.Refusals, Failure(m.ID, jsonrpc.CodeInvalidRequest, errNotRPC.Error()))
		}
	}
	return frame
}

func refusing(id JSON, code int64, reason string) Frame {
	return Frame{Refusals: []Message{Failure(id, code, reason)}}
}

// validate prefers gjson, which is several times as fast as package json but has no limit on depth.
func validate(text string) error {
	if strings.Count(text, "{")+strings.Count(text, "[") < maxBrackets && gjson.Valid(text) {
		return nil
	}
	switch err := json.Unmarshal([]byte(text), new(json.RawMessage)); {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "max depth"):
		return errTooDeep
	default:
		return errNotJSON
	}
}

// split returns an envelope's parts, and whether its version and its ID are those of JSON-RPC.
func split(envelope JSON) (m Message, isRPC bool) {
	for name, value := range envelope.Members() {
		switch name {
		case "jsonrpc":
			isRPC = value.Text() == "2.0"
		case "id":
			m.ID = value
		case "method":
			m.Method = value.Text()
		case "params":
			m.Params = value
		case "result":
			m.Result = value
		case "error":
			m.Error = value
		}
	}
	if m.Method != "" {
		m.Result = ""
	}
	if m.Method != "" || m.Error.IsNull() {
		m.Error = "" // JSON-RPC 1.0 libraries write null beside a result
	}
	if kind := gjson.Parse(string(m.ID)).Type; m.ID != "" && kind != gjson.String && kind != gjson.Number {
		// Only a response may have such an ID, to say that it names no request.
		m.ID, isRPC = "", isRPC && m.Method == ""
	}
	return m, isRPC
}

// closingMembers matches the plain members that end a message, where the TypeScript SDK puts the ID.
var closingMembers = regexp.MustCompile(`,((?:\s*"\w+"\s*:\s*(?:-?\d+|"[^"]*")\s*,?)+)}\s*$`)

// Skim reads what it can of a message that is known only by its start and perhaps its end, or
// that is not valid JSON. Of the parts that it returns only the ID is sure to be valid.
func Skim(head, tail string) (m Message, isRPC bool) {
	m, isRPC = split(JSON(strings.TrimSpace(head)))
	if match := closingMembers.FindStringSubmatch(tail); match != nil {
		closing, closesAsRPC := split(JSON("{" + match[1] + "}"))
		m.ID, m.Method, isRPC = cmp.Or(closing.ID, m.ID), cmp.Or(closing.Method, m.Method), isRPC || closesAsRPC
	}
	if !gjson.Valid(string(m.ID)) {
		m.ID = ""
	}
	return m, isRPC
}

// Answer encodes the answers to a frame, of which there must be at least one, as a line.
func (f Frame) Answer(answers []Message) []byte { return f.appendAnswer(nil, answers) }

// WriteAnswer writes what Answer returns, in one piece.
func (f Frame) WriteAnswer(w io.Writer, answers []Message) error {
	buffer := borrowBuffer()
	defer buffers.Put(buffer)
	buffer.Grow(answers[0].Size() + envelopeSize)
	_, err := w.Write(f.appendAnswer(buffer.AvailableBuffer(), answers))
	return err
}

func (f Frame) appendAnswer(text []byte, answers []Message) []byte {
	if !f.Batch {
		return append(answers[0].appendTo(text), '\n')
	}
	separator := byte('[')
	for _, answer := range answers {
		text, separator = answer.appendTo(append(text, separator)), ','
	}
	return append(text, "]\n"...)
}

// Only returns the frame's one message, or else the zero Message.
func (f Frame) Only() Message {
	if len(f.Messages) != 1 {
		return Message{}
	}
	return f.Messages[0]
}
