package classify

import (
	"errors"
	"slices"
	"time"
)

// A Reader is a [Layer] that finds the code in an envelope that this package
// does not know. It sees only failures, before the built-in readers do, and
// abstains by returning the zero Finding. It must be safe for concurrent use.
// A Reader that panics has abstained.
type Reader func(Response) Finding

// A Finding is what a [Reader] found. Any field may be left empty.
type Finding struct {
	// Code is looked up in the rules. It is dropped if it is not safe to log.
	Code string
	// Hint is the class that the server suggests. It decides an unknown code,
	// and can make a built-in rule more cautious.
	Hint Class
	// Wait is how long the server asks the caller to wait.
	Wait time.Duration
	// Message, Field and Suggestion are the server's own words.
	Message, Field, Suggestion string
}

func (read Reader) layOnto(_ *Rules, onto *table) error {
	if read == nil {
		return errors.New("classify: a Reader is nil")
	}
	onto.readers = slices.Concat([]Reader{read}, onto.readers)
	return nil
}

const placeReader = "a custom reader"

func (t *table) runReaders(response Response, f *failure) {
	for _, read := range t.readers {
		f.add(placeReader, read.find(response).evidence())
	}
}

func (read Reader) find(response Response) Finding {
	// A reader that trips on a strange payload must not lose a paid call's outcome.
	defer func() { _ = recover() }()
	return read(response)
}

func (f Finding) evidence() evidence {
	e := evidence{
		wait:        clampWait(f.Wait),
		serverWords: serverWords{message: f.Message, field: f.Field, suggestion: f.Suggestion},
	}
	if n, ok := asInteger(f.Code); ok {
		e.setNumber(n)
	} else if isCode(f.Code) {
		e.code = f.Code
	}
	if f.Hint.isFailure() {
		e.hint = f.Hint
	}
	return e
}
