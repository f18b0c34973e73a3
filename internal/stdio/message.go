package stdio

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxMessage is the size of the largest message that is read: 16 MiB.
const maxMessage = mcp.DefaultMaxLineLength

// errUnmatchedReply ends the connection, since a call may otherwise wait for ever.
var errUnmatchedReply = errors.New("the server sent a reply that does not say which call it answers")

// IsTooLarge reports whether err is the failure of a call whose reply was over
// 16 MiB. The call did run. No error that a server sends can pass for this one.
func IsTooLarge(err error) bool {
	_, ok := errors.AsType[tooLargeError](err)
	return ok
}

type tooLargeError struct{}

func (tooLargeError) Error() string {
	return fmt.Sprintf("the message is over the limit of %d MiB", maxMessage>>20)
}

// Unwrap makes it a JSON-RPC error, of a number that says the call may have run.
func (e tooLargeError) Unwrap() error {
	return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: e.Error()}
}

// interpret returns the message that an object is or stands for, or else the refusal
// that the child is owed. It returns neither for an object that is only noise.
func interpret(found object) (message, refusal jsonrpc.Message, _ error) {
	if found.whole && !found.tooLarge {
		if message, err := jsonrpc.DecodeMessage(found.text); err == nil {
			return message, nil, nil
		}
	}
	// A log line may quote a message and shorten it, and the real one then follows.
	if !found.alone && !found.tooLarge {
		return nil, nil, nil
	}

	var envelope struct {
		Version       string `json:"jsonrpc"`
		ID            any
		Result, Error json.RawMessage
	}
	if json.Unmarshal(found.outline, &envelope) != nil || envelope.Version != "2.0" {
		return nil, nil, nil
	}
	id, _ := jsonrpc.MakeID(envelope.ID) // an ID of the wrong type is no ID
	var failure error = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "the message is not valid JSON-RPC"}
	if found.tooLarge {
		failure = tooLargeError{}
	}

	isReply := envelope.Result != nil || envelope.Error != nil
	switch {
	case isReply && id.IsValid():
		return &jsonrpc.Response{ID: id, Error: failure}, nil, nil
	case isReply:
		return nil, nil, errUnmatchedReply
	case found.tooLarge && id.IsValid():
		return nil, &jsonrpc.Response{ID: id, Error: failure}, nil
	default:
		return nil, nil, nil
	}
}
