package document

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

var (
	// quotedInError matches where the parser's words start to quote the file.
	quotedInError = regexp.MustCompile(`(:| but got)? U\+.*|["'].{2,}`)
	equalsSign    = regexp.MustCompile(`^[ \t]*=[ \t]*`)
)

func parseTOML(text string) (*Node, *syntaxError) {
	if strings.Count(text, ".")+strings.Count(text, "[") > maxValues {
		return nil, &syntaxError{1, fmt.Sprintf("the file is over the limit of %d dots and brackets", maxValues)}
	}
	// The parser below checks only the syntax, and not that a key or a table comes once.
	if err := toml.Unmarshal([]byte(text), new(map[string]any)); err != nil {
		line := 1
		if failure, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = failure.Position()
		}
		problem := quotedInError.ReplaceAllString(strings.TrimPrefix(err.Error(), "toml: "), "")
		return nil, &syntaxError{line, "invalid TOML: " + strings.TrimSpace(problem)}
	}

	walk := tomlWalk{text, lineStartsOf(text), map[tomlKey]int{}}
	root := &Node{Kind: Mapping, Line: 1}
	table := root
	var parser unstable.Parser
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.KeyValue:
			walk.keyValue(table, expression)
		case unstable.Table:
			table, _ = walk.descend(root, expression)
		case unstable.ArrayTable:
			list, _ := walk.descend(root, expression)
			table = &Node{Kind: Mapping, Line: list.Line}
			list.Kind, list.Items = List, append(list.Items, table)
		}
	}
	return root, nil
}

type tomlWalk struct {
	text  string
	lines lineStarts
	// indexes says where a key is among its table's members.
	indexes map[tomlKey]int
}

type tomlKey struct {
	table *Node
	key   string
}

func spanOf(n *unstable.Node) span { return span{int(n.Raw.Offset), int(n.Raw.Offset + n.Raw.Length)} }

// descend follows an expression's dotted key from table, and makes the tables that are missing.
// It returns the value of the last part, and where that part ends.
func (w tomlWalk) descend(table *Node, expression *unstable.Node) (_ *Node, end int) {
	for parts := expression.Key(); parts.Next(); {
		if table.Kind == List {
			table = table.Items[len(table.Items)-1]
		}
		key, place := string(parts.Node().Data), mention{key: spanOf(parts.Node()), whole: spanOf(expression)}
		line, indent := w.lines.at(place.key.start)
		if expression.Kind != unstable.KeyValue {
			// The parser gives no span for a header, which has its line to itself.
			header := strings.TrimRight(w.text[w.lines[line-1]:w.lines[line]], "\r\n")
			place.whole = span{w.lines[line-1], w.lines[line-1] + len(header)}
		}
		i, isKnown := w.indexes[tomlKey{table, key}]
		if !isKnown {
			i, w.indexes[tomlKey{table, key}] = len(table.Members), len(table.Members)
			table.Members = append(table.Members, Member{Key: key, Line: line, Indent: indent, Value: &Node{Kind: Mapping, Line: line}})
		}
		table.Members[i].mentions = append(table.Members[i].mentions, place)
		table, end = table.Members[i].Value, place.key.end
	}
	return table, end
}

func (w tomlWalk) keyValue(table *Node, expression *unstable.Node) {
	value, keyEnd := w.descend(table, expression)
	w.fill(value, expression.Value())
	// The parser gives no span for a list.
	value.span = span{keyEnd + len(equalsSign.FindString(w.text[keyEnd:])), spanOf(expression).end}
}

func (w tomlWalk) fill(n *Node, source *unstable.Node) {
	switch source.Kind {
	case unstable.Array:
		n.Kind = List
		for items := source.Children(); items.Next(); {
			item := &Node{Line: n.Line, span: spanOf(items.Node())}
			if item.span.end > 0 {
				item.Line, _ = w.lines.at(item.span.start)
			}
			w.fill(item, items.Node())
			n.Items = append(n.Items, item)
		}
	case unstable.InlineTable:
		n.Kind, n.Bracketed = Mapping, true
		for members := source.Children(); members.Next(); {
			w.keyValue(n, members.Node())
		}
	case unstable.Bool:
		n.Kind, n.Text = Bool, string(source.Data)
	case unstable.Integer, unstable.Float:
		n.Kind, n.Text = Number, strings.ReplaceAll(string(source.Data), "_", "")
	default:
		n.Kind, n.Text = String, string(source.Data)
	}
}
