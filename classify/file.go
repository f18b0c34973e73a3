package classify

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/mcpretry/mcpretry/internal/textfile"
)

// File returns a [Layer] of the rules in a YAML or JSON file, which [New] reads. An error names
// the file and the line. The format is described in docs/rule-files.md.
//
// The file may be UTF-8, UTF-16 or Windows-1252. It may have 1 MiB, 1,000 tools, 500 items in a
// list and, with aliases expanded, 200,000 values, of which each byte of a regular expression
// is one. The names of fields and classes may have any letter case and separators. JSON may have
// lines of // comments. YAML's aliases work, and its merge keys do not.
func File(path string) Layer {
	return fileLayer(path, func() ([]byte, error) { return textfile.Read(path) })
}

// Text is like [File] for rules already in memory, such as an embedded file.
// The name appears in errors and in [Verdict.Explain].
func Text(name string, data []byte) Layer {
	return fileLayer(name, func() ([]byte, error) { return textfile.Decode(name, data) })
}

func fileLayer(name string, read func() ([]byte, error)) Layer {
	return layerFunc(func(r *Rules, onto *table) error {
		text, err := read()
		if err != nil {
			return fmt.Errorf("classify: %w", err)
		}
		layers, err := parseRules(name, text)
		if err != nil {
			return fmt.Errorf("classify: %w", err)
		}
		return r.lay(onto, layers)
	})
}

var (
	jsonStart   = regexp.MustCompile(`^[\s\x{a0}]*(?:\{|//)`)
	jsonComment = regexp.MustCompile(`(?m)^[ \t\x{a0}]*//.*`)
	indentation = regexp.MustCompile(`(?m)^[ \x{a0}]+`)
)

func parseRules(name string, text []byte) ([]Layer, error) {
	if jsonStart.Match(text) {
		// Editors allow lines of comment in JSON. Line numbers stay as they are.
		text = jsonComment.ReplaceAll(text, nil)
	}
	p := &parser{name: name, budget: maxRuleValues, typed: map[position]string{}}

	// A file copied from a web page has no-break spaces where YAML needs spaces. In a regular
	// expression one may be meant, since French messages and formatted numbers hold them. So the
	// file is first read with them left in. If that fails, they stand for spaces throughout.
	var asTyped yaml.Node
	if bytes.Contains(text, []byte(noBreakSpace)) && yaml.Unmarshal(indentation.ReplaceAllFunc(text, withPlainSpaces), &asTyped) == nil {
		p.noteTyped(&asTyped)
	}
	text = withPlainSpaces(text)

	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			layers := p.file(root)
			return layers, p.err
		case err != nil:
			return nil, syntaxError(name, text, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			p.failf(document.Content[0], "a second YAML document; put it in a file of its own")
		default:
			root = document.Content[0]
		}
	}
}

const noBreakSpace = "\u00a0"

func withPlainSpaces(text []byte) []byte {
	return bytes.ReplaceAll(text, []byte(noBreakSpace), []byte(" "))
}

func syntaxError(name string, text []byte, err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok || load.Mark.Line < 1 {
		return fmt.Errorf("%s: invalid YAML or JSON: %w", name, err)
	}
	problem := load.Message
	if load.ContextMsg != "" && load.ContextMark.Line != load.Mark.Line {
		problem += fmt.Sprintf(" (%s from line %d)", strings.TrimSpace(load.ContextMsg), load.ContextMark.Line)
	}
	lines := strings.Split(string(text)+"\n", "\n")
	switch line := strings.TrimLeft(lines[min(load.Mark.Line, len(lines))-1], " "); {
	case strings.HasPrefix(line, "\t"):
		problem += "; indent YAML with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		problem += "; remove the Markdown fence"
	}
	return fmt.Errorf("%s:%d: invalid YAML or JSON: %s", name, load.Mark.Line, problem)
}
