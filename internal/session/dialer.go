package session

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/authtrace"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/workers"
	"github.com/mcpretry/mcpretry/retry"
)

// probePatience is how long a call waits for a probe of a server that is down.
const probePatience = time.Second

var errCloseTimeout = errors.New("mcpretry: the session did not close in time; start a child with exec.CommandContext and the dial's context")

// A Config says how a [Dialer] makes its sessions.
type Config struct {
	Dial        func(context.Context) (conn.Live, error)
	DialTimeout time.Duration
	// Retry spaces the dials. Once it is used up the server counts as down. Its
	// InitialWait and MaxWait must be set.
	Retry retry.Policy
	Rules *classify.Rules
	// Eager replaces a lost session at once, rather than when a call needs one.
	Eager bool
	// Observe is told of events, one at a time.
	Observe func(Event)
}

// An Event is a change in a dialer's fortunes.
type Event struct {
	Kind EventKind
	// Server is the name that the server last gave itself.
	Server string
	// Failure is set for DialFailed, and Again if another dial follows soon.
	Failure *delivery.Report
	Again   bool
}

// An EventKind says what has happened.
type EventKind uint8

// The kinds of event.
const (
	Connected  EventKind = iota // the first session is up
	Lost                        // the session has ended or failed a check
	DialFailed                  // a try to get one has failed
	Regained                    // there is a session again
)

// A Dialer is a [Source] that owns its sessions. One goroutine, in supervise.go,
// makes and replaces them, and publishes a status that calls read.
type Dialer struct {
	config   Config
	lifetime *workers.Group

	status atomic.Pointer[status]
	latest atomic.Pointer[State] // of the newest session
	first  *status               // from before the first dial
	checks *rate.Limiter
	setup  setup
}

// A phase is what a dialer is doing.
type phase uint8

const (
	serving    phase = iota // it has a session, or had one and dials again when asked
	connecting              // it is dialling, and calls wait for it
	down                    // it has given up for now, and calls fail at once
	refused                 // a dial has failed for good, and only a call starts another
)

// A status never changes once published, but for its signals.
type status struct {
	phase   phase
	conn    *Conn
	failure *delivery.Report // of the latest dial, if that failed
	nextTry time.Time        // when the next dial is due
	// probeFrom is when a call may bring the next dial forward, while the server is down.
	probeFrom time.Time

	changed chan struct{} // closed when a newer status is published
	wanted  chan struct{} // closed when a call asks for a dial
	asking  sync.Once
	signIn  atomic.Pointer[authtrace.NoToken] // set while the dial waits for a person
}

func (s *status) usable() bool { return s.conn != nil && s.conn.is(healthy) }

func (s *status) hadSession() bool { return s.conn != nil }

func (s *status) want() { s.asking.Do(func() { close(s.wanted) }) }

// refusal is what a call reports if it gets no session under this status.
func (s *status) refusal(gaveUp error) *delivery.Report {
	if why := s.signIn.Load(); why != nil {
		return delivery.NotSignedIn(why)
	}
	report := delivery.NotYet(delivery.CodeConnectFailed)
	if s.failure != nil {
		report = new(*s.failure)
	}
	if report.Verdict.Class == classify.RetrySameCall {
		// The dial that is due may be under way already, and take a while.
		report.Verdict.Wait = max(time.Until(s.nextTry), probePatience)
		report.GaveUp = gaveUp
	}
	return report
}

// NewDialer starts to dial. Its sessions get the values of ctx, but outlive it.
func NewDialer(ctx context.Context, config Config) *Dialer {
	d := &Dialer{config: config, checks: rate.NewLimiter(rate.Every(checkInterval), checkBurst)}
	d.lifetime = workers.New(context.WithoutCancel(ctx))
	d.setup.added = make(chan struct{}, 1)
	d.first = d.publish(&status{phase: connecting})
	d.lifetime.Go(d.supervise)
	return d
}

