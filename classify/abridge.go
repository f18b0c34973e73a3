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
	var head jsonHead
	budget := maxJSONBytes
	at := 0
	for len(data)-at > maxJSONBytes {
		if budget <= 0 {
			return joinEnds(head.closed(), data[len(data)-maxJSONBytes:])
		}
		if data[at] != '"' {
			head.addByte(data[at])
			at, budget = at+1, budget-1
			continue
		}
		content, length, cost := readString(data[at+1:], indexByte, budget)
		head.addString([]byte(content))
		if length < 0 {
			return joinEnds(head.closed(), data[len(data)-maxJSONBytes:])
		}
		at, budget = at+length+len(`""`), budget-cost-1
	}
	return append(head.text, data[at:]...)
}

// A jsonHead is the start of a JSON value, which can be closed at any time.
type jsonHead struct {
	text    []byte
	closers []byte // of the objects and lists that are open

	// The last place at which text could end, and what was open there.
	wholeLength  int
	wholeClosers []byte
}

func (h *jsonHead) addByte(c byte) {
	switch c {
	case '{':
		h.closers = append(h.closers, '}')
	case '[':
		h.closers = append(h.closers, ']')
	case '}', ']':
		h.closers = h.closers[:max(0, len(h.closers)-1)]
	case ',':
		h.markWhole()
	}
	h.text = append(h.text, c)
}

func (h *jsonHead) addString(content []byte) {
	isValue := bytes.HasSuffix(bytes.TrimSpace(h.text), []byte(":"))
	h.text = append(append(append(h.text, '"'), content...), '"')
	if isValue {
		h.markWhole()
	}
}

func (h *jsonHead) markWhole() {
	if len(h.closers) <= maxJSONDepth {
		h.wholeLength, h.wholeClosers = len(h.text), append(h.wholeClosers[:0], h.closers...)
	}
}

// closed returns the whole values of h, with all that is open closed. It is
// empty if there are none.
func (h *jsonHead) closed() []byte {
	text := h.text[:h.wholeLength]
	for _, closer := range slices.Backward(h.wholeClosers) {
		text = append(text, closer)
	}
	return text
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

// joinEnds adds to head the members of the outermost object that lie wholly
// within tail.
func joinEnds[T jsonText](head []byte, tail T) []byte {
	if tail[len(tail)-1] != '}' {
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
