package classify

import (
	"fmt"
	"slices"
	"strconv"
)

// A Class says what to do about a response. The zero value is no class.
type Class uint8

// The classes. The three failures are in order of rising caution.
const (
	Success       Class = iota + 1 // the tool did its work
	RetrySameCall                  // the same call may work later
	FixAndRetry                    // the model can repair the call
	Stop                           // a person must act, or nothing will help
)

var classNames = []string{Success: "success", RetrySameCall: "retry-same-call", FixAndRetry: "fix-and-retry", Stop: "stop"}

// String returns "success", "retry-same-call", "fix-and-retry" or "stop". For
// any other value it returns "Class(N)".
func (c Class) String() string {
	if Success <= c && c <= Stop {
		return classNames[c]
	}
	return "Class(" + strconv.Itoa(int(c)) + ")"
}

// MarshalText returns the name of the class, or nothing for the zero value.
func (c Class) MarshalText() ([]byte, error) {
	if c > Stop {
		return nil, fmt.Errorf("classify: cannot encode %v", c)
	}
	return []byte(classNames[c]), nil
}

// UnmarshalText accepts the name of a class in any letter case and with any
// separators. Empty text gives the zero value.
func (c *Class) UnmarshalText(text []byte) error {
	class := classNamed(string(text))
	if class == 0 && len(text) > 0 {
		return fmt.Errorf("classify: unknown class %q; want success, retry-same-call, fix-and-retry or stop", text)
	}
	*c = class
	return nil
}

// classNamed returns the class of that name, or 0.
func classNamed(name string) Class {
	return Class(max(0, slices.IndexFunc(classNames, func(known string) bool { return fold(known) == fold(name) })))
}

func (c Class) isFailure() bool { return RetrySameCall <= c && c <= Stop }
