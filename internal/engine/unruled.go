package engine

import (
	"maps"
	"sync"

	"github.com/mcpretry/mcpretry/classify"
)

// maxUnruled bounds the codes that are counted, since a server can make up any number.
const maxUnruled = 256

// unruled counts the failures that no rule explained, by their codes.
type unruled struct {
	mu     sync.Mutex
	counts map[string]int
}

// lacksRule reports whether a verdict is that on a server's failure which no rule explains. The
// client's own verdicts, as on a lost connection, have no explanation at all.
func lacksRule(v classify.Verdict) bool {
	return v.Class != classify.Success && v.Rule() == "" && v.Explain() != ""
}

func (u *unruled) note(code string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.counts == nil {
		u.counts = map[string]int{}
	}
	if u.counts[code] > 0 || len(u.counts) < maxUnruled {
		u.counts[code]++
	}
}

// CodesWithoutRule returns how many calls have ended with each code that no rule explains.
func (e *Engine) CodesWithoutRule() map[string]int {
	e.unruled.mu.Lock()
	defer e.unruled.mu.Unlock()
	return maps.Clone(e.unruled.counts)
}
