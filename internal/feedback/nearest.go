package feedback

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const maxNearest = 3

// Distance returns how far a tool's name is from the one that a model has asked for.
func Distance(wanted, listed string) int {
	return levenshtein.ComputeDistance(strings.ToLower(untrusted.Clean(wanted, maxField)), strings.ToLower(untrusted.Clean(listed, maxField)))
}

// Nearest returns the names with the least distances, of those that are fit to show a model.
func Nearest(distances map[string]int) []string {
	names := slices.SortedFunc(maps.Keys(distances), func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	var nearest []string
	for _, name := range names {
		if len(nearest) < maxNearest && untrusted.IsIdentifier(name) {
			nearest = append(nearest, name)
		}
	}
	return nearest
}
