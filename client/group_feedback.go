package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/loopguard"
	"github.com/mcpretry/mcpretry/internal/toolname"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// CodeToolNotFound means that a tool's name leads to no server of a [Group].
const CodeToolNotFound = "tool_not_found"

var errNoSuchServer = errors.New("the name does not start with that of a server")

// noSuchTool answers a call that has no server to go to, as a server would.
func (g *Group) noSuchTool(ctx context.Context, name string) Outcome {
	g.refresh(ctx, slices.DeleteFunc(slices.Clone(g.members), func(m *member) bool { return m.known() != nil })...)
	if failure := g.interruption(ctx); failure != nil {
		return outcomeOf(failure)
	}
	outcome := outcomeOf(delivery.Stopped(CodeToolNotFound, errNoSuchServer))
	outcome.Class = classify.FixAndRetry

	if s := scopeOf(ctx); s.inRun() {
		digest := sha256.Sum256([]byte(name))
		call := loopguard.Call{Run: s.run, Digest: string(digest[:])}
		if g.guard.Blocks(call, defaultMaxRepeats, s.writes.Load()) {
			outcome = outcomeOf(delivery.Stopped(CodeRepeatedCall, errRepeatedCall))
		} else {
			g.guard.NoteFailure(call, CodeToolNotFound, s.writes.Load())
		}
	}
	outcome.details.nearest = g.nearestTools(name)
	return outcome
}

// nearestTools names the tools closest to name, in which a model has most often left out
// the prefix or got it wrong.
func (g *Group) nearestTools(name string) []string {
	wanted := strings.ToLower(untrusted.Clean(name, maxField))
	_, unprefixed, hasPrefix := toolname.Split(wanted)
	if !hasPrefix {
		unprefixed = wanted
	}
	distances := map[string]int{}
	for _, m := range g.members {
		for _, tool := range orEmpty(m.known()).names {
			listed := toolname.Join(m.prefix, tool)
			_, rest, _ := toolname.Split(strings.ToLower(listed))
			distances[listed] = min(levenshtein.ComputeDistance(wanted, strings.ToLower(listed)), levenshtein.ComputeDistance(unprefixed, rest))
		}
	}
	return nearestOf(distances)
}

// inModelsTerms makes a failure's feedback name tools as the group's list does.
func (m *member) inModelsTerms(o Outcome, c *Client, tool string) Outcome {
	if o.details == nil || o.Class == classify.Success {
		return o
	}
	renamed := *o.details
	renamed.nearest = nil
	for _, nearest := range o.details.nearest {
		renamed.nearest = append(renamed.nearest, toolname.Join(m.prefix, nearest))
	}
	renamed.aliases = aliases{prefix: m.prefix, tools: append(c.engine.tools.Names(), tool)}
	o.details = &renamed
	return o
}

// aliases says which of a server's tools a model knows under a prefix. The zero value
// changes no name.
type aliases struct {
	prefix string
	tools  []string
}

var (
	// mention matches a word, with the word "tool" if that comes before it. A path or a URL is
	// one word, so that no part of it is taken for a name.
	mention = regexp.MustCompile("(?i)(\\btool:? +\\\\?[\"'`]?)?([\\w/\\\\.?=&-]*\\w)")
	// compoundName matches a name such as read_file or getUser, which no sentence holds by chance.
	compoundName = regexp.MustCompile(`\w[_./-]\w|[a-z][A-Z]`)
)

// apply renames the tools that a server's text mentions.
func (a aliases) apply(text string) string {
	if a.prefix == "" {
		return text
	}
	// A model is shown only the start, and the rest could be very long.
	start := text[:min(len(text), 2*maxMessage)]
	return mention.ReplaceAllStringFunc(start, func(match string) string {
		parts := mention.FindStringSubmatch(match)
		lead, word := parts[1], parts[2]
		// A name such as "search" is also an ordinary word, or the name of an argument.
		namesTool := lead != "" || compoundName.MatchString(word)
		if namesTool && slices.Contains(a.tools, word) {
			return lead + toolname.Join(a.prefix, word)
		}
		return match
	}) + text[len(start):]
}
