package classify

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// echoOf returns what recognises a call's arguments in the text of its failure.
func echoOf(arguments any) wording.Echo {
	if arguments == nil {
		return nil
	}
	return sync.OnceValue(func() []string { return argumentValues(arguments) })
}

// argumentValues returns the strings and numbers in a call's arguments, the
// least deeply nested first.
func argumentValues(arguments any) []string {
	var values []string
	queue := []any{arguments}
	for read := 0; read < min(len(queue), maxArguments); read++ {
		switch v := plain(queue[read]).(type) {
		case string, json.Number:
			values = append(values, strings.TrimSpace(clip(asText(v), maxMessageBytes)))
		case []any:
			queue = append(queue, firstItems(v)...)
		case map[string]any:
			if len(v) > maxObjectKeys {
				continue
			}
			// The order is fixed so that the limit always leaves out the same values.
			for _, key := range slices.Sorted(maps.Keys(v)) {
				queue = append(queue, v[key])
			}
		}
	}
	return values
}
