package wire

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// An Object is a JSON object whose members keep their order and their bytes. Its methods
// never change it. Of two members with one name the last counts, as in most parsers.
type Object []Member

// A Member is a name and its value.
type Member struct {
	Name   string
	Value  json.RawMessage
	quoted json.RawMessage // the name as it was written
}

// ParseObject splits valid JSON, with which the result shares memory. It returns nil for
// anything but an object.
func ParseObject(text json.RawMessage) Object {
	parsed := gjson.ParseBytes(text)
	if !parsed.IsObject() {
		return nil
	}
	object := make(Object, 0, 4)
	for name, value := range parsed.ForEach {
		object = append(object, Member{Name: name.Str, Value: within(text, value), quoted: within(text, name)})
	}
	return object
}

// Elements splits valid JSON, with which the result shares memory. It returns nil for
// anything but an array.
func Elements(text json.RawMessage) []json.RawMessage {
	parsed := gjson.ParseBytes(text)
	if !parsed.IsArray() {
		return nil
	}
	var elements []json.RawMessage
	for _, value := range parsed.ForEach {
		elements = append(elements, within(text, value))
	}
	return elements
}

func within(text json.RawMessage, part gjson.Result) json.RawMessage {
	return slices.Clip(text[part.Index : part.Index+len(part.Raw)])
}

// Array joins elements.
func Array(elements []json.RawMessage) json.RawMessage {
	text := []byte{'['}
	for i, element := range elements {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(text, element...)
	}
	return append(text, ']')
}

// IsNull reports whether a value is absent or null.
func IsNull(value json.RawMessage) bool { return value == nil || string(value) == "null" }

// String returns the string that value is, or else "".
func String(value json.RawMessage) string { return gjson.ParseBytes(value).Str }

// Get returns a member's value, or nil.
func (o Object) Get(name string) json.RawMessage {
	for _, member := range slices.Backward(o) {
		if member.Name == name {
			return member.Value
		}
	}
	return nil
}

// String returns a member that is a string, or else "".
func (o Object) String(name string) string { return String(o.Get(name)) }

// IsTrue reports whether a member is true.
func (o Object) IsTrue(name string) bool { return string(o.Get(name)) == "true" }

// Object returns a member that is an object, or else nil.
func (o Object) Object(name string) Object { return ParseObject(o.Get(name)) }

// With returns the object with name set to value.
func (o Object) With(name string, value json.RawMessage) Object {
	changed, found := slices.Clone(o), false
	for i := range changed {
		if changed[i].Name == name {
			changed[i].Value, found = value, true
		}
	}
	if found {
		return changed
	}
	return append(changed, Member{Name: name, Value: value, quoted: JSON(name)})
}

// WithMeta returns the object with an entry of its _meta set to value.
func (o Object) WithMeta(name string, value json.RawMessage) Object {
	return o.With("_meta", o.Object("_meta").With(name, value).JSON())
}

// JSON joins the members.
func (o Object) JSON() json.RawMessage {
	text := []byte{'{'}
	for i, member := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, member.quoted...), ':'), member.Value...)
	}
	return append(text, '}')
}
