package idempotency

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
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
//
// Its methods take the name of the argument that carries the key. For a key inside an object, as
// in {"request": {"idempotency_key": "…"}}, the name is a JSON Pointer (RFC 6901) of two or more
// steps: "/request/idempotency_key". Any other name is taken as it is, dots and slashes included.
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
	raw := a.valueAt(pathOf(name))
	var key string
	if raw != nil && json.Unmarshal(raw, &key) != nil {
		return string(raw)
	}
	return key
}

// JSON returns the arguments as they are.
func (a Arguments) JSON() json.RawMessage {
	return slices.Concat([]byte("{"), inside(a.text()), []byte("}"))
}

// WithKey returns the arguments with key under name, in place of any other value there. It adds
// an object on the way to the key that is absent or null. If any other value is in the way, the
// key has no place, and the arguments are returned without it; see [Arguments.HasPlaceFor].
func (a Arguments) WithKey(name, key string) json.RawMessage {
	if !a.HasPlaceFor(name) {
		return a.JSON()
	}
	quotedKey, _ := json.Marshal(key) // a string always encodes
	return withValue(a.text(), pathOf(name), quotedKey)
}

// WithoutKey returns the arguments with nothing under name. The objects on the way to it stay.
func (a Arguments) WithoutKey(name string) json.RawMessage {
	if a.valueAt(pathOf(name)) == nil {
		return a.JSON()
	}
	return withValue(a.text(), pathOf(name), nil)
}

// HasPlaceFor reports whether [Arguments.WithKey] can put a key under name. It cannot if the
// name leads through a value that is no object, and such a call is then a call without a key.
func (a Arguments) HasPlaceFor(name string) bool {
	path := pathOf(name)
	for steps := 1; steps < len(path); steps++ {
		if value := a.valueAt(path[:steps]); !isAbsent(value) && value.Kind() != '{' {
			return false
		}
	}
	return true
}

// valueAt returns the value that a path leads to, or nil.
func (a Arguments) valueAt(path []string) jsontext.Value {
	value := a.text()
	for _, name := range path {
		value = valueOf(value, name)
	}
	return value
}

func (a Arguments) text() []byte {
	if a.object == nil {
		return []byte("{}")
	}
	return *a.object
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
