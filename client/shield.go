package client

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// Before protocol 2026-07-28, go-sdk ends the whole session, and every call in
// flight on it, when one POST gets an unexpected status or a broken reply. This
// file reshapes those into failures that go-sdk charges to the one call.

var errBadResponse = errors.New("the reply is not a JSON-RPC response to this request")

// maxHeldEvent is past go-sdk's default limit on an event, which then applies.
const maxHeldEvent = 17 << 20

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

func (r reply) hasID() bool {
	return r.ID != nil && string(r.ID) != "null"
}

func (r reply) blamesRequest() bool {
	return r.Error != nil && (r.Error.Code == jsonrpc.CodeInvalidParams || r.Error.Code == jsonrpc.CodeMethodNotFound)
}

func encodeErrorReply(id json.RawMessage, failure *jsonrpc.Error) []byte {
	body, _ := json.Marshal(reply{"2.0", id, failure}) // every part was decoded from JSON
	return body
}

// shieldFailure makes the body of a non-2xx answer a JSON-RPC error for this
// request. The status and headers stay, for go-sdk's OAuth handler.
func shieldFailure(resp *http.Response, id json.RawMessage, body []byte) {
	failure := &jsonrpc.Error{Code: rejectedCode, Message: rejectedMessage}
	if r, ok := decodeReply(body); ok && r.Error != nil {
		failure = r.Error
	}
	setBody(resp, encodeErrorReply(id, failure))
}

// shieldReply lets through a 2xx answer that go-sdk can read.
func shieldReply(resp *http.Response, id json.RawMessage) (*http.Response, error) {
	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	if mediaType == "text/event-stream" {
		resp.Body = &wholeEvents{lines: bufio.NewReader(resp.Body), Closer: resp.Body}
		return resp, nil
	}
	defer resp.Body.Close()
	if mediaType != "application/json" {
		return nil, errBadResponse
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	switch r, ok := decodeReply(body); {
	case ok && bytes.Equal(r.ID, id):
		setBody(resp, body)
	case ok && r.Error != nil && !r.hasID():
		setBody(resp, encodeErrorReply(id, r.Error))
	default:
		return nil, errBadResponse
	}
	return resp, nil
}

// wholeEvents passes on a stream of server-sent events, less a last event that
// was cut short. To go-sdk the stream then merely ends without a response.
type wholeEvents struct {
	io.Closer
	lines *bufio.Reader
	ready []byte
	err   error
}

func (w *wholeEvents) Read(p []byte) (int, error) {
	for len(w.ready) == 0 {
		if w.err != nil {
			return 0, w.err
		}
		w.ready, w.err = w.nextEvent()
	}
	n := copy(p, w.ready)
	w.ready = w.ready[n:]
	return n, nil
}

func (w *wholeEvents) nextEvent() ([]byte, error) {
	var event []byte
	for len(event) < maxHeldEvent {
		line, err := w.lines.ReadSlice('\n')
		event = append(event, line...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil && holdsWholeMessage(event):
			return event, err // some servers leave out the last blank line
		case err != nil:
			return nil, err
		case bytes.HasSuffix(event, []byte("\n\n")), bytes.HasSuffix(event, []byte("\n\r\n")):
			return event, nil
		}
	}
	return event, nil
}

func holdsWholeMessage(event []byte) bool {
	var data []byte
	for line := range bytes.Lines(event) {
		if rest, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(data, rest...)
		}
	}
	return json.Valid(data)
}
