package redact

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// maxNames bounds the work for a member of a large object.
const maxNames = 40

// Names are what the neighbours of a value in decoded JSON call it, each as a text would put it
// before the value. A walk starts with none, and gathers them on its way down.
type Names []string

// OfMember adds the names of a member that is called only "value" or the like, as in
// {"name": "X-Api-Key", "value": "…"}. APIs keep the name under many keys, so any short
// string beside the member counts.
func (n Names) OfMember(object map[string]any, key string) Names {
	lower := strings.ToLower(key)
	holdsValue := strings.Contains(lower, "value") || slices.Contains([]string{"val", "v", "input"}, lower)
	if !holdsValue {
		return n
	}
	limit := len(n) + maxNames
	for _, other := range slices.Sorted(maps.Keys(object)) {
		sibling := object[other]
		if path, isList := sibling.([]any); isList && len(path) > 0 {
			// Validators give a field as a list of the names that lead to it.
			sibling = path[len(path)-1]
		}
		if other != key && len(n) < limit {
			n = n.with(sibling, ": ")
		}
	}
	return n
}

// OfItem adds the item before the one at i, which may be its name.
func (n Names) OfItem(list []any, i int) Names {
	if i == 0 {
		return n
	}
	// A name is no sentence.
	first, _ := list[0].(string)
	if isPair := len(list) == 2 && !strings.Contains(first, " "); isPair {
		return n.with(first, ": ")
	}
	// Any other list may alternate names and values, or hold only names. After a comma,
	// masking spares a value that is an ordinary word.
	return n.with(list[i-1], ", ")
}

func (n Names) with(value any, joiner string) Names {
	name, isString := value.(string)
	if !isString || len(name) > window {
		return n
	}
	// An invisible character must not disguise a name.
	name = strings.Join(strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) }), "")
	return append(slices.Clip(n), name+joiner)
}

// Mask replaces the whole of a value that any of the names shows to be a secret. It leaves
// the value's own shape to the function [Mask].
func (n Names) Mask(value string) string {
	if len(n) == 0 {
		return value
	}
	// Masking the value first leaves only what a name adds. Its start is enough to judge by.
	start := Mask(ahead(value, 0))
	if slices.ContainsFunc(n, func(name string) bool { return !strings.HasSuffix(Mask(name+start), start) }) {
		return mask
	}
	return value
}
