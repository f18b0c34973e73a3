package upstream

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/retry"
)

// This file reads streams of server-sent events, and opens them again when they break off.

const (
	// maxResumes bounds the tries in a row to resume a reply that bring nothing new.
	maxResumes = 5
	// watchPatience is how long a new session waits for its stream. Some servers send
	// nothing, not even a status, before their first event.
	watchPatience = 100 * time.Millisecond

	// A stream is opened again after the pause that its server asks for, or else the default.
	// While that brings nothing the pauses also grow, from the least to the most.
	minReopenPause     = 10 * time.Millisecond
	defaultReopenPause = 250 * time.Millisecond
	maxReopenPause     = 5 * time.Second
)

var errNoAnswer = errors.New("the reply ended without an answer")

// A place is how far a stream has been read.
type place struct {
	lastID string
	// The server asks for pause in an event, and for retryAfter when it refuses the stream.
	pause, retryAfter time.Duration
}

// read gives each message of a stream to handle, until that returns false or the stream ends.
func (p *place) read(resp *http.Response, handle func(rpc.Message) bool) error {
	for events := rpc.EventsOf(resp); ; {
		event, err := events.Next()
		if err != nil {
			return err
		}
		p.lastID = cmp.Or(event.ID, p.lastID)
		if ms, err := strconv.ParseUint(event.Retry, 10, 32); err == nil {
			p.pause = max(time.Duration(ms)*time.Millisecond, minReopenPause)
		}
		for _, m := range event.Messages {
			if !handle(m) {
				return nil
			}
		}
	}
}

// follow calls open until that returns false, ctx ends, or so many tries in a row bring nothing.
func (p *place) follow(ctx context.Context, tries int, open func() (again bool)) {
	newLoop := func() *retry.Loop { return Persist(tries, minReopenPause, maxReopenPause) }
	for loop := newLoop(); loop.Next(ctx); {
		began, before := time.Now(), p.lastID
		if p.retryAfter = 0; !open() {
			return
		}
		if hasWorked := p.lastID != before || time.Since(began) > maxReopenPause; hasWorked {
			loop = newLoop()
			loop.Next(ctx)
		}
		loop.Record(ctx, retry.Answer{Kind: retry.Busy, Wait: max(cmp.Or(p.pause, defaultReopenPause), p.retryAfter)})
	}
}

// Persist returns a loop of so many tries that has no limit in time.
func Persist(tries int, firstPause, maxPause time.Duration) *retry.Loop {
	const never = 100 * 365 * 24 * time.Hour
	return &retry.Loop{Policy: retry.Policy{MaxAttempts: tries, InitialWait: firstPause, MaxWait: maxPause, MaxElapsed: never}}
}

// reopen reads on from a place in a stream, or from the start of the session's own. It returns
// the status, or 0 if none came.
func (t *streamable) reopen(ctx context.Context, at *place, opened func(), handle func(rpc.Message) bool) (status int, _ error) {
	header := http.Header{"Accept": {rpc.EventStream}}
	if at.lastID != "" {
		header.Set("Last-Event-ID", at.lastID)
	}
	resp, err := t.do(ctx, http.MethodGet, header, nil)
	if opened(); err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if isEventStream(resp) {
		return http.StatusOK, at.read(resp, handle)
	}
	at.retryAfter = (*classify.Rules)(nil).Classify(classify.Response{Status: resp.StatusCode, Header: resp.Header}).Wait
	return max(resp.StatusCode, http.StatusBadRequest), nil // a page in its place is a refusal too
}

// isPassing reports whether a stream that ended with this status may be had again. A conflict
// means that the server has yet to notice the loss of the last one.
func isPassing(status int) bool {
	return status <= http.StatusOK || status == http.StatusConflict || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// readStream reads a reply's events up to its answer. If the server numbers them, a reply
// that breaks off is resumed, which runs nothing again.
func (t *streamable) readStream(ctx context.Context, resp *http.Response, call *Call) (rpc.JSON, error) {
	var answer *rpc.Message
	handle := func(m rpc.Message) bool {
		if !m.IsResponse() {
			t.conn.receive(call, m)
		} else if m.Answers(call.ID) || m.ID == "" && m.Error != "" {
			answer = &m
		}
		return answer == nil
	}

	var at place
	var err error
	status, isFirst := http.StatusOK, true
	at.follow(ctx, 1+maxResumes, func() bool {
		if isFirst {
			err, isFirst = at.read(resp, handle), false
		} else {
			status, err = t.reopen(ctx, &at, func() {}, handle)
		}
		canResume := at.lastID != "" && !rpc.IsStateless(t.conn.Version) && isPassing(status)
		return answer == nil && canResume && !errors.Is(err, rpc.ErrTooLarge)
	})
	switch {
	case answer != nil:
		return answer.Outcome()
	case errors.Is(err, rpc.ErrTooLarge):
		return "", err
	default:
		return "", errNoAnswer
	}
}

// watch opens the stream on which a server speaks unasked, and keeps it open.
func (t *streamable) watch() {
	tried := make(chan struct{})
	t.conn.life.Go(func() { t.keepWatching(sync.OnceFunc(func() { close(tried) })) })
	select {
	case <-tried:
	case <-time.After(watchPatience):
	}
}

func (t *streamable) keepWatching(tried func()) {
	var at place
	worked := false
	at.follow(t.conn.life, math.MaxInt, func() bool {
		// An event that is too large is lost, and the stream is opened again.
		status, _ := t.reopen(t.conn.life, &at, tried, func(m rpc.Message) bool {
			if !m.IsResponse() {
				t.conn.receive(nil, m)
			}
			return true
		})
		switch worked = worked || status == http.StatusOK; {
		case isPassing(status):
			return true
		case at.lastID != "":
			at.lastID = "" // the server may have dropped only the events
			return true
		case worked:
			// The server has forgotten the session, which is how a restart shows while idle.
			t.conn.Abandon()
		}
		return false
	})
}
