package classify

import (
	"fmt"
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

// String returns "success", "retry-same-call", "fix-and-retry" or "stop". For
// any other value it returns "Class(N)".
func (c Class) String() string {
	if Success <= c && c <= Stop {
		return [...]string{Success: "success", RetrySameCall: "retry-same-call", FixAndRetry: "fix-and-retry", Stop: "stop"}[c]
	}
	return "Class(" + strconv.Itoa(int(c)) + ")"
}

// MarshalText returns the name of the class, or nothing for the zero value.
func (c Class) MarshalText() ([]byte, error) {
	switch {
	case c == 0:
		return []byte{}, nil
	case c > Stop:
		return nil, fmt.Errorf("classify: cannot encode %v", c)
	}
	return []byte(c.String()), nil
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

func classNamed(name string) Class {
	name = fold(name)
	for class := Success; class <= Stop; class++ {
		if fold(class.String()) == name {
			return class
		}
	}
	return 0
}

func (c Class) isFailure() bool { return RetrySameCall <= c && c <= Stop }
