package classify

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A Rule says what one code means.
type Rule struct {
	// Class is [RetrySameCall], [FixAndRetry] or [Stop].
	Class Class
	// Wait is the least time to wait before a resend.
	Wait time.Duration
	// MayHaveRun marks a fault. By leaving it false on a RetrySameCall rule you
	// vouch that the call was refused, so that even a paid call is resent.
	MayHaveRun bool
	// InFlight marks a code that says an earlier send is still running.
	InFlight bool
	// Throttle marks a code that says the server is short of capacity.
	Throttle bool
}

func (r Rule) validate() error {
	shapesResend := r.Wait != 0 || r.Throttle || r.InFlight
	contradictsFlight := r.MayHaveRun || r.Throttle
	switch {
	case !r.Class.isFailure():
		return errors.New("the class must be retry-same-call, fix-and-retry or stop")
	case r.Wait < 0 || r.Wait > maxWait:
		return errors.New("the wait must be between 0 and a year")
	case r.Class != RetrySameCall && shapesResend:
		return errors.New("wait, throttle and in_flight apply only to retry-same-call")
	case r.InFlight && contradictsFlight:
		return errors.New("in_flight cannot go with may_have_run or throttle")
	}
	return nil
}

// Rules is a rule table. It never changes and is safe for concurrent use. A
// nil pointer and the zero value are the built-in table.
type Rules struct {
	all   table
	tools map[string]*table // each rests on all
}

// New returns the built-in table with layers over it. A later layer overrides
// an earlier one, and a rule for one tool overrides a rule for all.
func New(layers ...Layer) (*Rules, error) {
	r := &Rules{tools: map[string]*table{}}
	if err := r.lay(&r.all, layers); err != nil {
		return nil, err
	}
	for _, own := range r.tools {
		own.restOn(&r.all)
	}
	return r, nil
}

func (r *Rules) lay(onto *table, layers []Layer) error {
	for _, layer := range layers {
		if layer == nil {
			continue
		}
		if err := layer.layOnto(r, onto); err != nil {
			return err
		}
	}
	return nil
}

// noRules stands in for a nil *Rules. Nothing writes to it.
var noRules table

func (r *Rules) forTool(name string) *table {
	if r == nil {
		return &noRules
	}
	if t, ok := r.tools[name]; ok {
		return t
	}
	return &r.all
}

// A Layer is a set of rules for [New]: [Codes], a [File], a [Text], a [Preset],
// a [Reader], or any of these [ForTool].
type Layer interface {
	layOnto(r *Rules, onto *table) error
}

type layerFunc func(r *Rules, onto *table) error

func (f layerFunc) layOnto(r *Rules, onto *table) error { return f(r, onto) }

// Codes is a [Layer] that gives each code a rule. Letter case and separators
// in a code are ignored. A number stands for a JSON-RPC number, an HTTP status
// or a server's numeric code.
type Codes map[string]Rule

func (c Codes) layOnto(_ *Rules, onto *table) error {
	var layer table
	for _, code := range slices.Sorted(maps.Keys(c)) {
		if err := layer.define(code, c[code], "Go code"); err != nil {
			return fmt.Errorf("classify: %w", err)
		}
	}
	onto.overlay(&layer)
	return nil
}

// ForTool returns a [Layer] that applies layers only to calls of the named tool.
func ForTool(name string, layers ...Layer) Layer {
	return layerFunc(func(r *Rules, onto *table) error {
		switch {
		case name == "":
			return errors.New("classify: rules for a tool need its name")
		case onto != &r.all:
			return fmt.Errorf("classify: the rules for tool %q lie within those for another", name)
		}
		if r.tools[name] == nil {
			r.tools[name] = new(table)
		}
		return r.lay(r.tools[name], layers)
	})
}
