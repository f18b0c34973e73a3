package document

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

func parseYAML(text string) (*Node, *syntaxError) {
	root := &Node{Line: 1}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, yamlError(err)
		case len(document.Content) == 0, document.Content[0].ShortTag() == "!!null":
			continue
		case !root.IsAbsent():
			return nil, &syntaxError{document.Content[0].Line, "a second YAML document; a file holds one"}
		}
		var err *syntaxError
		if root, err = new(yamlWalk).node(document.Content[0], 0); err != nil {
			return nil, err
		}
	}
}

func yamlError(err error) *syntaxError {
	load, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return &syntaxError{1, "invalid YAML"}
	case strings.Contains(load.Message, "unknown anchor"):
		// The parser's words would quote what may be a password.
		return &syntaxError{load.Mark.Line, "invalid YAML: an unknown anchor; put a value that starts with * in quotes"}
	case strings.Contains(load.Message, "cannot start any token"):
		return &syntaxError{load.Mark.Line, "invalid YAML: indent with spaces, not tabs, and put a value that starts with @, ` or % in quotes"}
	default:
		return &syntaxError{max(load.Mark.Line, 1), "invalid YAML: " + load.Message}
	}
}

// A yamlWalk expands aliases, and counts what they come to.
type yamlWalk struct{ values int }

func (w *yamlWalk) node(source *yaml.Node, depth int) (*Node, *syntaxError) {
	if w.values++; w.values > maxValues || depth > maxDepth {
		return nil, &syntaxError{source.Line, fmt.Sprintf("the file is over the limit of %d values, %d deep", maxValues, maxDepth)}
	}
	if source.Kind == yaml.AliasNode {
		return w.node(source.Alias, depth+1)
	}
	if !hasKnownTag(source) {
		// The tag is not quoted, since it may be a password that starts with "!".
		return nil, &syntaxError{source.Line, "invalid YAML: an unknown tag; put a value that starts with ! in quotes"}
	}
	children := make([]*Node, len(source.Content))
	for i, child := range source.Content {
		var err *syntaxError
		if children[i], err = w.node(child, depth+1); err != nil {
			return nil, err
		}
	}

	n := &Node{Line: source.Line, Bracketed: source.Style&yaml.FlowStyle != 0}
	switch tag := source.ShortTag(); {
	case source.Kind == yaml.MappingNode:
		n.Kind, n.Members = Mapping, membersOf(source, children)
	case source.Kind == yaml.SequenceNode:
		n.Kind, n.Items = List, children
	case tag == "!!null":
	case tag == "!!bool":
		n.Kind, n.Text = Bool, source.Value
	case tag == "!!int", tag == "!!float":
		n.Kind, n.Text = Number, source.Value
	default:
		n.Kind, n.Text = String, source.Value
	}
	return n, nil
}

// hasKnownTag reports whether a node means no more than its text. Nothing here acts on a tag such
// as !secret or !!binary, so the value would silently be the wrong one.
func hasKnownTag(source *yaml.Node) bool {
	known := []string{"!!map", "!!seq", "!!str", "!!null", "!!bool", "!!int", "!!float", "!!timestamp", "!!merge"}
	return slices.Contains(known, source.ShortTag())
}

// membersOf pairs keys with values. Those merged in with "<<" yield to the mapping's own.
func membersOf(source *yaml.Node, children []*Node) []Member {
	var own, merged []Member
	taken := map[string]bool{}
	for i := 0; i < len(children); i += 2 {
		key, value := children[i], children[i+1]
		if key.Text != "<<" {
			member := Member{Key: key.Text, Line: key.Line, Value: value, Indent: max(source.Content[i].Column-1, 0)}
			own, taken[key.Text] = append(own, member), true
			continue
		}
		merged = append(merged, value.Members...)
		for _, item := range value.Items {
			merged = append(merged, item.Members...)
		}
	}
	for _, member := range merged {
		if !taken[member.Key] {
			own, taken[member.Key] = append(own, member), true
		}
	}
	return own
}
