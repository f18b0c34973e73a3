package proxy

import (
	"cmp"
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/proxy/upstream"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

// Only a person can settle a paid call's doubt. This file puts the client's question to them.

// ownQuestion is the name of that question in a round of protocol 2026-07-28.
const ownQuestion = "mcpretry-doubt"

var errNoAnswer = errors.New("the host has given no answer")

// canAskPerson reports whether a host that greets so can show a form.
func canAskPerson(greeting upstream.Greeting) bool {
	capabilities := cmp.Or(greeting.Initialize.Get("capabilities"), greeting.Meta.Get(mcp.MetaKeyClientCapabilities))
	modes := capabilities.Get("elicitation")
	return modes.IsObject() && (!modes.HasMembers() || modes.Get("form") != "")
}

// askPerson is the client's Options.Elicit.
func askPerson(ctx context.Context, elicit *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
	r := requestOf(ctx)
	question, answer := rpc.Message{Method: "elicitation/create", Params: rpc.Encode(elicit.Params)}, r.personSaid
	switch {
	case !r.isStateless():
		answer = r.ask(ctx, question)
	case answer == "":
		// Such a host takes a question only as a result, and answers by making the call again.
		r.forPerson = rpc.JSON("").With("method", rpc.Encode(question.Method)).With("params", question.Params)
	}
	var result mcp.ElicitResult
	if answer.Decode(&result) != nil {
		return nil, errNoAnswer
	}
	return &result, nil
}

// ask makes a request of the proxy's own to the host, and returns its result, if any.
func (r *request) ask(ctx context.Context, m rpc.Message) (result rpc.JSON) {
	results := make(chan rpc.JSON, 1)
	id, ok := r.host.questions.ask(ctx, question{answer: func(m rpc.Message) { results <- m.Result }}, r.host.outbox.send)
	if m.ID = id; ok {
		r.place.sent() // a person takes a while
		r.notify(m)
		select {
		case result = <-results:
		case <-ctx.Done():
		}
	}
	return result
}

// takePersonsAnswer takes the answer to the proxy's own question out of a call, which is then
// as it was the first time.
func (r *request) takePersonsAnswer() {
	if r.personSaid = r.Params.Get("inputResponses", ownQuestion); r.personSaid != "" {
		r.Params = r.Params.With("inputResponses", "")
	}
}

// askForInput answers a call with the question for the person.
func (r *request) askForInput() rpc.Message {
	questions := rpc.JSON("").With(ownQuestion, r.forPerson)
	return rpc.Success(r.ID, rpc.JSON(`{"resultType":"input_required"}`).With("inputRequests", questions))
}
