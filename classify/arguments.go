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

// showsArgument reports whether a code is one of the call's values in some spelling, a part of
// one, or made from one. A short value or a plain word is within many codes by chance.
func showsArgument(code string, echo wording.Echo) bool {
	const shortest = 4
	return echo != nil && slices.ContainsFunc(echo(), func(value string) bool {
		if len(code) >= shortest && strings.Contains(value, code) {
			return true
		}
		isTelling := len(value) >= shortest && (!isWord(value) || value != strings.ToLower(value))
		folded := fold(clip(value, 2*maxCodeBytes))
		return folded == fold(code) || isTelling && folded != "" && strings.Contains(fold(code), folded)
	})
}
