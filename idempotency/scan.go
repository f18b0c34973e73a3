package idempotency

import (
	"bytes"
	"cmp"
	"iter"
	"slices"
)

// A document is the text of a valid JSON object, read in place. Decoding it with
// encoding/json instead would allocate up to a hundred times its size.
type document struct {
	text []byte
	// nested has, in order, every object or array that is a member's value. It lets
	// a member be stepped over at once, or deep nesting would take quadratic time.
	nested []span
	// depth is the greatest number of brackets that are open at once.
	depth int
	// members is a stack, with the members of each object that is being read.
	members []member
}

// A span is the place of a value in a document's text.
type span struct{ start, end int }

// A member is a name in an object, decoded, and the place where its value starts.
type member struct {
	name  []byte
	value int
}

func newDocument(text []byte) *document {
	count := 0
	for _, isMemberValue := range brackets(text) {
		if isMemberValue {
			count++
		}
	}
	d := &document{text: text, nested: make([]span, 0, count)}

	const notNested = -1
	open := make([]int, 0, 16) // for each open bracket, its index in nested
	for at, isMemberValue := range brackets(text) {
		switch {
		case isMemberValue:
			open = append(open, len(d.nested))
			d.nested = append(d.nested, span{start: at})
		case text[at] == '{' || text[at] == '[':
			open = append(open, notNested)
		default:
			if index := open[len(open)-1]; index != notNested {
				d.nested[index].end = at + 1
			}
			open = open[:len(open)-1]
		}
		d.depth = max(d.depth, len(open))
	}
	return d
}

// brackets yields the place of each bracket outside a string, and whether it
// opens a member's value.
func brackets(text []byte) iter.Seq2[int, bool] {
	return func(yield func(int, bool) bool) {
		afterColon := false
		for at := 0; at < len(text); at++ {
			switch text[at] {
			case ' ', '\t', '\r', '\n':
				continue
			case '"':
				at = stringEnd(text, at) - 1
			case '{', '[', '}', ']':
				if !yield(at, afterColon) {
					return
				}
			}
			afterColon = text[at] == ':'
		}
	}
}

// eachMember calls visit with the undecoded name and the value's start for each
// member of the object at start. It returns the object's end.
func (d *document) eachMember(start int, visit func(name []byte, value int)) (end int) {
	at := d.nextToken(start + 1)
	for d.text[at] != '}' {
		nameEnd := stringEnd(d.text, at)
		value := d.nextToken(nameEnd)
		visit(d.text[at+1:nameEnd-1], value)
		at = d.nextToken(d.valueEnd(value))
	}
	return at + 1
}

// lookUp returns the text of the value that the outermost object has under name,
// or nil. As in encoding/json, the last of several counts.
func (d *document) lookUp(name string) (value []byte) {
	d.eachMember(0, func(candidate []byte, start int) {
		if string(unescape(candidate)) == name {
			value = d.text[start:d.valueEnd(start)]
		}
	})
	return value
}

// sortedMembers calls visit for the members of the object at start, in byte order
// of name, and with only the last of those that share a name. It returns the
// object's end. The visit may read other objects.
func (d *document) sortedMembers(start int, visit func(member)) (end int) {
	count := 0
	end = d.eachMember(start, func([]byte, int) { count++ })
	below := len(d.members)
	d.members = slices.Grow(d.members, count)
	d.eachMember(start, func(name []byte, value int) {
		d.members = append(d.members, member{unescape(name), value})
	})

	own := d.members[below:]
	slices.SortFunc(own, func(a, b member) int {
		return cmp.Or(bytes.Compare(a.name, b.name), cmp.Compare(a.value, b.value))
	})
	for i, m := range own {
		overridden := i+1 < len(own) && bytes.Equal(m.name, own[i+1].name)
		if !overridden {
			visit(m)
		}
	}
	d.members = d.members[:below]
	return end
}

// nextToken returns the place of the first name, value or bracket from at on.
func (d *document) nextToken(at int) int {
	for {
		switch d.text[at] {
		case ' ', '\t', '\r', '\n', ',', ':':
			at++
		default:
			return at
		}
	}
}

// valueEnd returns the end of a member's value, or of any scalar.
func (d *document) valueEnd(start int) int {
	switch d.text[start] {
	case '"':
		return stringEnd(d.text, start)
	case '{', '[':
		index, _ := slices.BinarySearchFunc(d.nested, start, func(s span, start int) int { return cmp.Compare(s.start, start) })
		return d.nested[index].end
	}
	for at := start; ; at++ {
		switch d.text[at] {
		case ' ', '\t', '\r', '\n', ',', '}', ']':
			return at
		}
	}
}

// stringEnd returns the place after the string that opens at start.
func stringEnd(text []byte, start int) int {
	at := start + 1
	for text[at] != '"' {
		if text[at] == '\\' {
			at++
		}
		at++
	}
	return at + 1
}
