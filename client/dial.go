package client

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os/exec"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/retry"
)

const (
	dialTimeout = time.Minute
	// closeGrace is how long a session gets to close before its dial's context
	// is cancelled, which kills a child made by exec.CommandContext.
	closeGrace = time.Second
	// abortGrace is how long a failed Connect waits for its dial to return.
	abortGrace = 250 * time.Millisecond
	// closeTimeout outlasts go-sdk's default steps from closing stdin to SIGKILL.
	closeTimeout = 12 * time.Second
)

// dialWithRetries returns a new session and the function that retires it.
func (d *dialer) dialWithRetries() (*conn, func(), *Error) {
	loop := retry.Loop{Policy: d.opts.Retry, Budget: &d.budget}
	var last Outcome
	for loop.Next(d.ctx) {
		conn, retire, seen, err := d.dialOnce()
		if err == nil && seen.discoveryFailed && loop.Attempts() == 1 {
			// A passing fault made go-sdk settle for an older protocol. That is
			// worth one more dial, as an old server may always answer so.
			if _, again := loop.Record(d.ctx, retry.Answer{Kind: retry.Busy}); again {
				retire()
				continue
			}
			return conn, retire, nil
		}
		if err == nil {
			loop.Record(d.ctx, retry.Answer{Kind: retry.Succeeded})
			return conn, retire, nil
		}
		last = Outcome{Verdict: d.readDialFailure(err, seen), cause: &cause{err: err}}
		answer := retry.Answer{Kind: retry.Failed}
		if last.Class == classify.RetrySameCall {
			answer = retry.Answer{Kind: retry.Fault, Wait: last.Wait}
		}
		wait, again := loop.Record(d.ctx, answer)
		d.log(last.Verdict, again)
		if again {
			d.announce(last, wait)
		}
	}
	if d.ctx.Err() != nil {
		return nil, nil, closed()
	}
	last.GaveUp = loop.Err()
	return nil, nil, &Error{last}
}

// dialOnce makes a session, and a goroutine that closes it once it has died,
// been retired, or the client is closed.
func (d *dialer) dialOnce() (_ *conn, retire func(), _ exchange, _ error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(d.ctx))
	attempt := &attemptContext{Context: ctx}
	timeout, stopOnClose := time.AfterFunc(dialTimeout, cancel), context.AfterFunc(d.ctx, cancel)
	session, err := d.dial(attempt)
	timeout.Stop()
	stopOnClose()
	attempt.over.Store(true)
	if err == nil && session == nil {
		err = errNilSession
	}
	if err != nil {
		cancel()
		return nil, nil, attempt.exchange(), err
	}

	conn := &conn{session: session, sdk: session, id: d.dials.Add(1), health: new(health)}
	wanted, retire := context.WithCancel(d.ctx)
	d.workers.Go(func() {
		defer cancel()
		select {
		case <-wanted.Done():
		case <-conn.watch():
		}
		d.closeSession(conn, cancel)
	})
	return conn, retire, attempt.exchange(), nil
}

func (d *dialer) closeSession(conn *conn, kill func()) {
	go conn.sdk.Close() // a dead session's error, or a killed child's, is no news
	// go-sdk lets the calls in flight finish first, and only Close cuts them off.
	select {
	case <-conn.watch():
		return
	case <-d.ctx.Done():
	}
	if !conn.endsWithin(closeGrace) {
		kill()
		<-conn.watch()
	}
}

// readDialFailure classifies a failed dial. No tool can have run, and no model
// can repair it.
func (d *dialer) readDialFailure(err error, seen exchange) classify.Verdict {
	seen.sessionGone = false
	r := readFailure(d.opts.Rules, "", err, seen)
	if r.Status == 0 && r.RPCCode == 0 && r.Code != codeUntrustedServer {
		r.Code = codeConnectFailed
	}
	if r.Class != classify.RetrySameCall || isBadCommand(err) || errors.Is(err, errNilSession) {
		r.Class = classify.Stop
	}
	r.MayHaveRun = false
	return r.Verdict
}

func (d *dialer) log(failure classify.Verdict, again bool) {
	level := slog.LevelWarn
	if again {
		level = slog.LevelInfo
	}
	if logger := d.opts.Logger; logger != nil && d.ctx.Err() == nil {
		logger.LogAttrs(d.ctx, level, "mcp dial failed", verdictAttrs(failure)...)
	}
}

// isBadCommand reports whether a child could not be started at all.
func isBadCommand(err error) bool {
	if _, ok := errors.AsType[*exec.Error](err); ok {
		return true
	}
	failure, ok := errors.AsType[*fs.PathError](err)
	return ok && failure.Op == "fork/exec" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission))
}
