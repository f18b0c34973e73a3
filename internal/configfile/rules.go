package configfile

import (
	"errors"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/document"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// A ruleSource is one item under "rules".
type ruleSource struct {
	node *document.Node
	name string // of a preset or a file, or empty for rules that are written in place
}

func (s ruleSource) isFile() bool { return strings.ContainsAny(s.name, `./\`) }

// A ruleTable is what some sources have come to. Most servers have only those at the top of
// the file, which are then read once.
type ruleTable struct {
	sources []ruleSource
	rules   *classify.Rules
}

// rules reads a list of sources, or one by itself.
func (r *resolver) rules(n *document.Node) []ruleSource {
	var sources []ruleSource
	for _, item := range oneOrMore(n) {
		if item.Kind == document.Mapping {
			// No variable is filled in here, since ${1} is a pattern's group.
			sources = append(sources, ruleSource{node: item})
		} else if name := r.fileName(item, "a preset, the path of a rule file, or a mapping of rules"); name != "" {
			sources = append(sources, ruleSource{item, name})
		}
	}
	return sources
}

// table lays the sources, and then the program's layers, over the built-in table.
func (r *resolver) table(sources []ruleSource) *classify.Rules {
	for _, known := range r.tables {
		if slices.Equal(known.sources, sources) {
			return known.rules
		}
	}
	var layers []classify.Layer
	for _, source := range sources {
		layers = append(layers, r.layer(source))
	}
	rules, err := classify.New(append(layers, r.opts.Rules...)...)
	if err != nil {
		r.blame(sources, err)
	}
	r.tables = append(r.tables, ruleTable{sources, rules})
	return rules
}

func (r *resolver) layer(source ruleSource) classify.Layer {
	switch {
	case source.name == "":
		return classify.Text(r.path, source.node.InPlace())
	case source.isFile():
		return classify.File(pathFrom(r.folder, source.name))
	default:
		return classify.Preset(source.name)
	}
}

// blame reports err at the line that names the preset or the file which caused it. Rules
// that are written in place give their own line.
func (r *resolver) blame(sources []ruleSource, err error) {
	i := slices.IndexFunc(sources, func(source ruleSource) bool {
		_, err := classify.New(r.layer(source))
		return err != nil
	})
	if i < 0 || sources[i].name == "" {
		r.fail(withoutPackageName(err))
		return
	}
	source := sources[i]
	if !source.isFile() {
		// The error is to name the preset as it is written, and not what a variable has filled in.
		_, err = classify.New(classify.Preset(untrusted.Clean(source.node.Text, maxShownName)))
	}
	r.failf(source.node.Line, "%w", withPathAsWritten(withoutPackageName(err), source.node))
}

func withoutPackageName(err error) error {
	if inner := errors.Unwrap(err); inner != nil && strings.HasPrefix(err.Error(), "classify: ") {
		return inner
	}
	return err
}
