package classify

import (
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

// A parser reads the YAML nodes of one rule file. It works on nodes rather
// than structs so that every error has a line.
type parser struct {
	name   string
	budget int // values left to read
	typed  typedValues
}

func (p *parser) at(n *yaml.Node) string { return p.name + ":" + strconv.Itoa(n.Line) }

func (p *parser) errorf(n *yaml.Node, format string, args ...any) error {
	return p.locate(n, fmt.Errorf(format, args...))
}

// locate puts the file and line of n before err, if there is one.
func (p *parser) locate(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", p.at(n), err)
}

func (p *parser) mismatch(n *yaml.Node, want string) error {
	switch {
	case n.Kind == yaml.MappingNode:
		return p.errorf(n, "got a mapping; want %s", want)
	case n.Kind == yaml.SequenceNode:
		return p.errorf(n, "got a list; want %s", want)
	case isNull(n):
		return p.errorf(n, "got nothing; want %s", want)
	}
	return p.errorf(n, "got %q; want %s", clip(n.Value, maxCodeBytes), want)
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

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode && n.Alias != nil {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool {
	if n == nil {
		return true
	}
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// children returns the nodes within a mapping or a list. An absent one is empty.
func (p *parser) children(n *yaml.Node, kind yaml.Kind, want string) ([]*yaml.Node, error) {
	if isNull(n) {
		return nil, nil
	}
	if n.Kind != kind {
		return nil, p.mismatch(n, want)
	}
	if p.budget -= len(n.Content); p.budget < 0 {
		return nil, p.errorf(n, "a rule file may expand to at most %d values", maxRuleValues)
	}
	children := make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		children[i] = resolve(child)
	}
	return children, nil
}

// eachPair calls visit for each key and value of a mapping, until one fails.
func (p *parser) eachPair(n *yaml.Node, want string, visit func(key, value *yaml.Node) error) error {
	children, err := p.children(n, yaml.MappingNode, want)
	if err != nil {
		return err
	}
	for pair := range slices.Chunk(children, 2) {
		if pair[0].Kind != yaml.ScalarNode {
			return p.mismatch(pair[0], "a name")
		}
		if err := visit(pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}

// fields returns the values of a mapping under the names given, which a file
// may spell in any case and with any separators.
func (p *parser) fields(n *yaml.Node, names ...string) (map[string]*yaml.Node, error) {
	fields := map[string]*yaml.Node{}
	err := p.eachPair(n, "a mapping with the fields "+strings.Join(names, ", "), func(key, value *yaml.Node) error {
		i := slices.IndexFunc(names, func(name string) bool { return fold(name) == fold(key.Value) })
		if i < 0 {
			return p.locate(key, unknownWord("field", key.Value, names...))
		}
		if first, taken := fields[names[i]]; taken {
			return p.errorf(key, "the field %q is given twice (see line %d)", key.Value, first.Line)
		}
		fields[names[i]] = value
		return nil
	})
	return fields, err
}

// parseList parses each item of a list.
func parseList[T any](p *parser, n *yaml.Node, parse func(*yaml.Node) (T, error)) ([]T, error) {
	children, err := p.children(n, yaml.SequenceNode, "a list")
	if err != nil {
		return nil, err
	}
	if len(children) > maxRuleList {
		return nil, p.errorf(n, "a list may have at most %d items", maxRuleList)
	}
	var items []T
	for _, child := range children {
		item, err := parse(child)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (p *parser) text(n *yaml.Node) (string, error) {
	if isNull(n) || n.Kind != yaml.ScalarNode || n.Value == "" {
		return "", p.mismatch(n, "a string")
	}
	return n.Value, nil
}

func (p *parser) class(n *yaml.Node) (Class, error) {
	choices := []string{RetrySameCall.String(), FixAndRetry.String(), Stop.String()}
	if isNull(n) || n.Kind != yaml.ScalarNode {
		return 0, p.mismatch(n, "one of: "+strings.Join(choices, ", "))
	}
	switch class := classNamed(n.Value); {
	case class == Success:
		return 0, p.errorf(n, "a rule cannot turn a failure into %q; want one of: %s", n.Value, strings.Join(choices, ", "))
	case class.isFailure():
		return class, nil
	}
	return 0, p.locate(n, unknownWord("class", n.Value, choices...))
}

// flag reads an optional boolean. One left blank is an error, since a guess at
// may_have_run could resend a paid call.
func (p *parser) flag(n *yaml.Node) (bool, error) {
	if n == nil {
		return false, nil
	}
	switch strings.ToLower(strings.TrimSpace(n.Value)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	}
	return false, p.mismatch(n, "true or false")
}

// duration reads an optional duration, or a number of seconds.
func (p *parser) duration(n *yaml.Node) (time.Duration, error) {
	if isNull(n) {
		return 0, nil
	}
	if seconds, ok := asNumber(n.Value); ok && 0 <= seconds && seconds <= maxWait.Seconds() {
		return scaleWait(seconds, time.Second), nil
	}
	d, ok := wording.ParseDuration(strings.Join(strings.Fields(n.Value), ""))
	if !ok || d != clampWait(d) {
		return 0, p.mismatch(n, "a number of seconds or a duration such as 500ms, 30s or 2m, from 0 to a year")
	}
	return d, nil
}

func (p *parser) regexp(n *yaml.Node) (*regexp.Regexp, error) {
	source, err := p.text(n)
	if err != nil {
		return nil, err
	}
	// A compiled expression is far larger than its source.
	if p.budget -= len(source); p.budget < 0 {
		return nil, p.errorf(n, "a rule file may expand to at most %d values", maxRuleValues)
	}
	compiled, err := regexp.Compile(p.typed.of(n))
	return compiled, p.locate(n, err)
}
