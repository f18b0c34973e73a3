package rpc

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// envelopeSize is more than the names and the punctuation of a message take.
const envelopeSize = 64

// A Message is a JSON-RPC request, notification or response.
type Message struct {
	ID            JSON   // absent in a notification, and in an error that names no request
	Method        string // empty in a response
	Params        JSON
	Result, Error JSON
}

// Success returns the response to the request with this ID.
func Success(id, result JSON) Message { return Message{ID: id, Result: result} }

// Failure returns an error response. An absent ID is for a request that could not be read.
func Failure(id JSON, code int64, text string) Message {
	return Message{ID: id, Error: Encode(&jsonrpc.Error{Code: code, Message: text})}
}

// IsRequest reports whether the message is owed an answer.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != "" }

// IsResponse reports whether the message is an answer.
func (m Message) IsResponse() bool { return m.Method == "" && (m.Result != "" || m.Error != "") }

// Answers reports whether the message is the response to the request with this ID. Some servers
// give a number back as a string.
func (m Message) Answers(id JSON) bool {
	return m.IsResponse() && m.ID != "" && (m.ID.Key() == id.Key() || m.ID.Text() == string(id))
}

// Size returns about how many bytes the message takes.
func (m Message) Size() int {
	return len(m.ID) + len(m.Method) + len(m.Params) + len(m.Result) + len(m.Error)
}

// Line returns the message's encoding, which ends in its only line feed.
func (m Message) Line() []byte {
	return append(m.appendTo(make([]byte, 0, m.Size()+envelopeSize)), '\n')
}

func (m Message) appendTo(text []byte) []byte {
	add := func(label string, value JSON) {
		if value != "" {
			// In valid JSON a line break can only be white space.
			oneLine := strings.ReplaceAll(strings.ReplaceAll(string(value), "\n", " "), "\r", " ")
			text = append(append(text, label...), oneLine...)
		}
	}
	text = append(text, `{"jsonrpc":"2.0"`...)
	if m.Method == "" {
		add(`,"id":`, cmp.Or(m.ID, "null"))
	} else {
		add(`,"id":`, m.ID)
		add(`,"method":`, Encode(m.Method))
	}
	add(`,"params":`, m.Params)
	add(`,"result":`, m.Result)
	add(`,"error":`, m.Error)
	return append(text, '}')
}

// A Refusal is a peer's JSON-RPC error, as the peer wrote it.
type Refusal struct {
	JSON JSON
	// Wire is the same under go-sdk's type, which is what the rules read.
	Wire jsonrpc.Error
}

func (r *Refusal) Error() string { return r.Wire.Message }
func (r *Refusal) Unwrap() error { return &r.Wire }

// Refusal returns the error of a response, or nil if it has none that can be read.
func (m Message) Refusal() *Refusal {
	refusal := &Refusal{JSON: m.Error}
	if !m.Error.IsObject() || m.Error.Decode(&refusal.Wire) != nil {
		return nil
	}
	return refusal
}

// ErrorCode returns the number of an error response, or else 0.
func (m Message) ErrorCode() (code int64) {
	_ = m.Error.Get("code").Decode(&code) // what is no number leaves 0
	return code
}

// Outcome returns a response's result, or else its error: a [*Refusal], or a [*Malformed].
func (m Message) Outcome() (JSON, error) {
	if m.Error == "" {
		return m.Result, nil
	}
	if refusal := m.Refusal(); refusal != nil {
		return "", refusal
	}
	return "", &Malformed{Reason: errors.New("the reply's error is not valid JSON-RPC"), Content: m.Error}
}

// A Malformed is the error of a call whose reply has arrived and cannot be used. The same reply
// would come again.
type Malformed struct {
	// Reason quotes nothing of the reply.
	Reason error
	// Content is the reply's result or error, if any. Unlike other JSON it need not be valid.
	Content JSON
}

func (m *Malformed) Error() string { return m.Reason.Error() }

// FromSDK converts one of go-sdk's messages.
func FromSDK(message jsonrpc.Message) (m Message) {
	var id jsonrpc.ID
	switch message := message.(type) {
	case *jsonrpc.Request:
		id, m.Method, m.Params = message.ID, message.Method, JSON(message.Params)
	case *jsonrpc.Response:
		id, m.Result = message.ID, JSON(message.Result)
		if message.Error != nil {
			m.Error = encodeError(message.Error)
		}
	}
	if id.IsValid() {
		m.ID = Encode(id.Raw())
	}
	return m
}

// encodeError gives a wrapped error its own text and the number of the error within, as go-sdk does.
func encodeError(err error) JSON {
	var failure jsonrpc.Error
	if inner, ok := errors.AsType[*jsonrpc.Error](err); ok {
		failure = *inner
	}
	failure.Message = err.Error()
	return Encode(&failure)
}

// SDK converts the message to one of go-sdk's. An error of the peer's becomes a bare
// [*jsonrpc.Error], as go-sdk's users expect.
func (m Message) SDK() jsonrpc.Message {
	var value any
	_ = m.ID.Decode(&value)        // an absent ID leaves nil
	id, _ := jsonrpc.MakeID(value) // a number that is out of range is no ID
	if m.Method != "" {
		return &jsonrpc.Request{ID: id, Method: m.Method, Params: m.Params.raw()}
	}
	result, err := m.Outcome()
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		err = &refusal.Wire
	}
	return &jsonrpc.Response{ID: id, Result: result.raw(), Error: err}
}

func (j JSON) raw() json.RawMessage {
	if j == "" {
		return nil
	}
	return json.RawMessage(j)
}
