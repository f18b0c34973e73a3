package classify

import (
	"strings"
	"sync"
)

// A family is an entry of codeFamilies, ready to match.
type family struct {
	entry
	stem string // folded, without the star
}

var families = sync.OnceValue(func() []family {
	var all []family
	for _, e := range entriesOf(codeFamilies) {
		e.family = true
		all = append(all, family{entry: e, stem: fold(e.name)})
	}
	return all
})

func findFamily(key string) (entry, bool) {
	for _, f := range families() {
		if f.covers(key) {
			return f.entry, true
		}
	}
	return entry{}, false
}

func (f family) covers(key string) bool {
	if strings.HasPrefix(f.name, "*") {
		return strings.HasSuffix(key, f.stem)
	}
	rest, ok := strings.CutPrefix(key, f.stem)
	if f.source == "HTTP" {
		return ok && len(rest) == 2 && strings.Trim(rest, "0123456789") == ""
	}
	return ok
}
