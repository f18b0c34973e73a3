package engine

import (
	"context"
	"sync/atomic"
)

// A scope is the run and the operation that a context is in.
type scope struct {
	run string
	// writes counts the run's successful writes through any client, since an edit on one
	// server can mend a failure on another.
	writes      *atomic.Uint64
	operation   string
	inOperation bool // an empty ID is a mistake to report, not the lack of one
	inCheck     bool // the call is made by Options.Check
}

type scopeKey struct{}

func scopeOf(ctx context.Context) scope {
	if s, ok := ctx.Value(scopeKey{}).(*scope); ok {
		return *s
	}
	return scope{}
}

func (s scope) inRun() bool { return s.run != "" }

func (s scope) isSet() bool { return s.inRun() || s.inOperation }

// WithRun returns a context in the named run, or in none if id is empty.
func WithRun(ctx context.Context, id string) context.Context {
	s := scopeOf(ctx)
	if s.run != id {
		s.run, s.writes = id, new(atomic.Uint64)
	}
	return context.WithValue(ctx, scopeKey{}, &s)
}

// WithOperation returns a context in the named operation.
func WithOperation(ctx context.Context, id string) context.Context {
	s := scopeOf(ctx)
	s.operation, s.inOperation = id, true
	return context.WithValue(ctx, scopeKey{}, &s)
}
