package idempotency

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// Errors for arguments that cannot be sent. Their text never quotes a value.
var (
	// ErrNotObject means that the arguments are JSON, or claim to be, but are
	// not a valid JSON object.
	ErrNotObject = errors.New("arguments must be a JSON object")
	// ErrNotEncodable means that encoding/json refuses the Go value.
	ErrNotEncodable = errors.New("arguments cannot be encoded as JSON")
)

// Arguments is a snapshot of a call's arguments as a JSON object. It is
// immutable, so it is safe for concurrent use and every attempt sends the same
// bytes. The zero value is the empty object.
type Arguments struct {
	// object is valid JSON, from brace to brace. It is a pointer so that printing
	// an Arguments shows no payload.
	object *[]byte
}

// Freeze takes a snapshot of v, which may be nil, a map, a struct, a
// [json.RawMessage] or anything else that encodes as a JSON object. It never
// changes v, and it keeps numbers digit for digit.
func Freeze(v any) (Arguments, error) {
	text, err := encode(v)
	if err != nil {
		return Arguments{}, err
	}
	text = bytes.TrimSpace(text)
	if len(text) == 0 || string(text) == "null" {
		return Arguments{}, nil
	}
	if text[0] != '{' {
		return Arguments{}, fmt.Errorf("%w, not %s", ErrNotObject, jsonKind(text[0]))
	}
	return Arguments{&text}, nil
}

// Key returns the key that the arguments already hold under name, or "" if it
// is absent, null or empty. A key that is not a string is returned as its JSON.
func (a Arguments) Key(name string) string {
	_, raw := a.find(name)
	var key string
	if raw != nil && json.Unmarshal(raw, &key) != nil {
		return string(raw)
	}
	return key
}

// JSON returns the arguments as they are.
func (a Arguments) JSON() json.RawMessage {
	return slices.Concat([]byte("{"), a.members(), []byte("}"))
}

// WithKey returns the arguments with key under name, in place of any other
// value there.
func (a Arguments) WithKey(name, key string) json.RawMessage {
	if doc, old := a.find(name); old != nil {
		return replaceKey(doc, name, key)
	}
	quotedName, _ := json.Marshal(name) // a string always encodes
	quotedKey, _ := json.Marshal(key)
	members := a.members()
	var comma []byte
	if len(members) > 0 {
		comma = []byte(",")
	}
	return slices.Concat([]byte("{"), members, comma, quotedName, []byte(":"), quotedKey, []byte("}"))
}

// replaceKey writes doc as encoding/json writes a map, with key under name.
func replaceKey(doc *document, name, key string) []byte {
	quotedKey, _ := marshal(key) // a string always encodes
	var text bytes.Buffer
	text.Grow(len(doc.text) + len(quotedKey))
	separator := "{"
	doc.sortedMembers(0, func(m member) {
		text.WriteString(separator)
		separator = ","
		text.Write(appendQuoted(text.AvailableBuffer(), m.name))
		text.WriteString(":")
		if string(m.name) == name {
			text.Write(quotedKey)
		} else {
			_ = json.Compact(&text, doc.text[m.value:doc.valueEnd(m.value)]) // Freeze has validated it
		}
	})
	text.WriteString("}")
	return text.Bytes()
}

func (a Arguments) text() []byte {
	if a.object == nil {
		return []byte("{}")
	}
	return *a.object
}

// members returns the text between the braces.
func (a Arguments) members() []byte {
	text := a.text()
	return bytes.TrimSpace(text[1 : len(text)-1])
}

// find returns the value under name and the document that it is in, or a nil value.
func (a Arguments) find(name string) (doc *document, value []byte) {
	// A byte search shows that nearly every call has no such name, in any spelling.
	if !bytes.Contains(a.text(), []byte(name)) && !bytes.Contains(a.text(), []byte(`\u`)) {
		return nil, nil
	}
	doc = newDocument(a.text())
	return doc, doc.lookUp(name)
}

func encode(v any) ([]byte, error) {
	if raw, ok := v.(json.RawMessage); ok {
		if len(bytes.TrimSpace(raw)) > 0 && !json.Valid(raw) {
			return nil, fmt.Errorf("%w, and this is not valid JSON", ErrNotObject)
		}
		return bytes.Clone(raw), nil
	}
	text, err := marshal(v)
	if err == nil {
		return text, nil
	}
	// The encoder's own text can quote a value, so only types are named.
	culprit := reflect.TypeOf(v)
	if unsupported, ok := errors.AsType[*json.UnsupportedTypeError](err); ok {
		culprit = unsupported.Type
	} else if unsupported, ok := errors.AsType[*json.UnsupportedValueError](err); ok && unsupported.Value.IsValid() {
		culprit = unsupported.Value.Type()
	} else if failed, ok := errors.AsType[*json.MarshalerError](err); ok {
		culprit = failed.Type
	}
	return nil, fmt.Errorf("%w: they hold a bad value of type %v", ErrNotEncodable, culprit)
}

// marshal encodes as go-sdk does, leaving <, > and & alone.
func marshal(v any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

func jsonKind(first byte) string {
	switch first {
	case '[':
		return "an array"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	default:
		return "a number"
	}
}
