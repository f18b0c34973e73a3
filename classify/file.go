package classify

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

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

// Preset returns a [Layer] that changes how far a server is taken at its word:
//
//   - "prose" trusts wording like a stated code, so that "Rate limit exceeded"
//     is ground to resend even a call that is not safe to repeat.
//   - "codes-only" infers nothing from wording.
//   - "unflagged" takes every response for a write's, as [Response.Write] does,
//     so that a read fails too if its result is nothing but an error.
//
// Of "prose" and "codes-only", the later layer wins.
func Preset(name string) Layer {
	return layerFunc(func(r *Rules, onto *table) error {
		switch fold(name) {
		case "prose":
			return (&table{wording: trustWording}).layOnto(r, onto)
		case "codesonly":
			return (&table{wording: ignoreWording}).layOnto(r, onto)
		case "unflagged":
			return (&table{readsFail: true}).layOnto(r, onto)
		}
		return fmt.Errorf("classify: %w", unknownWord("preset", name, "prose", "codes-only", "unflagged"))
	})
}

func parseRules(name string, data []byte) ([]Layer, error) {
	if len(data) > maxRuleBytes {
		return nil, fmt.Errorf("%s: a rule file may have at most %d bytes", name, maxRuleBytes)
	}
	// A byte that is not UTF-8 does no harm in a comment, and is reported anywhere else.
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	data = withoutJSONComments(data)
	if at := undecoded.FindIndex(data); at != nil {
		return nil, fmt.Errorf("%s:%d: the file is not UTF-8; save it as UTF-8", name, 1+bytes.Count(data[:at[1]], []byte("\n")))
	}
	p := &parser{name: name, budget: maxRuleValues, typed: readTypedValues(data)}
	data = withPlainSpaces(data)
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

var (
	// undecoded matches what text in another encoding becomes, up to a line's comment.
	undecoded   = regexp.MustCompile(`\x00|(?m)^(?:[^#\s]#*|[ \t])*\x{fffd}`)
	jsonStart   = regexp.MustCompile(`^[\s\x{a0}]*(?:\{|//)`)
	jsonComment = regexp.MustCompile(`(?m)^[ \t\x{a0}]*//.*`)
)

// withoutJSONComments drops the comment lines that editors allow in JSON. Line
// numbers stay as they are.
func withoutJSONComments(data []byte) []byte {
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
