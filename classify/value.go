package classify

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
)

// plain returns v as one of the types that decoding JSON gives, whatever Go
// value it is. Members of a map or slice are left until they are needed, so a
// large result costs only what is read of it. What cannot be read is nil.
func plain(v any) any {
	switch v := v.(type) {
	case nil, bool, string, json.Number, map[string]any, []any:
		return v
	case *rawJSON:
		return v.value()
	case json.RawMessage:
		return decode(string(v))
	}
	return decode(string(encode(v)))
}

// encode returns v as compact JSON, or nil if it has no such form.
func encode(v any) []byte {
	// A value's own MarshalJSON may panic; that value is merely unreadable.
	defer func() { _ = recover() }()
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(v) != nil {
		return nil
	}
	return bytes.TrimSpace(b.Bytes())
}

func asMap(v any) map[string]any {
	m, _ := plain(v).(map[string]any)
	return m
}

// scalar is like [plain] for a caller that has no use for an object or a list.
func scalar(v any) any {
	if _, isContainer := v.(*rawJSON); isContainer {
		return nil
	}
	return plain(v)
}

func asString(v any) string {
	s, _ := scalar(v).(string)
	return s
}

// asText returns a string, or the digits of a number.
func asText(v any) string {
	if number, ok := scalar(v).(json.Number); ok {
		return number.String()
	}
	return asString(v)
}

// asList returns the first items of a list. Any other value is a list of one.
func asList(v any) []any {
	switch v := plain(v).(type) {
	case nil:
		return nil
	case []any:
		return firstItems(v)
	default:
		return []any{v}
	}
}

// asNumber also accepts a number in a string, as servers often pass a header on.
func asNumber(v any) (float64, bool) {
	text := strings.TrimSpace(asText(v))
	if text == "" || len(text) > maxCodeBytes || strings.Trim(text, "0123456789+-.eE") != "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || math.IsInf(n, 0)
}

// asInteger accepts only numbers short enough to be a code rather than an id.
func asInteger(v any) (int64, bool) {
	n, ok := asNumber(v)
	if !ok || n != math.Trunc(n) || math.Abs(n) >= 1e6 {
		return 0, false
	}
	return int64(n), true
}

// An object is a JSON object under folded keys without their namespace, so
// that "retry_after", "retryAfter" and "com.example/Retry-After" are one key.
type object map[string]any

func asObject(v any) object {
	members := asMap(v)
	if len(members) == 0 || len(members) > maxObjectKeys {
		return nil
	}
	o := make(object, len(members))
	spelling := make(map[string]string, len(members))
	for name, value := range members {
		local := name[strings.LastIndexByte(name, '/')+1:]
		if value == nil || len(local) > maxCodeBytes {
			continue
		}
		// Of two spellings the same one must always win, whatever the map's order.
		key := fold(local)
		if rival, taken := spelling[key]; !taken || name > rival {
			o[key], spelling[key] = value, name
		}
	}
	return o
}

// has reports whether any of keys holds something other than null.
func (o object) has(keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return o[key] != nil })
}

// first returns the first value that is not blank under any of keys.
func (o object) first(keys ...string) any {
	for _, key := range keys {
		if !isBlank(plain(o[key])) {
			return o[key]
		}
	}
	return nil
}

// word returns the first text under any of keys, folded for comparing.
func (o object) word(keys ...string) string { return fold(clip(o.text(keys...), maxCodeBytes)) }

// text returns the first string that is not empty under any of keys.
func (o object) text(keys ...string) string {
	for _, key := range keys {
		if s := asString(o[key]); s != "" {
			return s
		}
	}
	return ""
}

// when returns text if the condition holds, and otherwise nothing.
func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
