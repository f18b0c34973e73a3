package delivery

import (
	"errors"
	"net/http"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

// Before protocol 2026-07-28, go-sdk ends the whole session, and every call in
// flight on it, when one POST gets an unexpected status or a broken reply. This
// file reshapes those into failures that go-sdk charges to the one call.

// ErrBadResponse is the error for something that came in the place of a reply.
var ErrBadResponse = errors.New("the reply is not a JSON-RPC response to this request")

// contain returns an answer that go-sdk will charge to the request with this id alone.
func (t *httpTransport) contain(req *http.Request, resp *http.Response, attempt *Attempt, id rpc.JSON) (*http.Response, error) {
	outcome := attempt.exchange().last
	switch {
	case outcome.deniesSession() && !attempt.plan.Replaceable:
		// Whoever owns the session looks for go-sdk's own error in order to reconnect.
	case outcome.status != 0:
		// The status and the headers stay, for go-sdk's OAuth handler.
		failure := rpc.Failure(id, rejectedCode, rejectedMessage)
		if outcome.reply.Refusal() != nil {
			failure.Error = outcome.reply.Error
		}
		rpc.SetBody(resp, string(failure.Line()))
	case resp.StatusCode >= http.StatusMultipleChoices:
	case rpc.MediaType(resp.Header) == rpc.EventStream:
		t.watchEvents(req, resp, attempt)
	default:
		return containJSON(resp, attempt, id)
	}
	return resp, nil
}

// containJSON reads the body of a 2xx, and checks that it answers id.
func containJSON(resp *http.Response, attempt *Attempt, id rpc.JSON) (*http.Response, error) {
	if rpc.MediaType(resp.Header) != "application/json" {
		_ = resp.Body.Close() // nothing was written to it
		return nil, ErrBadResponse
	}
	body, err := rpc.ReadBody(resp)
	if err != nil {
		return nil, err
	}
	reply, isAnswer := ownReply(attempt, id, body.Only())
	if !isAnswer {
		attempt.noteMalformed(rpc.Salvage(body.Text, id))
		return nil, ErrBadResponse
	}
	if reply != body.Only() || body.Batch {
		rpc.SetBody(resp, string(reply.Line()))
	}
	return resp, nil
}

// ownReply returns what the session is to see of a message in the reply to the attempt's own
// POST, if that is the answer. An error that names no request can only be meant for this one.
func ownReply(attempt *Attempt, id rpc.JSON, m rpc.Message) (_ rpc.Message, isAnswer bool) {
	isAnonymousError := m.ID == "" && m.Error != ""
	if !m.Answers(id) && !isAnonymousError {
		return m, false
	}
	m.ID = id
	return attempt.replied(m), true
}

// watchEvents shows a stream's messages to the observer. Owner is the attempt that the stream
// answers, or nil.
func (t *httpTransport) watchEvents(req *http.Request, resp *http.Response, owner *Attempt) {
	mayAnnounce := req.Method == http.MethodGet
	rpc.EventsOf(resp).Watch(func(event *rpc.Event) {
		if mayAnnounce && event.Data != "" {
			mayAnnounce = false // only the first event does
			t.noteAnnouncement(req, event)
		}
		if owner != nil {
			owner.note(func(seen *exchange) { seen.largestEvent = max(seen.largestEvent, event.Size) })
		}
		if owner != nil && event.Messages == nil && owner.noteMalformed(rpc.Salvage(event.Data, owner.exchange().requestID)) {
			event.Data = ""
		}
		for _, m := range event.Messages {
			switch {
			case !m.IsResponse():
				t.observer.Received(channelOf(req), owner, m)
			case owner != nil:
				if reply, _ := ownReply(owner, owner.exchange().requestID, m); reply != m {
					event.Data, event.Messages = string(reply.Line()), []rpc.Message{reply}
				}
			case m.ID == "" && req.Method == http.MethodGet:
				// This is a careless server's answer to a notification, over which go-sdk would end the session.
				event.Data = ""
			}
		}
	})
}

// watchHandshake notes whether the server's answer to initialize allows tasks.
func (t *httpTransport) watchHandshake(req *http.Request, resp *http.Response) (*http.Response, error) {
	note := func(messages []rpc.Message) {
		for _, m := range messages {
			if m.Result != "" {
				t.allowsTasks.Store(t.endpointOf(req), allowsTasks(m.Result))
			}
		}
	}
	switch rpc.MediaType(resp.Header) {
	case rpc.EventStream:
		rpc.EventsOf(resp).Watch(func(event *rpc.Event) { note(event.Messages) })
	case "application/json":
		body, err := rpc.ReadBody(resp)
		if err != nil {
			return nil, err
		}
		note(body.Messages)
	}
	return resp, nil
}
