package classify

import (
	"bytes"
	"slices"
	"strings"
)

// abridgeText and abridgeBytes shorten a large JSON object or list to what is
// worth decoding, so that a dump beside an error costs little and hides no code.
//
// They read from the start, and cut each long string short, until they have
// read maxJSONBytes. If that is not the end, they close what is open and add the
// last members of the outermost object. What is not JSON stays invalid.
func abridgeText(text string) []byte { return abridge(text, strings.IndexByte) }

func abridgeBytes(data []byte) []byte { return abridge(data, bytes.IndexByte) }

type jsonText interface{ string | []byte }

func abridge[T jsonText](data T, indexByte func(T, byte) int) []byte {
	if len(data) <= maxJSONBytes {
		return []byte(data)
	}
	var (
		out     []byte
		closers []byte // of the objects and lists that are open
		// The last place at which out could end with a whole value, and what was open there.
		wholeLength  int
		wholeClosers []byte
	)
	at := 0
	for budget := maxJSONBytes; at < len(data) && budget > 0; budget-- {
		c := data[at]
		if c == '"' {
			content, length, cost := readString(data[at+1:], indexByte, budget)
			out = append(append(append(out, '"'), content...), '"')
			if length < 0 {
				// The end is out of reach, but the start of a message is worth keeping.
				if isValue(out[wholeLength:], closers) {
					wholeLength, wholeClosers = len(out), closers
				}
				break
			}
			at, budget = at+length+len(`""`), budget-cost
			continue
		}
		switch {
		case c == '{':
			closers = append(closers, '}')
		case c == '[':
			closers = append(closers, ']')
		case c == ',' && len(closers) <= maxJSONDepth:
			wholeLength, wholeClosers = len(out), append(wholeClosers[:0], closers...)
		case c == '}', c == ']':
			closers = closers[:max(0, len(closers)-1)]
		}
		out = append(out, c)
		at++
	}
	if at >= len(data) {
		return out
	}
	return joinEnds(out[:wholeLength], wholeClosers, data[max(at, len(data)-maxJSONBytes):], data[0])
}

// isValue reports whether the string that ends member is a value and not a key.
func isValue(member, closers []byte) bool {
	inList := len(closers) > 0 && closers[len(closers)-1] == ']'
	return inList || bytes.Contains(member, []byte(`":`))
}

// readString reads a JSON string after its opening quote. It returns the start
// of the content, the length of all of it, and how much of the budget it used.
// The length is -1 if the budget ran out before the closing quote.
func readString[T jsonText](data T, indexByte func(T, byte) int, budget int) (content T, length, cost int) {
	length = -1
	for at := 0; length < 0 && cost < budget; cost++ {
		next := indexByte(data[at:], '"')
		if next < 0 {
			break
		}
		at += next + 1
		if !isEscaped(data, at-1) {
			length = at - 1
		}
	}
	if 0 <= length && length <= maxMessageBytes {
		return data[:length], length, length
	}
	// The cut must not fall within an escape such as \u00e9.
	end := min(len(data), maxMessageBytes)
	for i := end - 1; i >= max(0, end-len(`\u0000`)); i-- {
		if data[i] == '\\' {
			end = i
		}
	}
	return data[:end], length, cost + end
}

// isEscaped reports whether an odd number of backslashes comes before data[at].
func isEscaped[T jsonText](data T, at int) bool {
	start := at
	for start > 0 && data[start-1] == '\\' {
		start--
	}
	return (at-start)%2 == 1
}

// joinEnds closes head, and adds the members of the outermost object that lie
// wholly within tail. The outermost value starts with opener.
func joinEnds[T jsonText](head, closers []byte, tail T, opener byte) []byte {
	for _, closer := range slices.Backward(closers) {
		head = append(head, closer)
	}
	if opener != '{' {
		return head
	}
	members := lastMembers(tail)
	switch {
	case len(members) == 0:
		return head
	case len(head) == 0:
		return append([]byte("{"), members...)
	}
	head[len(head)-1] = ','
	return append(head, members...)
}

// lastMembers returns the whole members at the end of an object, with its
// closing brace. It reads backwards, as only the end is known to be outside a string.
func lastMembers[T jsonText](tail T) T {
	start, depth, inString := len(tail), 0, false
	for i := len(tail) - 1; i >= 0; i-- {
		switch c := tail[i]; {
		case c == '"' && !isEscaped(tail, i):
			inString = !inString
		case inString:
		case c == '}', c == ']':
			depth++
		case c == '{', c == '[':
			depth--
		case c == ',' && depth == 1:
			start = i + 1
		}
	}
	return tail[start:]
}
