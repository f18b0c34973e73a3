package classify

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

//go:embed presets/*.yaml
var presets embed.FS

// File returns a [Layer] of the rules in a YAML or JSON file, which [New]
// reads. An error names the file and the line. The format is described in
// docs/rule-files.md.
func File(path string) Layer {
	return layerFunc(func(r *Rules, onto *table) error {
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("classify: %w", err)
		}
		defer file.Close()
		data, err := io.ReadAll(io.LimitReader(file, maxRuleBytes+1))
		if err != nil {
			return fmt.Errorf("classify: %w", err)
		}
		return Text(path, data).layOnto(r, onto)
	})
}

// Text is like [File] for rules already in memory, such as an embedded file.
// The name appears in errors and in [Verdict.Explain].
func Text(name string, data []byte) Layer {
	return layerFunc(func(r *Rules, onto *table) error {
		layers, err := parseRules(name, data)
		if err != nil {
			return fmt.Errorf("classify: %w", err)
		}
		return r.lay(onto, layers)
	})
}

// Preset returns a [Layer] of rules that guess, and so are not built in:
//
//   - "prose" gives a code to well-known sentences, such as "Rate limit exceeded".
//   - "unflagged" recognises error envelopes from servers that never set isError.
func Preset(name string) Layer {
	return layerFunc(func(r *Rules, onto *table) error {
		data, err := presets.ReadFile("presets/" + fold(name) + ".yaml")
		if err != nil {
			return fmt.Errorf("classify: %w", unknownWord("preset", name, "prose", "unflagged"))
		}
		return Text("preset "+fold(name), data).layOnto(r, onto)
	})
}

func parseRules(name string, data []byte) ([]Layer, error) {
	if len(data) > maxRuleBytes {
		return nil, fmt.Errorf("%s: a rule file may have at most %d bytes", name, maxRuleBytes)
	}
	data, err := encodingOf(data).NewDecoder().Bytes(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	data = tidy(data)
	p := &parser{name: name, budget: maxRuleValues}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return p.file(root)
		case err != nil:
			return nil, syntaxError(name, data, err)
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case root != nil:
			return nil, p.errorf(document.Content[0], "a second YAML document; put it in a file of its own")
		default:
			root = document.Content[0]
		}
	}
}

// encodingOf tells how an editor saved a file. Rules start with ASCII, so
// UTF-16 shows itself by a zero byte even without a byte order mark.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case len(data) >= 2 && (data[0] == 0xFE && data[1] == 0xFF || data[0] == 0):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case len(data) >= 2 && (data[0] == 0xFF && data[1] == 0xFE || data[1] == 0):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case utf8.Valid(data):
		return unicode.UTF8BOM
	}
	return charmap.Windows1252
}

var (
	jsonStart   = regexp.MustCompile(`^\s*(?:\{|//)`)
	jsonComment = regexp.MustCompile(`(?m)^[ \t]*//.*`)
)

// tidy undoes what editors and web pages add: no-break spaces, and comment
// lines in JSON. Line numbers stay as they are.
func tidy(data []byte) []byte {
	data = bytes.ReplaceAll(data, []byte("\u00a0"), []byte(" "))
	if jsonStart.Match(data) {
		return jsonComment.ReplaceAll(data, nil)
	}
	return data
}

func syntaxError(name string, data []byte, err error) error {
	load, ok := errors.AsType[*yaml.LoadError](err)
	if !ok || load.Mark.Line < 1 {
		return fmt.Errorf("%s: invalid YAML or JSON: %w", name, err)
	}
	problem := load.Message
	if load.ContextMsg != "" && load.ContextMark.Line != load.Mark.Line {
		problem += fmt.Sprintf(" (%s from line %d)", strings.TrimSpace(load.ContextMsg), load.ContextMark.Line)
	}
	if lines := bytes.Split(data, []byte("\n")); load.Mark.Line <= len(lines) {
		switch line := bytes.TrimLeft(lines[load.Mark.Line-1], " "); {
		case bytes.HasPrefix(line, []byte("\t")):
			problem += "; indent YAML with spaces, not tabs"
		case bytes.HasPrefix(line, []byte("```")):
			problem += "; remove the Markdown fence"
		}
	}
	return fmt.Errorf("%s:%d: invalid YAML or JSON: %s", name, load.Mark.Line, problem)
}
