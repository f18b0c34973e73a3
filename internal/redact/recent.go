package redact

import (
	"slices"
	"strings"
	"sync"
)

// maxRecent is enough for the tokens of the calls that are still open while newer ones replace them.
const maxRecent = 8

// Recent holds the latest credentials of a kind that is renewed. The zero value is ready for
// concurrent use.
type Recent struct {
	mu      sync.Mutex
	values  []string
	secrets Secrets // one for each value
}

// Add notes a header's value, less a scheme such as Bearer.
func (r *Recent) Add(value string) {
	value = value[strings.LastIndexByte(value, ' ')+1:]
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(value) >= minSecret && !slices.Contains(r.values, value) {
		kept := max(0, len(r.values)+1-maxRecent)
		r.values, r.secrets = append(r.values[kept:], value), slices.Concat(r.secrets[kept:], Of(value))
	}
}

// Secrets returns the credentials that have been added so far. R may be nil.
func (r *Recent) Secrets() Secrets {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.secrets
}

// Later returns secrets that are asked for whenever there is a text to hide them in.
func Later(current func() Secrets) Secrets {
	return Secrets{func(text string) (all []span, _ string) {
		for _, find := range current() {
			places, _ := find(text)
			all = append(all, places...)
		}
		return all, hidden
	}}
}