func (d *Dialer) publish(next *status) *status {
	next.changed, next.wanted = make(chan struct{}), make(chan struct{})
	if previous := d.status.Swap(next); previous != nil {
		close(previous.changed)
	}
	return next
}

// Acquire implements [Source].
func (d *Dialer) Acquire(ctx context.Context, until time.Time) (*Conn, *delivery.Report) {
	s := d.status.Load()
	switch {
	case d.lifetime.Err() != nil:
		return nil, delivery.Closed()
	case s.usable():
		return s.conn, nil
	case ctx.Err() != nil:
		return nil, delivery.Interrupted(ctx)
	case s.phase == down && time.Now().Before(s.probeFrom):
		return nil, s.refusal(s.failure.GaveUp)
	case s.phase == down:
		// The server may be back, and no call should fail just because the probe is not due.
		return d.await(ctx, s, time.Now().Add(probePatience), (*status).usable)
	default:
		return d.await(ctx, s, until, (*status).usable)
	}
}

// AwaitFirst returns nil once there has been a session, even one that has ended already, or
// else why the first dials failed. Unlike Acquire it never asks for a refused dial again.
func (d *Dialer) AwaitFirst(ctx context.Context) *delivery.Report {
	_, failure := d.await(ctx, d.first, time.Time{}, (*status).hadSession)
	return failure
}

// await follows the dials from s on, until one is good enough or the dialer gives up.
// A zero until sets no limit.
func (d *Dialer) await(ctx context.Context, s *status, until time.Time, goodEnough func(*status) bool) (*Conn, *delivery.Report) {
	var outOfTime <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(time.Until(until))
		defer timer.Stop()
		outOfTime = timer.C
	}
	for {
		if s.phase == connecting && tooLate(ctx, s.nextTry, until) {
			return nil, s.refusal(retry.ErrDeadline)
		}
		s.want()
		select {
		case <-s.changed:
		case <-outOfTime:
			return nil, s.refusal(retry.ErrDeadline)
		case <-ctx.Done():
			return nil, s.refusal(delivery.EndReason(ctx))
		case <-d.lifetime.Done():
			return nil, delivery.Closed()
		}
		switch s = d.status.Load(); {
		case goodEnough(s):
			return s.conn, nil
		case s.phase == down, s.phase == refused:
			return nil, s.refusal(s.failure.GaveUp)
		}
	}
}

// tooLate reports whether a dial at the given time would be of no use to the caller.
func tooLate(ctx context.Context, dial, until time.Time) bool {
	if deadline, ok := ctx.Deadline(); ok && !dial.Before(deadline) {
		return true
	}
	return !until.IsZero() && !dial.Before(until)
}

// GiveUp implements [Source]. A dialer goes by its own dials.
func (*Dialer) GiveUp(delivery.Report) {}

// Bind implements [Source]: Close cuts off the calls.
func (d *Dialer) Bind(ctx context.Context) (context.Context, func()) { return Bind(ctx, d.lifetime) }

// Health implements [Source].
func (d *Dialer) Health() *delivery.Report {
	switch s := d.status.Load(); {
	case d.lifetime.Err() != nil:
		return delivery.Closed()
	case s.failure != nil:
		return s.refusal(s.failure.GaveUp)
	case s.phase == connecting:
		return s.refusal(nil)
	default:
		return nil
	}
}

// Close ends the dialer and its sessions. If they do not end in time it says so, and
// they go on ending in the background.
func (d *Dialer) Close() error { return d.closeWithin(closeGrace + closeTimeout) }

// Abort is Close for a dialer that never had a session, and barely waits for a dial.
func (d *Dialer) Abort() { _ = d.closeWithin(abortGrace) }

func (d *Dialer) closeWithin(limit time.Duration) error {
	d.lifetime.Stop()
	if !workers.Within(limit, d.lifetime.Wait) {
		return errCloseTimeout
	}
	return nil
}
