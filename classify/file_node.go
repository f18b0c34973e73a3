package classify

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v4"

	"github.com/mcpretry/mcpretry/internal/wording"
)

// A parser reads the YAML nodes of one rule file. It works on nodes rather than structs so that
// every error has a line. It keeps the first error, after which all that it reads is empty.
// A nil node is a field that is absent.
type parser struct {
	name   string
	budget int                 // values left to read
	typed  map[position]string // values with their no-break spaces
	err    error
}

type position struct{ line, column int }

func (p *parser) noteTyped(n *yaml.Node) {
	p.typed[position{n.Line, n.Column}] = n.Value
	for _, child := range n.Content {
		p.noteTyped(child)
	}
}

func (p *parser) at(n *yaml.Node) string { return p.name + ":" + strconv.Itoa(n.Line) }

// check keeps err, if there is one, with the file and line of n.
func (p *parser) check(n *yaml.Node, err error) {
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("%s: %w", p.at(n), err)
	}
}

func (p *parser) failf(n *yaml.Node, format string, args ...any) {
	p.check(n, fmt.Errorf(format, args...))
}

func (p *parser) mismatch(n *yaml.Node, want string) {
	got := strconv.Quote(clip(n.Value, maxCodeBytes))
	if isNull(n) {
		got = "nothing"
	}
	containers := map[yaml.Kind]string{yaml.MappingNode: "a mapping", yaml.SequenceNode: "a list"}
	p.failf(n, "got %s; want %s", cmp.Or(containers[n.Kind], got), want)
}

// spend counts values against the limit, and reports whether reading may go on.
func (p *parser) spend(n *yaml.Node, values int) bool {
	if p.budget -= values; p.budget < 0 {
		p.failf(n, "a rule file may expand to at most %d values", maxRuleValues)
	}
	return p.err == nil
}

// unknownWord lists the choices, and points out one that word is a typo of.
func unknownWord(what, word string, choices ...string) error {
	word = clip(word, maxCodeBytes)
	var guess string
	for _, choice := range choices {
		typed, meant := fold(word), fold(choice)
		near := levenshtein.ComputeDistance(typed, meant) <= 2 || strings.HasPrefix(meant, typed)
		if guess == "" && len(typed) > 2 && near {
			guess = fmt.Sprintf(" (did you mean %q?)", choice)
		}
	}
	return fmt.Errorf("unknown %s %q%s; want one of: %s", what, word, guess, strings.Join(choices, ", "))
}

func isNull(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

func isScalar(n *yaml.Node) bool { return !isNull(n) && n.Kind == yaml.ScalarNode }

// children returns the nodes within a mapping or a list, with aliases resolved.
func (p *parser) children(n *yaml.Node, kind yaml.Kind, want string) (children []*yaml.Node) {
	switch {
	case isNull(n):
	case n.Kind != kind:
		p.mismatch(n, want)
	case kind == yaml.SequenceNode && len(n.Content) > maxRuleList:
		p.failf(n, "a list may have at most %d items", maxRuleList)
	case p.spend(n, len(n.Content)):
		for _, child := range n.Content {
			children = append(children, cmp.Or(child.Alias, child))
		}
	}
	return children
}

func (p *parser) items(n *yaml.Node) []*yaml.Node { return p.children(n, yaml.SequenceNode, "a list") }

// eachPair calls visit for each key and value of a mapping.
func (p *parser) eachPair(n *yaml.Node, want string, visit func(key, value *yaml.Node)) {
	lines := map[string]int{}
	for pair := range slices.Chunk(p.children(n, yaml.MappingNode, want), 2) {
		switch key := pair[0]; {
		case key.Kind != yaml.ScalarNode:
			p.mismatch(key, "a name")
		case lines[key.Value] != 0:
			p.failf(key, "%q is given twice (see line %d)", key.Value, lines[key.Value])
		case p.err == nil:
			lines[key.Value] = key.Line
			visit(key, pair[1])
		}
	}
}

// fields returns the values of a mapping under the names given, which a file
// may spell in any case and with any separators.
func (p *parser) fields(n *yaml.Node, names ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	p.eachPair(n, "a mapping with the fields "+strings.Join(names, ", "), func(key, value *yaml.Node) {
		switch i := slices.IndexFunc(names, func(name string) bool { return fold(name) == fold(key.Value) }); {
		case i < 0:
			p.check(key, unknownWord("field", key.Value, names...))
		case fields[names[i]] != nil:
			p.failf(key, "%q is given twice (see line %d)", key.Value, fields[names[i]].Line)
		default:
			fields[names[i]] = value
		}
	})
	return fields
}

func (p *parser) text(n *yaml.Node) string {
	if !isScalar(n) || n.Value == "" {
		p.mismatch(n, "a string")
	}
	return n.Value
}

// names reads a list of names, or one by itself.
func (p *parser) names(n *yaml.Node) (names []string) {
	if isScalar(n) {
		return []string{p.text(n)}
	}
	for _, item := range p.items(n) {
		names = append(names, p.text(item))
	}
	return names
}

func (p *parser) class(n *yaml.Node) Class {
	class, choices := classNamed(n.Value), classNames[RetrySameCall:]
	switch {
	case !isScalar(n):
		p.mismatch(n, "one of: "+strings.Join(choices, ", "))
	case class == Success:
		p.failf(n, "a rule cannot turn a failure into %q; want one of: %s", n.Value, strings.Join(choices, ", "))
	case class == 0:
		p.check(n, unknownWord("class", n.Value, choices...))
	}
	return class
}

// flag reads a boolean. One left blank is an error, since a guess at
// may_have_run could resend a paid call.
func (p *parser) flag(n *yaml.Node) bool {
	if n == nil {
		return false
	}
	word := strings.ToLower(strings.TrimSpace(n.Value))
	isTrue := slices.Contains([]string{"true", "yes", "on"}, word)
	if !isTrue && !slices.Contains([]string{"false", "no", "off"}, word) {
		p.mismatch(n, "true or false")
	}
	return isTrue
}

// duration reads a duration, or a number of seconds.
func (p *parser) duration(n *yaml.Node) time.Duration {
	if isNull(n) {
		return 0
	}
	if seconds, ok := asNumber(n.Value); ok && 0 <= seconds && seconds <= maxWait.Seconds() {
		return scaleWait(seconds, time.Second)
	}
	d, ok := wording.ParseDuration(strings.Join(strings.Fields(n.Value), ""))
	if !ok || d > maxWait {
		p.mismatch(n, "a number of seconds or a duration such as 500ms, 30s or 2m, from 0 to a year")
	}
	return d
}

func (p *parser) regexp(n *yaml.Node) *regexp.Regexp {
	// A compiled expression is far larger than its source.
	if n == nil || !p.spend(n, len(p.text(n))) {
		return nil
	}
	source := p.typed[position{n.Line, n.Column}]
	if strings.ReplaceAll(source, noBreakSpace, " ") != n.Value {
		source = n.Value
	}
	compiled, err := regexp.Compile(source)
	p.check(n, err)
	return compiled
}
