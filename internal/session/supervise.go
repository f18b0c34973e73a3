package session

import (
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/retry"
)

// A supervisor is the goroutine that keeps a dialer supplied with a session.
type supervisor struct {
	*Dialer
	dials       uint64
	lastTryTook time.Duration
	// held is the session in use. While it is suspect it is kept until a new one
	// works, since the fault may be the server's and the session may hold state.
	held    *ownedConn
	name    string         // that the server last gave itself
	closing sync.WaitGroup // the sessions that it has given up
}

func (d *Dialer) supervise() {
	s := supervisor{Dialer: d}
	defer s.closing.Wait()
	defer s.retire()
	for event := Connected; s.connect(); event = Regained {
		s.restore()
		current := s.publish(&status{phase: serving, conn: s.held.Conn})
		s.tell(Event{Kind: event})
		if !s.serve() {
			return
		}
		s.tell(Event{Kind: Lost})
		if !s.awaitNeed(current) {
			return
		}
	}
}

// serve keeps the session's set-up in force until the session is lost. It reports
// false if the dialer is closed first.
func (s *supervisor) serve() bool {
	for s.held.is(healthy) {
		var refresh <-chan time.Time
		if s.setup.needsRefresh(s.held.Conn) {
			refresh = time.After(refreshInterval)
		}
		select {
		case <-s.held.trouble:
		case <-s.setup.added:
		case <-refresh:
			s.restore()
		case <-s.lifetime.Done():
			return false
		}
	}
	return s.lifetime.Err() == nil
}

// awaitNeed returns when a lost session should be replaced. A server that has left
// while nobody uses it, as an idle child may, is left in peace.
func (s *supervisor) awaitNeed(current *status) bool {
	lost := s.held
	if lost.is(suspect) {
		return true
	}
	s.retire()
	// A server that dies as soon as it has started must not be started in a tight loop.
	if lost.answers.Load() == 0 && !s.sleepUntil(lost.opened.Add(s.config.Retry.InitialWait), nil) {
		return false
	}
	if s.config.Eager || s.setup.any() {
		return true
	}
	return s.sleepUntil(time.Time{}, current.wanted)
}

// connect returns when s.held is a healthy session, or false if the dialer is closed.
func (s *supervisor) connect() bool {
	for {
		failure := s.dialWithRetries()
		if failure != nil && isPassing(failure) {
			failure = s.watchOutage(failure)
		}
		switch {
		case s.lifetime.Err() != nil:
			return false
		case failure == nil, s.survives():
			// A server that allows one session refuses the dial while the old one works.
			return true
		}
		// Another dial would fail alike until a person acts, so only a call starts one.
		s.retire()
		current := s.publish(&status{phase: refused, failure: failure})
		s.tell(Event{Kind: DialFailed, Failure: failure})
		if !s.awaitMending(current) {
			return false
		}
		s.publish(&status{phase: connecting, failure: failure})
	}
}

func isPassing(failure *delivery.Report) bool { return failure.Verdict.Class == classify.RetrySameCall }

// dialWithRetries dials on the retry schedule while calls wait. It returns nil once
// there is a session, or else the last failure.
func (s *supervisor) dialWithRetries() *delivery.Report {
	failure := delivery.Closed()
	loop := retry.Loop{Policy: s.config.Retry}
	for loop.Next(s.lifetime) {
		first := loop.Attempts() == 1
		if failure = s.try(first); failure == nil {
			if !first || !s.held.downgraded {
				return nil
			}
			// A passing fault made go-sdk settle for an older protocol. That is worth
			// one more dial, but no more, as an old server may always answer so.
			if _, again := loop.Record(s.lifetime, retry.Answer{Kind: retry.Busy}); !again {
				return nil
			}
			s.retire()
			failure = delivery.NotYet(delivery.CodeConnectFailed)
			continue
		}
		if !isPassing(failure) {
			return failure
		}
		if wait, again := loop.Record(s.lifetime, retry.Answer{Kind: retry.Busy, Wait: failure.Verdict.Wait}); again {
			s.publish(&status{phase: connecting, failure: failure, nextTry: time.Now().Add(wait)})
			s.tell(Event{Kind: DialFailed, Failure: failure, Again: true})
		}
	}
	failure = new(*failure) // the original may be published
	failure.GaveUp = loop.Err()
	return failure
}

// watchOutage probes a server that is down, while calls fail at once. It returns nil
// when the server is back, or else a failure that will not pass.
func (s *supervisor) watchOutage(failure *delivery.Report) *delivery.Report {
	gaveUp := failure.GaveUp
	for first := true; s.lifetime.Err() == nil; first = false {
		now, asked := time.Now(), failure.Verdict.Wait
		next := &status{phase: down, failure: failure}
		next.nextTry = now.Add(max(s.config.Retry.MaxWait, probePatience, asked))
		next.probeFrom = now.Add(max(s.probeSpacing(first), asked))
		s.publish(next)
		if first {
			s.tell(Event{Kind: DialFailed, Failure: failure})
		}
		if !s.sleepUntil(next.nextTry, next.wanted) {
			break
		}

		if failure = s.try(false); failure == nil || !isPassing(failure) {
			return failure
		}
		failure.GaveUp = gaveUp
	}
	return failure
}

// probeSpacing returns how long after a failed probe a call may ask for the next.
func (s *supervisor) probeSpacing(first bool) time.Duration {
	const never = 100 * 365 * 24 * time.Hour
	switch {
	case s.lastTryTook >= probePatience:
		// A call would wait for such a probe in vain.
		return never
	case first:
		return 0
	default:
		return s.config.Retry.InitialWait
	}
}

// try makes one try to have a session. After an outage the suspect session comes
// first, because it may have survived.
func (s *supervisor) try(first bool) *delivery.Report {
	began := time.Now()
	defer func() { s.lastTryTook = time.Since(began) }()
	if !first && s.survives() {
		return nil
	}
	s.dials++
	conn, failure := s.dial(s.dials)
	if failure != nil {
		return failure
	}
	s.retire()
	s.held, s.name = conn, conn.name
	return nil
}

// survives reports whether a suspect session answers after all, and if so reinstates it.
func (s *supervisor) survives() bool {
	if s.held == nil || !s.held.is(suspect) {
		return false
	}
	probe := s.held.probe(s.lifetime, s.config.Rules, s.held.ping(), maxCheckPatience)
	return probe.Succeeded() && s.held.reinstate()
}

// retire gives up the held session. It is closed once its calls have finished.
func (s *supervisor) retire() {
	if held := s.held; held != nil {
		held.worsen(dead)
		s.closing.Go(func() { s.closeSession(held) })
	}
	s.held = nil
}

// sleepUntil waits for the time, unless that is zero, or for wake. It reports false
// if the dialer is closed first.
func (s *supervisor) sleepUntil(at time.Time, wake <-chan struct{}) bool {
	var due <-chan time.Time
	if !at.IsZero() {
		due = time.After(time.Until(at))
	}
	select {
	case <-due:
	case <-wake:
	case <-s.lifetime.Done():
	}
	return s.lifetime.Err() == nil
}

func (s *supervisor) tell(event Event) {
	if s.lifetime.Err() == nil {
		event.Server = s.name
		s.config.Observe(event)
	}
}
