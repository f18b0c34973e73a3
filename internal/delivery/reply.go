package delivery

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// Before protocol 2026-07-28, go-sdk ends the whole session, and every call in
// flight on it, when one POST gets an unexpected status or a broken reply. This
// file reshapes those into failures that go-sdk charges to the one call.

// maxJSONReply bounds a reply in plain JSON, which go-sdk would read at any length.
const maxJSONReply = 64 << 20

var (
	errBadResponse   = errors.New("the reply is not a JSON-RPC response to this request")
	errReplyTooLarge = errors.New("the reply is larger than 64 MiB")
)

// A reply is a JSON-RPC response, less its result.
type reply struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Error   *jsonrpc.Error  `json:"error"`
}

func decodeReply(body []byte) (r reply, ok bool) {
	err := json.Unmarshal(body, &r)
	return r, err == nil && r.Version == "2.0"
}

func (r reply) hasID() bool { return r.ID != nil && string(r.ID) != "null" }

func encodeErrorReply(id json.RawMessage, failure *jsonrpc.Error) []byte {
	body, _ := json.Marshal(reply{"2.0", id, failure}) // every part was decoded from JSON
	return body
}

// contain returns an answer that go-sdk will charge to the request with this id alone.
func (t *httpTransport) contain(req *http.Request, resp *http.Response, attempt *Attempt, id json.RawMessage) (*http.Response, error) {
	outcome := attempt.exchange().last
	switch {
	case outcome.deniesSession() && !attempt.plan.Replaceable:
		// Whoever owns the session looks for go-sdk's own error in order to reconnect.
		return resp, nil
	case outcome.status != 0:
		// The status and the headers stay, for go-sdk's OAuth handler.
		setBody(resp, encodeErrorReply(id, errorIn(outcome.body)))
		return resp, nil
	case resp.StatusCode >= http.StatusMultipleChoices:
		return resp, nil
	case mediaTypeOf(resp) == eventStream:
		resp.Body = t.watchEvents(req, resp.Body, attempt)
		return resp, nil
	}

	body, err := readJSONReply(resp, id)
	if err != nil {
		return nil, err
	}
	attempt.answered()
	if edited := attempt.editResponse(body); edited != nil {
		body = edited
	}
	setBody(resp, body)
	return resp, nil
}

// errorIn returns the JSON-RPC error that body holds, or else a stand-in.
func errorIn(body []byte) *jsonrpc.Error {
	if r, ok := decodeReply(body); ok && r.Error != nil {
		return r.Error
	}
	return &jsonrpc.Error{Code: rejectedCode, Message: rejectedMessage}
}

// readJSONReply reads and closes the body of a 2xx, and checks that it answers id.
func readJSONReply(resp *http.Response, id json.RawMessage) ([]byte, error) {
	defer resp.Body.Close()
	if mediaTypeOf(resp) != "application/json" {
		return nil, errBadResponse
	}
	if resp.ContentLength > maxJSONReply {
		return nil, errReplyTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxJSONReply+1))
	if err != nil {
		return nil, err
	}
	if len(body) > maxJSONReply {
		return nil, errReplyTooLarge
	}
	switch r, ok := decodeReply(body); {
	case ok && bytes.Equal(r.ID, id):
		return body, nil
	case ok && r.Error != nil && !r.hasID():
		return encodeErrorReply(id, r.Error), nil
	default:
		return nil, errBadResponse
	}
}
