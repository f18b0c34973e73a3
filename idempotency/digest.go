package idempotency

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// Digest identifies a call to tool with these arguments, whatever their order,
// spacing or spelling of numbers and strings. The argument called keyArgument, if
// there is one, is left out, and so is an object that is only there to hold it.
//
// Journals store digests, so the result for a given call never changes.
func (a Arguments) Digest(tool, keyArgument string) string {
	var omit []string
	if keyArgument != "" {
		omit = pathOf(keyArgument)
	}
	quotedTool, _ := marshal(tool) // a string always encodes
	sum := sha256.New()
	sum.Write(slices.Concat([]byte("["), quotedTool, []byte(",")))
	if err := writeCanonical(sum, a.text(), omit); err != nil {
		sum.Write([]byte("null")) // they are nested too deep to be sent, and have always had this digest
	}
	sum.Write([]byte("]"))
	return hex.EncodeToString(sum.Sum(nil))
}

// writeCanonical writes an object with no spaces, with its members in order of name, and with one
// spelling for each string and number. It writes nothing if it fails. The form is older than the
// use of jsontext, whose own canonical form would merge large integers.
//
// It first respells the text and notes which objects are out of order, and then writes the pieces
// in order. To sort each object in place would take quadratic time for deep nesting, and to decode
// the text would allocate up to a hundred times its size.
func writeCanonical(w hash.Hash, object []byte, omit []string) error {
	room := len(object) + len(object)/4 // numbers grow when they are respelled
	c := canonicalizer{in: newReader(object), text: make([]byte, 0, room)}
	if c.copyValue(omit); c.in.err != nil {
		return c.in.err
	}
	slices.SortFunc(c.unsorted, func(a, b unsortedObject) int { return cmp.Compare(a.start, b.start) })
	c.write(w, span{0, len(c.text)})
	return nil
}

type canonicalizer struct {
	in       *reader
	text     []byte   // respelled
	open     []member // a stack, with the members of each object that is being read
	unsorted []unsortedObject
}

// A member has its place in the respelled text, and its name decoded.
type member struct {
	span
	name    []byte
	omitted bool
}

// An unsortedObject is what stands between two braces, and the members to write in its place.
type unsortedObject struct {
	span
	members []span
}

// copyValue respells the next value. It reports whether that is null, or an object in which
// nothing is left.
func (c *canonicalizer) copyValue(omit []string) (isEmpty bool) {
	kind := c.in.PeekKind()
	switch kind {
	case '{':
		return c.copyObject(omit)
	case '[':
		c.copyBracket()
		for c.hasMore() {
			c.copyValue(nil)
		}
		c.copyBracket()
	case '"':
		c.text = appendString(c.text, c.in.value())
	case '0':
		c.text = appendNumber(c.text, c.in.value())
	default:
		c.text = append(c.text, c.in.value()...)
	}
	return kind == 'n'
}

func (c *canonicalizer) copyObject(omit []string) (isEmpty bool) {
	c.copyBracket()
	start, below := len(c.text), len(c.open)
	for c.hasMore() {
		m := c.copyMember(omit)
		if len(c.open) == cap(c.open) {
			c.open = slices.Grow(c.open, len(c.open)+8) // append's small steps would triple the garbage
		}
		c.open = append(c.open, m)
	}
	body, members := span{start, len(c.text)}, c.open[below:]
	c.open = c.open[:below]
	c.copyBracket()

	if isCanonical(members) {
		return len(members) == 0
	}
	sorted := canonicalOrder(members)
	c.unsorted = append(c.unsorted, unsortedObject{body, sorted})
	return len(sorted) == 0
}

func (c *canonicalizer) copyMember(omit []string) member {
	quoted, start := c.in.value(), len(c.text)
	c.text = append(appendString(c.text, quoted), ':')
	name, omitted := unquote(quoted), false
	if len(omit) > 0 && string(name) == omit[0] {
		isEmpty := c.copyValue(omit[1:])
		omitted = len(omit) == 1 || isEmpty
	} else {
		c.copyValue(nil)
	}
	return member{span{start, len(c.text)}, name, omitted}
}

func (c *canonicalizer) copyBracket() { c.text = append(c.text, c.in.bracket()) }

// hasMore reports whether the open object or array goes on, and writes any comma that is due.
func (c *canonicalizer) hasMore() bool {
	more := c.in.hasMore()
	if last := c.text[len(c.text)-1]; more && last != '{' && last != '[' {
		c.text = append(c.text, ',')
	}
	return more
}

// isCanonical reports whether members can stay as they stand.
func isCanonical(members []member) bool {
	for i, m := range members {
		if m.omitted || i > 0 && bytes.Compare(members[i-1].name, m.name) >= 0 {
			return false
		}
	}
	return true
}

// canonicalOrder returns the places of members in byte order of name. As in encoding/json, the
// last of those that share a name counts.
func canonicalOrder(members []member) []span {
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(bytes.Compare(a.name, b.name), cmp.Compare(b.start, a.start))
	})
	places := make([]span, 0, len(members))
	for _, m := range slices.CompactFunc(members, func(a, b member) bool { return bytes.Equal(a.name, b.name) }) {
		if !m.omitted {
			places = append(places, m.span)
		}
	}
	return places
}

// write writes a part of the respelled text, with the objects in it put in order.
func (c *canonicalizer) write(w hash.Hash, part span) {
	for {
		// An object's first member starts where its body does, and is not that object.
		i, _ := slices.BinarySearchFunc(c.unsorted, part.start+1, func(o unsortedObject, at int) int { return cmp.Compare(o.start, at) })
		if i == len(c.unsorted) || c.unsorted[i].start >= part.end {
			w.Write(c.text[part.start:part.end])
			return
		}
		object := c.unsorted[i]
		w.Write(c.text[part.start:object.start])
		for n, place := range object.members {
			if n > 0 {
				w.Write([]byte(","))
			}
			c.write(w, place)
		}
		part.start = object.end
	}
}

// appendString spells a string as encoding/json does when it leaves HTML alone.
func appendString(text, quoted []byte) []byte {
	if isPlain(quoted) {
		return append(text, quoted...)
	}
	// A string that has been read can be written.
	text, _ = jsontext.AppendFormat(text, quoted, jsontext.AllowInvalidUTF8(true), jsontext.EscapeForJS(true))
	return text
}

// appendNumber writes 10, 10.0 and 1e1 alike, as 1e1. It works on the digits, as
// a float64 would merge large integers that differ.
func appendNumber(text, number []byte) []byte {
	mantissa, exponent := number, int64(0)
	if e := bytes.IndexAny(number, "eE"); e >= 0 {
		var err error
		if exponent, err = strconv.ParseInt(string(number[e+1:]), 10, 32); err != nil {
			return append(text, number...)
		}
		mantissa = number[:e]
	}
	unsigned, negative := bytes.CutPrefix(mantissa, []byte("-"))
	whole, fraction, _ := bytes.Cut(unsigned, []byte("."))

	var room [32]byte // spares a number of ordinary length an allocation
	digits := append(append(room[:0], whole...), fraction...)
	digits = bytes.TrimLeft(digits, "0")
	significant := bytes.TrimRight(digits, "0")
	if len(significant) == 0 {
		return append(text, '0')
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))

	if negative {
		text = append(text, '-')
	}
	text = append(text, significant...)
	return strconv.AppendInt(append(text, 'e'), exponent, 10)
}
