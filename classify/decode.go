package classify

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// A rawJSON is an object or a list that is decoded only when [plain] is asked
// for it, so that a large payload beside an error is merely skipped.
type rawJSON struct {
	text    string
	decoded any
}

// MarshalJSON returns the value as the server wrote it.
func (r *rawJSON) MarshalJSON() ([]byte, error) { return []byte(r.text), nil }

func (r *rawJSON) value() any {
	if r.decoded == nil {
		r.decoded = decodeLevel(gjson.Parse(r.text))
	}
	return r.decoded
}

// decode returns the outermost level of the one JSON value in text, or nil.
func decode(text string) any {
	// Validation recurses, so it is kept from a text long enough to exhaust the
	// stack. Decoding does not, and makes what it can of a text that is not JSON.
	if len(text) <= maxJSONBytes && !gjson.Valid(text) {
		return nil
	}
	return plain(member(gjson.Parse(text)))
}

// decodeContainer returns the object or list that text consists of, or nil.
func decodeContainer(text string) any {
	text = strings.TrimSpace(text)
	isObject := strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}")
	isList := strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]")
	if !isObject && !isList {
		return nil
	}
	return decode(text)
}

// decodeObject returns the object that text consists of, or nil.
func decodeObject(text string) map[string]any { return asMap(decodeContainer(text)) }

// decodeLevel decodes as much of an object or a list as the readers can use.
func decodeLevel(container gjson.Result) any {
	if container.IsArray() {
		items := []any{}
		container.ForEach(func(_, item gjson.Result) bool {
			items = append(items, member(item))
			return len(items) < maxItems
		})
		return items
	}
	members := map[string]any{}
	container.ForEach(func(key, value gjson.Result) bool {
		members[key.Str] = member(value)
		return len(members) <= maxObjectKeys
	})
	return members
}

func member(value gjson.Result) any {
	switch value.Type {
	case gjson.JSON:
		return &rawJSON{text: value.Raw}
	case gjson.Number:
		return json.Number(value.Raw)
	default:
		return value.Value()
	}
}

// asRaw returns a decoded value as JSON again, or nil for null.
func asRaw(v any) json.RawMessage {
	switch v := v.(type) {
	case nil:
		return nil
	case *rawJSON:
		return json.RawMessage(v.text)
	}
	return encode(v)
}
