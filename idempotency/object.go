package idempotency

import (
	"bytes"
	"cmp"
	"encoding/json"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// These functions read and edit the text of a valid JSON object, and leave the bytes of every
// other member as they are.

// pathOf returns the names that lead to the argument called name.
func pathOf(name string) []string {
	if strings.HasPrefix(name, "/") && strings.Count(name, "/") > 1 {
		return slices.Collect(jsontext.Pointer(name).Tokens())
	}
	return []string{name}
}

// valueOf returns the value that an object has under name, or nil. As in encoding/json, the last
// of several counts.
func valueOf(object jsontext.Value, name string) (value jsontext.Value) {
	if object.Kind() != '{' || !mayHold(object, name) {
		return nil
	}
	for _, each := range membersNamed(object, name) {
		value = each
	}
	return value
}

// mayHold is a byte search, which shows that nearly every call has no such name in any spelling.
func mayHold(object []byte, name string) bool {
	// Any other character can be spelled otherwise only with \u.
	hasOddSpelling := strings.ContainsAny(name, "\"\\/\b\f\n\r\t\ufffd")
	return hasOddSpelling || bytes.Contains(object, []byte(name)) || bytes.Contains(object, []byte(`\u`))
}

// withValue returns an object with value at the end of path, or with nothing there if value is nil.
func withValue(object jsontext.Value, path []string, value []byte) []byte {
	if isAbsent(object) {
		object = jsontext.Value("{}")
	}
	others, old := inside(object), valueOf(object, path[0])
	if old != nil {
		others = membersExcept(object, path[0])
	}
	if len(path) > 1 {
		value = withValue(old, path[1:], value)
	}
	if value == nil {
		return slices.Concat([]byte("{"), others, []byte("}"))
	}
	var comma []byte
	if len(others) > 0 {
		comma = []byte(",")
	}
	quotedName, _ := json.Marshal(path[0]) // a string always encodes
	return slices.Concat([]byte("{"), others, comma, quotedName, []byte(":"), value, []byte("}"))
}

// membersExcept returns the text between an object's braces, without the members called name.
func membersExcept(object []byte, name string) []byte {
	kept, from := make([]byte, 0, len(object)), len("{")
	for place := range membersNamed(object, name) {
		kept, from = append(kept, object[from:place.start]...), place.end
	}
	kept = append(kept, object[from:len(object)-len("}")]...)
	// If the first member has gone, the next one's comma is left.
	return bytes.TrimPrefix(bytes.TrimSpace(kept), []byte(","))
}

// membersNamed yields the place and the value of each member of an object that is called name.
// The place includes any comma before the member.
func membersNamed(object []byte, name string) iter.Seq2[span, jsontext.Value] {
	return func(yield func(span, jsontext.Value) bool) {
		in := newReader(object)
		for in.bracket(); in.hasMore(); {
			start := int(in.InputOffset())
			quoted, value := in.value(), in.value()
			isNamed := in.err == nil && string(unquote(quoted)) == name
			if isNamed && !yield(span{start, int(in.InputOffset())}, value) {
				return
			}
		}
	}
}

// inside returns the text between an object's braces.
func inside(object []byte) []byte { return bytes.TrimSpace(object[1 : len(object)-1]) }

func isAbsent(value jsontext.Value) bool { return value == nil || value.Kind() == 'n' }

// isPlain reports whether a JSON string is ASCII with no escape, as most are.
func isPlain(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b == '\\' || b >= utf8.RuneSelf })
}

// unquote returns the text of a JSON string, which may be a part of quoted.
func unquote(quoted []byte) []byte {
	if isPlain(quoted) {
		return bytes.Trim(quoted, `"`)
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // what is not Unicode becomes U+FFFD, as in encoding/json
	return text
}

// A span is a place in a text.
type span struct{ start, end int }

// A reader is a decoder that keeps its first error. Valid JSON fails only if it is nested too deep.
type reader struct {
	*jsontext.Decoder
	source []byte
	err    error
}

// newReader accepts all that encoding/json does. Given a [bytes.Buffer], jsontext reads in place.
func newReader(source []byte) *reader {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(source), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	return &reader{Decoder: decoder, source: source}
}

// value reads a name or a whole value, and returns it as a part of the source.
func (r *reader) value() []byte {
	value, err := r.ReadValue()
	r.err = cmp.Or(r.err, err)
	end := int(r.InputOffset())
	return r.source[end-len(value) : end]
}

// bracket reads the start or the end of an object or array.
func (r *reader) bracket() byte {
	token, err := r.ReadToken()
	r.err = cmp.Or(r.err, err)
	return byte(token.Kind())
}

// hasMore reports whether the open object or array goes on.
func (r *reader) hasMore() bool {
	kind := r.PeekKind()
	return r.err == nil && kind != '}' && kind != ']'
}
