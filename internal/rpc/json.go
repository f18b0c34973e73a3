// Package rpc is the one reader and writer of MCP's wire formats: JSON-RPC messages, the lines
// of stdio, server-sent events, and the headers that repeat a message.
//
// It splits and joins JSON without decoding it, so that what this module does not know passes
// through unharmed, and a large result costs little.
package rpc

import (
	"encoding/json"
	"iter"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// JSON is a valid JSON value as its sender wrote it. The zero value stands for an absent one.
// No method fails: a value of the wrong type has no members, elements or text.
type JSON string

// Encode returns the JSON of a value, or the zero JSON if it has none.
func Encode(value any) JSON {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it writes nothing if it fails
	return JSON(strings.TrimSpace(text.String()))
}

// MarshalJSON lets a value stand within another that is encoded.
func (j JSON) MarshalJSON() ([]byte, error) {
	if j == "" {
		return []byte("null"), nil
	}
	return []byte(j), nil
}

// Decode stores the value in target. Numbers keep their digits.
func (j JSON) Decode(target any) error {
	decoder := json.NewDecoder(strings.NewReader(string(j)))
	decoder.UseNumber()
	return decoder.Decode(target)
}

// IsNull reports whether the value is absent or null.
func (j JSON) IsNull() bool { return j == "" || j == "null" }

// IsTrue reports whether the value is true.
func (j JSON) IsTrue() bool { return j == "true" }

// IsObject reports whether the value is an object.
func (j JSON) IsObject() bool { return strings.HasPrefix(string(j), "{") }

// IsArray reports whether the value is an array.
func (j JSON) IsArray() bool { return strings.HasPrefix(string(j), "[") }

// IsString reports whether the value is a string.
func (j JSON) IsString() bool { return strings.HasPrefix(string(j), `"`) }

// HasMembers reports whether the value is an object that is not empty.
func (j JSON) HasMembers() bool { return j.IsObject() && strings.Contains(string(j), `"`) }

// Text returns the string that the value is, or else "".
func (j JSON) Text() string { return gjson.Parse(string(j)).Str }

// Key returns a form of an ID or a progress token that is equal for equal values, however they
// were written.
func (j JSON) Key() string {
	if j.IsString() {
		return strconv.Quote(j.Text())
	}
	return string(j)
}

// Members yields an object's names and values, in their order.
func (j JSON) Members() iter.Seq2[string, JSON] {
	return func(yield func(string, JSON) bool) {
		if j.IsObject() {
			gjson.Parse(string(j)).ForEach(func(name, value gjson.Result) bool { return yield(name.Str, JSON(value.Raw)) })
		}
	}
}

// Get returns the value at a path of names. Of two members with one name the last counts, as in
// most parsers.
func (j JSON) Get(path ...string) JSON {
	for _, wanted := range path {
		var found JSON
		for name, value := range j.Members() {
			if name == wanted {
				found = value
			}
		}
		j = found
	}
	return j
}

// With returns an object whose member of that name is value, or that has none if value is
// absent. It changes every member of the name, since parsers differ on which one counts.
func (j JSON) With(name string, value JSON) JSON {
	var members []string
	found := false
	if j.IsObject() {
		for key, old := range gjson.Parse(string(j)).ForEach {
			switch {
			case key.Str != name:
				members = append(members, key.Raw+":"+old.Raw)
			case value != "":
				members, found = append(members, key.Raw+":"+string(value)), true
			}
		}
	}
	if !found && value != "" {
		members = append(members, string(Encode(name)+":"+value))
	}
	return JSON("{" + strings.Join(members, ",") + "}")
}

// WithMeta returns an object with an entry of its _meta set to value.
func (j JSON) WithMeta(name string, value JSON) JSON {
	return j.With("_meta", j.Get("_meta").With(name, value))
}

// Elements returns an array's values.
func (j JSON) Elements() (elements []JSON) {
	if j.IsArray() {
		for element := range gjson.Parse(string(j)).Values() {
			elements = append(elements, JSON(element.Raw))
		}
	}
	return elements
}

// Array joins elements.
func Array(elements ...JSON) JSON {
	texts := make([]string, len(elements))
	for i, element := range elements {
		texts[i] = string(element)
	}
	return JSON("[" + strings.Join(texts, ",") + "]")
}
