package untrusted

import (
	"cmp"
	"slices"
	"strings"
)

const mask = "[redacted]"

// A span is the place of a secret in a text.
type span struct {
	start, end int
}

// maskSecrets masks what any of five finders takes for a secret. Each reads the
// original text, so their order does not matter.
func maskSecrets(text string) string {
	secrets := slices.Concat(findVendorKeys(text), findInForms(text), findNamed(text), findNamedLater(text), findUnnamed(text))
	slices.SortFunc(secrets, func(a, b span) int { return cmp.Compare(a.start, b.start) })

	var masked strings.Builder
	done := 0
	for _, secret := range secrets {
		if secret.start >= done {
			masked.WriteString(text[done:secret.start])
			masked.WriteString(mask)
		}
		done = max(done, secret.end)
	}
	masked.WriteString(text[done:])
	return masked.String()
}
