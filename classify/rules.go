package classify

import (
	"cmp"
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
	own   map[string]*table // the rules that were given for each tool
	tools map[string]*table // the same, over those for all
}

// New returns the built-in table with layers over it. A later layer overrides
// an earlier one, and a rule for one tool overrides a rule for all.
func New(layers ...Layer) (*Rules, error) {
	r := &Rules{all: *newTable(), own: map[string]*table{}, tools: map[string]*table{}}
	if err := r.lay(&r.all, layers); err != nil {
		return nil, err
	}
	for name, own := range r.own {
		r.tools[name] = own.over(&r.all)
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
	return cmp.Or(r.tools[name], &r.all)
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
	layer := newTable()
	for _, code := range slices.Sorted(maps.Keys(c)) {
		if err := layer.define(code, c[code], "Go code"); err != nil {
			return fmt.Errorf("classify: %w", err)
		}
	}
	onto.overlay(layer)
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
		r.own[name] = cmp.Or(r.own[name], newTable())
		return r.lay(r.own[name], layers)
	})
}

// Preset returns a [Layer] that changes how far a server is taken at its word:
//
//   - "prose" trusts wording like a stated code, so that "Rate limit exceeded"
//     is ground to resend even a call that is not safe to repeat. It still never
//     clears the doubt of a number such as -32603.
//   - "codes-only" infers nothing from wording.
//   - "unflagged" takes every response for a write's, as [Response.Write] does,
//     so that a read fails too if its result is nothing but an error.
//
// Of "prose" and "codes-only", the later layer wins.
func Preset(name string) Layer {
	switch fold(name) {
	case "prose":
		return &table{wording: trustWording}
	case "codesonly":
		return &table{wording: ignoreWording}
	case "unflagged":
		return &table{readsFail: true}
	}
	return layerFunc(func(*Rules, *table) error {
		return fmt.Errorf("classify: %w", unknownWord("preset", name, "prose", "codes-only", "unflagged"))
	})
}
