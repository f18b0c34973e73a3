package stdio

import (
	"slices"
	"sync"

	"github.com/mcpretry/mcpretry/internal/rpc"
)

// An echoFilter tells a message from a log line that quotes one. By their shape,
// `received {…}` and a prompt followed by a message are the same. But to take our
// own call for the child's would have us refuse it, and the echo of that refusal
// would then pass for the call's answer.
type echoFilter struct {
	mu           sync.Mutex
	sent         [256]label // the latest messages to the child
	count        int
	countAtReply int   // what count was at the latest reply
	echoing      bool  // the child has been seen to quote our requests
	lastCall     label // the child's latest call
}

// A label is enough of a message to recognise it by. A reply has no method.
type label struct {
	id     rpc.JSON
	method string
}

func (f *echoFilter) noteSent(m rpc.Message) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sent[f.count%len(f.sent)] = label{m.ID, m.Method}
	f.count++
}

// noteReply returns the ID of the call that is all that was sent since the last reply, if there is one.
func (f *echoFilter) noteReply() (sole rpc.JSON) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if next := f.sent[f.countAtReply%len(f.sent)]; f.count == f.countAtReply+1 && next.method != "" {
		sole = next.id
	}
	f.countAtReply = f.count
	return sole
}

// isEcho reports whether a message that was read is only a quotation.
func (f *echoFilter) isEcho(found rpc.Found) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	got := label{found.ID, found.Method}
	quotesOurs := !found.Alone && slices.Contains(f.sent[:], got)
	switch {
	case got.method == "":
		// Each side numbers its own calls, so a shared ID is too little by itself.
		return quotesOurs && f.echoing
	case quotesOurs:
		f.echoing = true
		return true
	case got.id != "":
		// A child that logs what it sends would ask the user everything twice.
		repeated := got == f.lastCall
		f.lastCall = got
		return repeated
	default:
		return false
	}
}
