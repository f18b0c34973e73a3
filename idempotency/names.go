package idempotency

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	maxNameBytes = 512
	// hashLabel comes before the hash in a name that could not be stored as it was.
	hashLabel = " sha256:"
)

// BelongsTo reports whether the entry's key and job ID may go to the named
// server. An entry that names no server, or an empty name, matches any.
func (e Entry) BelongsTo(server string) bool {
	switch {
	case server == "":
		return true
	case e.Server != "":
		return e.Server == storable(server)
	default:
		// A store that does not keep the name still keeps its tag.
		return mayBeSame(serverTag(e), tagOf(storable(server)))
	}
}

// isStorable reports whether any database can hold name in a column of text.
func isStorable(name string) bool {
	return name != "" && len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.ContainsRune(name, 0)
}

// storable returns text that a server chose in a form that any database can
// hold. Two texts never share a form, so one that only looks hashed is hashed too.
func storable(text string) string {
	if text == "" || isStorable(text) && !strings.Contains(text, hashLabel) {
		return text
	}
	return fmt.Sprintf("%.32q%s%x", text, hashLabel, sha256.Sum256([]byte(text)))
}
