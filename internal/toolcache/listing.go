package toolcache

import (
	"context"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
	"github.com/mcpretry/mcpretry/retry"
)

const (
	// listTimeout bounds a whole listing, which then has failed.
	listTimeout = 2 * time.Minute
	// listPatience is how long into a listing an ordinary call waits for it.
	listPatience = 5 * time.Second

	// After a failure no listing starts for the caller's first wait, then twice that,
	// up to maxPause. Calls wait out the pauses after the first few passing failures.
	maxPause        = 32 * time.Second
	awaitedFailures = 2
)

// listings is the part of a Cache that says when the next listing may start.
type listings struct {
	readings uint64 // how many have started
	running  *listing
	slow     bool // the last one outlasted listPatience, so the next probably will

	failure  *delivery.Report // of the last one, if it failed
	failedOn uint64           // the session
	failures int              // in a row
	retryAt  time.Time
}

// A listing is the reading of a list in the background.
type listing struct {
	generation Generation
	// awaited is the time until which ordinary calls wait for it.
	awaited time.Time
	cancel  context.CancelFunc
	done    chan struct{}
	list    *list // set before done is closed, if it succeeded
	// panicked holds a panic in the user's own code, until a caller takes it over.
	panicked chan any
}

// next returns the listing that a query should wait for, and starts it if need be.
// Failing that it returns when to ask again, or nothing if the caller should go on.
func (c *Cache) next(ctx, lifetime context.Context, q Query) (running *listing, retryAt time.Time) {
	now := time.Now()
	why := c.reasonToList(q.Name, q.Generation, now)
	if why == noReason {
		return nil, time.Time{}
	}
	if c.running != nil {
		if c.running.generation.Session >= q.Generation.Session {
			return c.running, time.Time{}
		}
		// It may be stuck on a session that has been replaced.
		c.running.cancel()
		c.slow = false
	}
	pausing := c.failure != nil && c.failedOn >= q.Generation.Session && now.Before(c.retryAt)
	if !pausing {
		return c.start(ctx, lifetime, q, why), time.Time{}
	}

	mayPass := c.failure.Verdict.Class == classify.RetrySameCall && c.failures <= awaitedFailures
	comesSoon := !c.slow && c.retryAt.Sub(now) < listPatience
	canWait := q.Patient || comesSoon
	if mayPass && canWait && c.retryAt.Before(q.Until) {
		return nil, c.retryAt
	}
	return nil, time.Time{}
}

func (c *Cache) start(ctx, lifetime context.Context, q Query, why reason) *listing {
	began := time.Now()
	c.readings++
	q.Generation.Reading = c.readings
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listTimeout)
	stop := context.AfterFunc(lifetime, cancel)
	l := &listing{generation: q.Generation, awaited: began.Add(listPatience), cancel: cancel, done: make(chan struct{}), panicked: make(chan any, 1)}
	if c.slow {
		l.awaited = began
	}
	if why == hunch {
		c.hunchesPaid = later(c.hunchesPaid, began).Add(time.Duration(c.list.pages) * hunchCost)
	}
	c.running = l

	go func() {
		defer close(l.done)
		defer cancel()
		defer stop()
		list, failure := l.read(ctx, q)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.running != l {
			return
		}
		c.running, c.slow = nil, time.Since(began) >= listPatience
		if failure != nil {
			c.noteFailure(failure, q)
			return
		}
		l.list = list
		c.replace(list)
	}()
	return l
}

func (c *Cache) noteFailure(failure *delivery.Report, q Query) {
	c.failures++
	pause := retry.Policy{InitialWait: q.FirstWait, MaxWait: maxPause}.Wait(c.failures)
	c.failure, c.failedOn = failure, q.Generation.Session
	c.retryAt = time.Now().Add(max(pause, min(failure.Verdict.Wait, listLifetime)))
}

// NoteAnswer ends the pause after a listing that never reached the server, since the
// server has now answered something else.
func (c *Cache) NoteAnswer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure != nil && c.failure.Fate == resend.NeverSent {
		c.retryAt = time.Time{}
	}
}

// read reads the list. A panic in the user's middleware belongs on a caller's goroutine,
// where it can be recovered, and must not end the process from this one.
func (l *listing) read(ctx context.Context, q Query) (_ *list, failure *delivery.Report) {
	defer func() {
		if panicked := recover(); panicked != nil {
			l.panicked <- panicked
			failure = delivery.Stopped(delivery.CodeBadResponse, errPanicked)
		}
	}()
	return readAll(ctx, q)
}

var (
	errPanicked   = errors.New("the session panicked while it listed its tools")
	errPageFailed = errors.New("a page of tools could not be read")
)

// readAll reads every page. Of a list that does not end, the tools read so far count as all.
func readAll(ctx context.Context, q Query) (*list, *delivery.Report) {
	l := newList(q.Generation)
	var failure *delivery.Report
	read := func(cursor string) (page *mcp.ListToolsResult, _ error) {
		if page, failure = q.Page(ctx, cursor); failure != nil {
			return nil, errPageFailed
		}
		return page, nil
	}
	for page, err := range Pages("", read) {
		if err == nil {
			l.add(page)
		}
	}
	l.unlistable = failure != nil && failure.Verdict.RPCCode == jsonrpc.CodeMethodNotFound
	if failure != nil && !l.unlistable {
		return nil, failure
	}
	return l, nil
}

// await reports whether the listing ended while the caller could wait for it.
func (l *listing) await(ctx context.Context, q Query) bool {
	until := q.Until
	if !q.Patient && l.awaited.Before(until) {
		until = l.awaited
	}
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-l.done:
	case <-timer.C:
		return false
	case <-ctx.Done():
		return false
	}
	select {
	case panicked := <-l.panicked:
		panic(panicked)
	default:
		return true
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
