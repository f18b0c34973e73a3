package classify

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// decode returns the one JSON value in data, or nil. It decodes a single
// level: objects and lists within the value stay raw until [plain] is asked for
// them, so a large payload beside an error costs little.
func decode(data []byte) any {
	data = bytes.TrimSpace(data)
	if len(data) > maxJSONBytes {
		data = abridgeBytes(data)
	}
	return decodeLevel(data)
}

func decodeLevel(data []byte) any {
	switch {
	case !isContainer(data):
		return decodeAll(data)
	case data[0] == '{':
		return decodeMembers(prune(data))
	}
	return decodeItems(prune(data))
}

// decodeObject returns the object that text consists of, or nil.
func decodeObject(text string) map[string]any {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") || !strings.HasSuffix(text, "}") {
		return nil
	}
	return asMap(decodeLevel(abridgeText(text)))
}

func isContainer(data []byte) bool {
	return bytes.HasPrefix(data, []byte("{")) || bytes.HasPrefix(data, []byte("["))
}

// decodeAll decodes every level of data.
func decodeAll(data []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var v any
	if decoder.Decode(&v) != nil || !atEnd(decoder) {
		return nil
	}
	return v
}

func atEnd(decoder *json.Decoder) bool {
	_, err := decoder.Token()
	return errors.Is(err, io.EOF)
}

// decodeMembers stops once there are too many members for an envelope.
func decodeMembers(data []byte) any {
	decoder := json.NewDecoder(bytes.NewReader(data))
	_, _ = decoder.Token() // the opening brace
	members := map[string]any{}
	for decoder.More() {
		if len(members) > maxObjectKeys {
			return members
		}
		token, err := decoder.Token()
		key, isKey := token.(string)
		var value json.RawMessage
		if err != nil || !isKey || decoder.Decode(&value) != nil {
			return nil
		}
		members[key] = member(value)
	}
	if _, err := decoder.Token(); err != nil || !atEnd(decoder) {
		return nil
	}
	return members
}

func decodeItems(data []byte) any {
	var raw [maxItems]json.RawMessage // an array drops the excess
	if json.Unmarshal(data, &raw) != nil {
		return nil
	}
	items := []any{}
	for _, item := range raw {
		if item != nil {
			items = append(items, member(item))
		}
	}
	return items
}

func member(raw json.RawMessage) any {
	if isContainer(raw) {
		return raw
	}
	return decodeAll(raw)
}

// prune replaces whatever is nested deeper than maxJSONDepth with null, so that
// a deep payload neither costs much nor hides the code beside it.
func prune(data []byte) []byte {
	var pruned []byte
	depth, copied, inString := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString:
			if c == '\\' {
				i++
			}
		case c == '{' || c == '[':
			if depth++; depth == maxJSONDepth+1 {
				pruned = append(append(pruned, data[copied:i]...), "null"...)
				copied = len(data)
			}
		case c == '}' || c == ']':
			if depth--; depth == maxJSONDepth {
				copied = i + 1
			}
		}
	}
	if pruned == nil {
		return data
	}
	return append(pruned, data[copied:]...)
}
