// Package toolname names the tools of several servers in one list, as SERVER__TOOL.
//
// A name fits the rules of every large model API: at most 64 letters, digits, hyphens
// and underscores, of which the first is a letter. It does not depend on which servers
// are up or on what other tools they have, so it means the same in every session.
package toolname

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	separator = "__"
	maxName   = 64
	// maxPrefix leaves every tool room for a few words and a digest.
	maxPrefix = 40
)

var (
	unfitForTool = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
	// A prefix has no two underscores in a row and none at its end, so that the first
	// separator in a name is where the prefix stops.
	unfitForPrefix = regexp.MustCompile(`[^A-Za-z0-9-]+`)
	startsAsName   = regexp.MustCompile(`^[A-Za-z]`)
)

// Prefixes returns a prefix for each of the servers, whose names must differ. A name
// that is fit to be a prefix is its own.
func Prefixes(servers []string) []string {
	prefixes := make([]string, len(servers))
	claims := map[string]int{}
	for i, server := range servers {
		prefixes[i] = plainPrefix(server)
		claims[prefixes[i]]++
	}
	for i, server := range servers {
		// Of "my api" and "my_api", the one that needed no change keeps the prefix.
		yields := claims[prefixes[i]] > 1 && prefixes[i] != server
		if !yields && len(prefixes[i]) <= maxPrefix {
			continue
		}
		for seed := server; claims[prefixes[i]] > 0; seed += "+" {
			prefixes[i] = withDigest(plainPrefix(server), seed, maxPrefix)
		}
	}
	return prefixes
}

func plainPrefix(server string) string {
	prefix := strings.Trim(unfitForPrefix.ReplaceAllString(server, "_"), "_")
	if !startsAsName.MatchString(prefix) {
		return strings.TrimSuffix("mcp_"+prefix, "_")
	}
	return prefix
}

// Join returns the name of a server's tool. A tool whose own name must be changed or cut
// gains a digest of it, which keeps "a.b" apart from "a_b".
func Join(prefix, tool string) string {
	room := maxName - len(prefix) - len(separator)
	plain := unfitForTool.ReplaceAllString(tool, "_")
	if plain != tool || len(plain) > room {
		plain = withDigest(plain, tool, room)
	}
	return prefix + separator + plain
}

// Verbatim returns a name that leads to the tool as that of [Join] does, but that may not suit
// a model API.
func Verbatim(prefix, tool string) string { return prefix + separator + tool }

// Split returns the prefix of a name and what follows it. The rest is the tool's own name
// unless [Join] had to change that; see [Find].
func Split(name string) (prefix, rest string, ok bool) { return strings.Cut(name, separator) }

// Index maps each name that a server's tools have under a prefix to the tool that it stands for.
// If a server has named one tool just as Join renames another, the name is the first one's.
func Index(prefix string, tools []string) map[string]string {
	index := make(map[string]string, len(tools))
	for _, tool := range tools {
		name := Join(prefix, tool)
		if _, taken := index[name]; !taken || name == Verbatim(prefix, tool) {
			index[name] = tool
		}
	}
	return index
}

// Find returns the one of a server's tools that a name stands for. To find many, use [Index].
func Find(name string, tools []string) (tool string, ok bool) {
	prefix, rest, _ := Split(name)
	if slices.Contains(tools, rest) {
		return rest, true
	}
	tool, ok = Index(prefix, tools)[name]
	return tool, ok
}

var endsInDigest = regexp.MustCompile(`_[0-9a-f]{8}$`)

// MayBeChanged reports whether name could be that of a tool which [Join] has renamed.
// Any other name can be routed without a list of the server's tools.
func MayBeChanged(name string) bool { return endsInDigest.MatchString(name) }

func withDigest(plain, original string, limit int) string {
	sum := sha256.Sum256([]byte(original))
	digest := fmt.Sprintf("_%x", sum[:4])
	room := max(0, limit-len(digest))
	return strings.TrimRight(plain[:min(len(plain), room)], "_") + digest
}
