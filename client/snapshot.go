package client

import "encoding/json"

// maxCopyDepth ends the copy of a map that holds itself.
const maxCopyDepth = 32

// copyFields returns a deep copy of fields, with room for a key. It gives up on
// any value that might encode differently the next time, or be changed meanwhile.
func copyFields(fields map[string]any, depth int) (map[string]any, bool) {
	copied := make(map[string]any, len(fields)+1)
	for name, value := range fields {
		value, ok := copyValue(value, depth)
		if !ok {
			return nil, false
		}
		copied[name] = value
	}
	return copied, true
}

func copyValue(value any, depth int) (any, bool) {
	switch typed := value.(type) {
	case nil, string, bool, int, int64, uint64, float64, json.Number:
		return value, true
	case map[string]any:
		if typed != nil && depth > 0 {
			return copyFields(typed, depth-1)
		}
	case []any:
		ok := typed != nil && depth > 0
		copied := make([]any, len(typed))
		for i := 0; ok && i < len(typed); i++ {
			copied[i], ok = copyValue(typed[i], depth-1)
		}
		return copied, ok
	}
	return nil, false
}
