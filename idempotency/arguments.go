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
	// members is the text between the braces. It is a pointer so that printing
	// an Arguments shows no payload.
	members *[]byte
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
	members := bytes.TrimSpace(text[1 : len(text)-1])
	return Arguments{&members}, nil
}

// Key returns the key that the arguments already hold under name, or "" if it
// is absent, null or empty. A key that is not a string is returned as its JSON.
func (a Arguments) Key(name string) string {
	raw := a.fieldsIfAny(name)[name]
	var key string
	if raw != nil && json.Unmarshal(raw, &key) != nil {
		return string(raw)
	}
	return key
}

// JSON returns the arguments as they are.
func (a Arguments) JSON() json.RawMessage {
	return slices.Concat([]byte("{"), a.text(), []byte("}"))
}

// WithKey returns the arguments with key under name, in place of any other
// value there.
func (a Arguments) WithKey(name, key string) json.RawMessage {
	// Strings, and JSON that Freeze has accepted, always encode.
	if fields := a.fieldsIfAny(name); fields[name] != nil {
		fields[name], _ = marshal(key)
		text, _ := marshal(fields)
		return text
	}
	quotedName, _ := json.Marshal(name)
	quotedKey, _ := json.Marshal(key)
	comma := []byte(",")[:min(1, len(a.text()))]
	return slices.Concat([]byte("{"), a.text(), comma, quotedName, []byte(":"), quotedKey, []byte("}"))
}

func (a Arguments) text() []byte {
	if a.members == nil {
		return nil
	}
	return *a.members
}

// fieldsIfAny decodes the top level, unless a byte search shows that name
// cannot be there, which spares nearly every call a parse.
func (a Arguments) fieldsIfAny(name string) map[string]json.RawMessage {
	if !bytes.Contains(a.text(), []byte(name)) && !bytes.Contains(a.text(), []byte(`\u`)) {
		return nil
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(a.JSON(), &fields) // Freeze has validated it
	return fields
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
