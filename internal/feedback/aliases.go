package feedback

import (
	"regexp"
	"slices"

	"github.com/mcpretry/mcpretry/internal/toolname"
)

// Aliases says which of a server's tools a model knows under a prefix. The zero value
// changes no name.
type Aliases struct {
	Prefix string
	Tools  []string
}

var (
	// mention matches a word, with the word "tool" if that comes before it. A path or a URL is
	// one word, so that no part of it is taken for a name.
	mention = regexp.MustCompile("(?i)(\\btool:? +\\\\?[\"'`]?)?([\\w/\\\\.?=&-]*\\w)")
	// compoundName matches a name such as read_file or getUser, which no sentence holds by chance.
	compoundName = regexp.MustCompile(`\w[_./-]\w|[a-z][A-Z]`)
)

// apply renames the tools that a server's text mentions.
func (a Aliases) apply(text string) string {
	if a.Prefix == "" {
		return text
	}
	// A model is shown only the start, and the rest could be very long.
	start := text[:min(len(text), 2*maxMessage)]
	return mention.ReplaceAllStringFunc(start, func(match string) string {
		parts := mention.FindStringSubmatch(match)
		lead, word := parts[1], parts[2]
		// A name such as "search" is also an ordinary word, or the name of an argument.
		namesTool := lead != "" || compoundName.MatchString(word)
		if namesTool && slices.Contains(a.Tools, word) {
			return lead + toolname.Join(a.Prefix, word)
		}
		return match
	}) + text[len(start):]
}
