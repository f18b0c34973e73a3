package upstream

import (
	"cmp"
	"net/http"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/pause"
	"github.com/mcpretry/mcpretry/internal/proxy/wire"
)

const (
	// watchPatience is how long a new session waits for its stream. Some servers send
	// nothing, not even a status, before their first event.
	watchPatience = 100 * time.Millisecond
	// maxWatchPause is the longest pause between tries to get the stream back.
	maxWatchPause = 5 * time.Second
)

// speak notes the protocol version for the headers of the messages that do not declare one.
func (t *streamable) speak(version string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.version = version
}

// watch opens the stream on which a server speaks unasked, and keeps it open.
func (t *streamable) watch() {
	tried := make(chan struct{})
	t.conn.start(func() { t.keepWatching(sync.OnceFunc(func() { close(tried) })) })
	select {
	case <-tried:
	case <-time.After(watchPatience):
	}
}

func (t *streamable) keepWatching(tried func()) {
	var at place
	worked, backoff := false, defaultReopenPause
	for {
		began := time.Now()
		status := t.watchOnce(&at, tried)
		switch {
		case status == http.StatusOK:
			worked = true
		case status == 0, isPassing(status):
		case at.lastID != "":
			at.lastID = "" // the server may have dropped only the events
		case worked:
			// The server has forgotten the session, which is how a restart shows while idle.
			t.conn.end()
			return
		default:
			return // it offers no such stream
		}

		if time.Since(began) > maxWatchPause {
			backoff = defaultReopenPause
		}
		if !pause.For(t.conn.lifetime, cmp.Or(at.pause, backoff)) {
			return
		}
		backoff = min(2*backoff, maxWatchPause)
	}
}

// watchOnce reads the stream until it ends. It returns the status, or 0 if there was none.
func (t *streamable) watchOnce(at *place, tried func()) int {
	resp, err := t.get(t.conn.lifetime, at.lastID)
	tried()
	if err != nil {
		return 0
	}
	defer resp.Body.Close()
	if !isEventStream(resp) {
		return max(resp.StatusCode, http.StatusBadRequest) // a page in its place is a refusal too
	}
	// An event that is too large is lost, and the stream is opened again.
	_ = at.readEvents(resp.Body, func(m wire.Message) bool {
		if !m.IsResponse() {
			t.conn.receive(nil, m)
		}
		return true
	})
	return http.StatusOK
}
