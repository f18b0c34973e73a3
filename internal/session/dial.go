package session

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
)

const (
	// closeGrace is how long a session gets to close, after Close, before its dial's
	// context is cancelled, which kills a child made by exec.CommandContext.
	closeGrace = time.Second
	// closeTimeout outlasts go-sdk's default steps from closing stdin to SIGKILL.
	closeTimeout = 12 * time.Second
	// noticeGrace is how long go-sdk gets to start on the notice of a cancelled request.
	noticeGrace = 20 * time.Millisecond
	// abortGrace is how long a dial gets to return once its context is cancelled.
	abortGrace = 250 * time.Millisecond
)

// An ownedConn is a session that a dialer made and must close.
type ownedConn struct {
	*Conn
	kill       context.CancelFunc // cancels the dial's context
	opened     time.Time
	downgraded bool // a passing fault made go-sdk settle for an older protocol
}

// dial makes one session.
func (d *Dialer) dial(number uint64) (*ownedConn, *delivery.Report) {
	// The context lasts as long as the session, so a deadline cannot be what bounds the dial.
	ctx, kill := context.WithCancel(context.WithoutCancel(d.lifetime))
	state, began := &State{owned: true, number: number, trouble: make(chan struct{}, 1)}, time.Now()
	attempt := new(delivery.Attempt)
	timeout := time.NewTimer(d.config.DialTimeout)
	defer timeout.Stop()
	attempt.Start(d.allowSignIn(ctx, timeout), delivery.Plan{Wire: &state.wire})
	defer attempt.End()

	live, err := d.dialInTime(attempt, timeout, kill)
	if err != nil {
		kill()
		return nil, readDialFailure(attempt, d.config.Rules, err)
	}
	state.dialTook = time.Since(began)
	dialled := NewConn(live, state.greetedBy(live))
	dialled.watch()
	d.latest.Store(state)
	return &ownedConn{Conn: dialled, kill: kill, opened: time.Now(), downgraded: attempt.DiscoveryFailed()}, nil
}

// dialInTime calls the user's dial, and leaves behind one that ignores its context.
func (d *Dialer) dialInTime(ctx context.Context, timeout *time.Timer, kill func()) (conn.Live, error) {
	type dialled struct {
		live conn.Live
		err  error
	}
	done, abandoned := make(chan dialled), make(chan struct{})
	go func() {
		live, err := d.config.Dial(ctx)
		select {
		case done <- dialled{live, err}:
		case <-abandoned:
			if err == nil {
				_ = live.Close() // nobody is left to hear of a failure
			}
		}
	}()

	select {
	case result := <-done:
		return result.live, result.err
	case <-timeout.C:
	case <-d.lifetime.Done():
	}
	kill()
	select {
	case result := <-done:
		if result.err == nil {
			return result.live, nil
		}
	case <-time.After(abortGrace):
		close(abandoned)
	}
	return nil, context.DeadlineExceeded
}

// readDialFailure classifies a failed dial. No tool can have run, and no model can
// repair it.
func readDialFailure(attempt *delivery.Attempt, rules *classify.Rules, err error) *delivery.Report {
	if reason, ok := errors.AsType[delivery.Forbidden](err); ok {
		return delivery.Stopped(delivery.CodeConnectFailed, reason)
	}
	report := attempt.Read(rules, delivery.Return{Err: err})
	verdict := &report.Verdict
	serverAnswered := verdict.Status != 0 || verdict.RPCCode != 0
	namesTheCause := verdict.Code == delivery.CodeUntrustedServer || verdict.Code == delivery.CodeSignInRequired
	if !serverAnswered && !namesTheCause {
		verdict.Code = delivery.CodeConnectFailed
	}
	if verdict.Class != classify.RetrySameCall || isBadCommand(err) || errors.Is(err, ErrNil) {
		verdict.Class = classify.Stop
	}
	report.Fate, report.Begun, report.Suspicion = resend.NeverSent, false, delivery.NoSuspicion
	verdict.MayHaveRun, verdict.InFlight = false, false
	return &report
}

// isBadCommand reports whether a child could not be started at all.
func isBadCommand(err error) bool {
	if _, ok := errors.AsType[*exec.Error](err); ok {
		return true
	}
	failure, ok := errors.AsType[*fs.PathError](err)
	if !ok || failure.Op != "fork/exec" {
		return false
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// closeSession closes a session once the calls on it have finished. go-sdk would
// wait for them too, but would meanwhile refuse the questions that they ask.
func (d *Dialer) closeSession(conn *ownedConn) {
	defer conn.kill()
	drained := conn.drain()
	select {
	case <-drained:
	case <-conn.watch():
	case <-d.lifetime.Done():
	}
	conn.awaitCancellations(drained)
	closed := make(chan struct{})
	go func() {
		_ = conn.live.Close() // a dead session's error, or a killed child's, is no news
		close(closed)
	}()

	select {
	case <-closed:
		return
	case <-time.After(closeTimeout):
	case <-d.lifetime.Done():
	}
	select {
	case <-closed:
	case <-time.After(closeGrace):
		conn.kill()
		<-closed
	}
}

// awaitCancellations lets the server hear of the requests that were cancelled, so that
// its tools can stop. go-sdk sends each notice from a goroutine of its own, which cannot
// be watched, and drops it if the session has begun to close.
func (c *Conn) awaitCancellations(drained <-chan struct{}) {
	select {
	case <-drained:
	case <-time.After(abandonAfter):
	}
	if c.hasCancelled.Load() {
		time.Sleep(noticeGrace)
	}
}
