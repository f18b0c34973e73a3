package proxy

import (
	"errors"
	"sync"

	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/engine"
)

// A server may keep state between calls: a transaction, a browser, a working folder. A call that
// goes to its replacement can seem to succeed, as a commit of nothing does, so the model is told.

const codeServerRestarted = "server_restarted"

const sessionLostNotice = "The server lost this session, as in a restart, and a new one was started. Whatever state it held for earlier calls is gone. " +
	"Set that up again before you rely on it."

var errServerRestarted = errors.New("the server has restarted, and the call was not sent to its new process")

// losses counts the times that a server's state has gone, and how many the model has been told of.
type losses struct {
	ofChild bool

	mu          sync.Mutex
	count, told int
}

func (l *losses) add() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count++
}

// heard returns how many losses the model knows of, if it makes a call now.
func (l *losses) heard() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.told
}

// admit is asked before each send of a tool call. It holds back a write that the model made
// before it could know of a child's end.
func (l *losses) admit(r *request, mayWrite bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count == r.heard[l] {
		return nil
	}
	isHeld := mayWrite && l.ofChild
	r.loss.Store(&loss{l, l.count, isHeld})
	if isHeld {
		return delivery.Unsent{Report: delivery.Stopped(codeServerRestarted, errServerRestarted)}
	}
	return nil
}

// A loss is news that a call has met.
type loss struct {
	of     *losses
	number int
	held   bool // the call was not sent because of it
}

// tell returns what the call's result is to say, or "" if there is no loss or another result has
// told of it.
func (l *loss) tell() string {
	if l == nil {
		return ""
	}
	l.of.mu.Lock()
	defer l.of.mu.Unlock()
	isNews := l.number > l.of.told
	l.of.told = max(l.of.told, l.number)
	switch {
	case !isNews && !l.held:
		return ""
	case l.of.ofChild:
		return engine.NoteChildRestarted
	default:
		return sessionLostNotice
	}
}
