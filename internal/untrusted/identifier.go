package untrusted

import (
	"regexp"
	"strings"

	"github.com/mcpretry/mcpretry/internal/redact"
)

var identifier = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:/-]{0,127}$`)

// IsIdentifier reports whether text, such as a tool's name or a job's ID, is safe
// to show as it is: one short word that is no URL and no vendor's key.
func IsIdentifier(text string) bool {
	return identifier.MatchString(text) && !strings.Contains(text, "//") && !redact.HasKeyShape(text)
}
