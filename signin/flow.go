package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpretry/mcpretry/internal/authtrace"
	"github.com/mcpretry/mcpretry/internal/bearer"
	"github.com/mcpretry/mcpretry/internal/pause"
)

// This file makes one sign-in of all the requests and processes that need one.

const (
	// signInTimeout is how long a link works.
	signInTimeout = 10 * time.Minute
	// minWait is how long any request waits, since the user may have just finished.
	minWait  = 3 * time.Second
	turnPoll = 50 * time.Millisecond

	// linkSuffix names the file that holds the [invitation] of the sign-in that is under way.
	linkSuffix = ".link"
)

var (
	errTimedOut  = errors.New("it was not finished in time")
	errElsewhere = errors.New("it was begun in another process, and failed there")
)

// A flow is this process's part in a sign-in.
type flow struct {
	began time.Time
	// isAsked means that the user has asked to sign in, and so expects a browser.
	isAsked bool
	link    atomic.Pointer[string]

	// shown is closed once there is a link, and unattended if that has no way to reach the user
	// but through a failed call.
	shown, unattended *signal
	prompts           sync.WaitGroup

	over, signedIn *signal // closed once these are set, the latter only for a success
	grant          *grant
	err            error
}

// A signal is a channel that may be closed more than once.
type signal struct {
	c     chan struct{}
	close func()
}

func newSignal() *signal {
	c := make(chan struct{})
	return &signal{c, sync.OnceFunc(func() { close(c) })}
}

// join returns the sign-in that is under way, or starts one to replace a grant, which may be nil.
func (t *Transport) join(c bearer.Challenge, earlier *grant, isAsked bool) *flow {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pending != nil {
		return t.pending
	}
	f := &flow{began: time.Now(), isAsked: isAsked, shown: newSignal(), unattended: newSignal(), over: newSignal(), signedIn: newSignal()}
	t.pending = f
	go func() {
		t.busy.RLock()
		defer t.busy.RUnlock()
		ctx, cancel := context.WithTimeoutCause(t.life, signInTimeout, errTimedOut)
		f.grant, f.err = t.run(ctx, f, c, earlier)
		if f.err != nil && !errors.Is(f.err, ErrNoOAuth) {
			f.err = &authtrace.NoToken{Reason: "the sign-in failed: " + reasonOf(f.err)}
		}
		cancel()
		t.mu.Lock()
		t.pending = nil
		t.mu.Unlock()
		if f.over.close(); f.err == nil {
			f.signedIn.close()
		}
		f.prompts.Wait()
	}()
	return f
}

// await waits for the sign-in on a request's behalf, for as long as [Options.Wait] says.
func (f *flow) await(ctx context.Context, limit time.Duration) (*grant, error) {
	limit = cmp.Or(limit, signInTimeout)
	least := min(limit, minWait)
	late := time.After(max(time.Until(f.began.Add(limit)), least))
	shown, unattended := f.shown.c, f.unattended.c
	for {
		select {
		case <-f.over.c:
			return f.grant, f.err
		case <-shown:
			shown = nil
			defer authtrace.Wait(ctx, f.lack())()
		case <-unattended:
			unattended, late = nil, time.After(least)
		case <-late:
			return nil, f.lack()
		case <-ctx.Done():
			return nil, f.lack()
		}
	}
}

// lack returns the error of a request that stops waiting.
func (f *flow) lack() *authtrace.NoToken {
	lack := &authtrace.NoToken{Reason: "the user has yet to sign in", SignedIn: f.signedIn.c}
	if link := f.link.Load(); link != nil {
		lack.Link = *link
	}
	return lack
}

func (t *Transport) run(ctx context.Context, f *flow, c bearer.Challenge, earlier *grant) (*grant, error) {
	site, err := t.discover(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := t.store.makeDir(); err != nil {
		return nil, err
	}
	// This lock is apart from the grant's, so that a sign-in for more scopes holds up no refresh.
	turn := flock.New(t.store.path(".turn"))
	defer turn.Close()
	if err := t.awaitTurn(ctx, f, turn); err != nil {
		return nil, err
	}

	// A process that ends before its sign-in does leaves its link, and the next one starts anew.
	wasAbandoned := os.Remove(t.store.path(linkSuffix)) == nil
	_, _ = t.renew("") // a grant that cannot be refreshed still says whose the client is
	stored := t.held.Load()
	switch {
	case stored != nil && (earlier == nil || stored.ID != earlier.ID):
		return stored, nil
	case f.link.Load() != nil && !wasAbandoned:
		// The user has been asked once, and every process that waited would ask again.
		t.hasOpened.Store(true)
		return nil, errElsewhere
	}

	g, err := t.authorize(ctx, f, site, stored)
	if t.life.Err() == nil {
		defer os.Remove(t.store.path(linkSuffix))
	}
	if err != nil {
		return nil, err
	}
	return g, t.keep(g)
}

// awaitTurn waits until no other process is signing in, and meanwhile shows that one's link.
func (t *Transport) awaitTurn(ctx context.Context, f *flow, turn *flock.Flock) error {
	var shown string
	for {
		if isOurs, err := turn.TryLock(); isOurs || err != nil {
			return err
		}
		if !pause.For(ctx, turnPoll) {
			return context.Cause(ctx)
		}
		var theirs invitation
		text, _ := os.ReadFile(t.store.path(linkSuffix)) // it may not be written yet
		if json.Unmarshal(text, &theirs) == nil && theirs.Link != shown {
			shown = theirs.Link
			if err := t.show(ctx, f, &theirs, f.isAsked); err != nil {
				return err
			}
		}
	}
}

// invite shows this process's own link to the user, and to the processes that wait for it.
func (t *Transport) invite(ctx context.Context, f *flow, link string) error {
	own := invitation{Link: link}
	if err := t.show(ctx, f, &own, !t.hasOpened.Swap(true) || f.isAsked); err != nil {
		return err
	}
	text, _ := json.Marshal(own) // it always encodes
	return os.WriteFile(t.store.path(linkSuffix), text, 0o600)
}

// keep stores the grant of a new sign-in.
func (t *Transport) keep(g *grant) error {
	unlock, err := t.store.lock(context.Background())
	if err != nil {
		return err
	}
	defer unlock()
	g.key = t.store.newKey()
	defer t.held.Store(g)
	return t.store.write(g)
}
