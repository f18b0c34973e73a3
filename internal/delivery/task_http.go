package delivery

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

// This file applies the edits of task.go to streamable HTTP.

// maxHandshake bounds how much of a reply to initialize is searched for capabilities.
const maxHandshake = 1 << 20

// editPost returns the POST to send in place of the attempt's own.
func (t *httpTransport) editPost(req *http.Request, attempt *Attempt) *http.Request {
	// The older SSE transport predates tasks.
	if !attempt.editsRequest() || !isStreamable(req) {
		return req
	}
	original, err := req.GetBody()
	if err != nil {
		return req
	}
	defer original.Close()
	var message fields
	if json.NewDecoder(original).Decode(&message) != nil {
		return req
	}
	serverAllows, _ := t.allowsTasks.Load(t.endpointOf(req))
	out, edited := attempt.editRequest(message["params"], serverAllows == true)
	if !edited {
		return req
	}

	message["method"], message["params"] = encode(out.method), out.params
	body := encode(message)
	_ = req.Body.Close() // a RoundTripper must, and it is in memory
	req = req.Clone(req.Context())
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	if out.taskID != "" && req.Header.Get("Mcp-Method") != "" {
		req.Header.Set("Mcp-Method", out.method)
		req.Header.Set("Mcp-Name", headerValue(out.taskID))
	}
	return req
}

// headerValue wraps text in Base64, as MCP prescribes, if a header cannot carry it as it is.
func headerValue(text string) string {
	const prefix, suffix = "=?base64?", "?="
	isPlainASCII := !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
	looksWrapped := strings.HasPrefix(text, prefix) && strings.HasSuffix(text, suffix)
	if isPlainASCII && !looksWrapped && text == strings.TrimSpace(text) {
		return text
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(text)) + suffix
}

// editResponse returns what go-sdk is to see in place of a JSON-RPC response, or nil to leave it.
func (a *Attempt) editResponse(response []byte) []byte {
	var message fields
	if !a.readsResult(response) || json.Unmarshal(response, &message) != nil {
		return nil
	}
	if message["result"] == nil || !bytes.Equal(message["id"], a.exchange().requestID) {
		return nil
	}
	if message["result"] = a.editResult(message["result"]); message["result"] == nil {
		return nil
	}
	return encode(message)
}

// withData returns an event with other data, which must be one line.
func withData(event, data []byte) []byte {
	var edited []byte
	for line := range bytes.Lines(event) {
		if !bytes.HasPrefix(line, []byte("data:")) && len(bytes.TrimSpace(line)) > 0 {
			edited = append(append(edited, bytes.TrimRight(line, "\r\n")...), '\n')
		}
	}
	return append(append(append(edited, "data: "...), data...), "\n\n"...)
}

// watchHandshake notes whether the server's answer to initialize allows tasks.
func (t *httpTransport) watchHandshake(req *http.Request, resp *http.Response) {
	endpoint := t.endpointOf(req)
	note := func(response []byte) {
		var message struct{ Result json.RawMessage }
		if json.Unmarshal(response, &message) == nil && message.Result != nil {
			t.allowsTasks.Store(endpoint, allowsTasks(message.Result))
		}
	}
	switch mediaTypeOf(resp) {
	case eventStream:
		resp.Body = &wholeEvents{Closer: resp.Body, lines: bufio.NewReader(resp.Body), see: func(event []byte) []byte {
			note(dataOf(event))
			return event
		}}
	case "application/json":
		start, _ := io.ReadAll(io.LimitReader(resp.Body, maxHandshake)) // go-sdk's own read meets the error again
		note(start)
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.MultiReader(bytes.NewReader(start), resp.Body), resp.Body}
	}
}
