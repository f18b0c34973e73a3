package stdio

import (
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// An echoFilter tells a message from a log line that quotes one. By their shape,
// `received {…}` and a prompt followed by a message are the same. But to take our
// own call for the child's would have us refuse it, and the echo of that refusal
// would then pass for the call's answer.
type echoFilter struct {
	mu       sync.Mutex
	sent     [256]label // the latest messages to the child
	count    int
	echoing  bool  // the child has been seen to quote our requests
	lastCall label // the child's latest call
}

// A label is enough of a message to recognise it by. A reply has no method.
type label struct {
	id     jsonrpc.ID
	method string
}

func labelOf(message jsonrpc.Message) label {
	switch message := message.(type) {
	case *jsonrpc.Request:
		return label{message.ID, message.Method}
	case *jsonrpc.Response:
		return label{id: message.ID}
	default:
		return label{}
	}
}

func (f *echoFilter) noteSent(message jsonrpc.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sent[f.count%len(f.sent)] = labelOf(message)
	f.count++
}

// isEcho reports whether a message that was read is only a quotation. Alone says
// that it had a line to itself, as the protocol asks.
func (f *echoFilter) isEcho(message jsonrpc.Message, alone bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	got := labelOf(message)
	quotesOurs := !alone && slices.Contains(f.sent[:], got)
	switch {
	case got.method == "":
		// Each side numbers its own calls, so a shared ID is too little by itself.
		return quotesOurs && f.echoing
	case quotesOurs:
		f.echoing = true
		return true
	case got.id.IsValid():
		// A child that logs what it sends would ask the user everything twice.
		repeated := got == f.lastCall
		f.lastCall = got
		return repeated
	default:
		return false
	}
}
