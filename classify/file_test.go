package classify_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/mcpretry/mcpretry/classify"
)

// Files in this format are in users' hands. Never change testdata/v1.yaml.
func TestVersion1StillLoads(t *testing.T) {
	rules := newRules(t, classify.File("testdata/v1.yaml"))
	checkTexts(t, rules, map[string]string{
		"oven_cold":           "retry oven_cold",
		"oven_full":           "retry oven_full 30s throttle",
		"oven_slow":           "retry oven_slow 1.5s may-have-run",
		"oven_baking":         "retry oven_baking in-flight",
		"MCP error -32001: x": "fix -32001",
		"HTTP error 409: x":   "stop http_409",
		"closed today":        "stop closed",
		"upstream said 429":   "retry http_429 throttle",
	})
	response := unflaggedText(`{"done":false,"code":"oven_cold"}`)
	response.Tool = "bake"
	check(t, rules, response, "stop oven_cold")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "# café\ncodes:\n  kiln_hot: {class: retry-same-call, wait: 90s, may_have_run: true}\n"
	for name, file := range map[string]string{
		"plain":           plain,
		"BOM":             "\ufeff" + plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"no-break spaces": strings.ReplaceAll(plain, " ", "\u00a0"),
		"markers":         "---\n" + plain + "---\n",
		"spelling":        "Codes:\n  KilnHot: {Class: Retry Same_Call, wait: 1m 30s, mayHaveRun: Yes}",
		"alias":           "codes:\n  a: &r {class: retry-same-call, wait: '90', may_have_run: true}\n  kiln_hot: *r",
		"JSON": "// mine\n{\n\t\"$schema\": \"a\\/b\",\n\t\"codes\":{\"kiln_hot\":" +
			"{\"class\":\"RetrySameCall\",\"wait\":90,\"may_have_run\":true},}\n}",
	} {
		t.Run(name, func(t *testing.T) {
			check(t, newRules(t, ruleFile(file)), failedText("kiln_hot"), "retry kiln_hot 1m30s may-have-run")
		})
	}
}

// Users have files in each of these. The long comment would mislead a guess from the start of one.
func TestPatternKeepsItsLettersInEachEncoding(t *testing.T) {
	plain := strings.Repeat("#", 2000) + "\npatterns: [{match: '^Four fermé: 5 €', class: stop}]"
	for name, e := range map[string]encoding.Encoding{
		"UTF-8":                unicode.UTF8,
		"UTF-8 with a mark":    unicode.UTF8BOM,
		"UTF-16LE":             unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE":             unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		"UTF-16LE with a mark": unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE with a mark": unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		"Windows-1252":         charmap.Windows1252,
	} {
		t.Run(name, func(t *testing.T) {
			file, err := e.NewEncoder().String(plain)
			if err != nil {
				t.Fatal(err)
			}
			check(t, newRules(t, ruleFile(file)), failedText("Four fermé: 5 €"), "stop")
		})
	}
}

func TestNoBreakSpaceInAPattern(t *testing.T) {
	const file = "patterns:\n  - match: '^Erreur~: four plein'\n    class: stop\n"
	typed := strings.NewReplacer("~", "\u00a0")
	for name, file := range map[string]string{
		"YAML":               file,
		"indented with them": strings.ReplaceAll(file, "\n  ", "\n~~"),
		"JSON":               "// mine\n" + `{"patterns": [{"match": "^Erreur~: four\\splein", "class": "stop"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			checkTexts(t, newRules(t, ruleFile(typed.Replace(file))), map[string]string{
				"Erreur\u00a0: four plein": "stop",
				"Erreur : four plein":      "fix",
			})
		})
	}
	// In a file copied from a web page they stand for spaces throughout.
	copied := strings.NewReplacer(" ", "\u00a0", "~", "\u00a0").Replace(file)
	check(t, newRules(t, ruleFile(copied)), failedText("Erreur : four plein"), "stop")
}

func TestEmptyFilesAddNothing(t *testing.T) {
	want := (*classify.Rules)(nil).Describe()
	for _, file := range []string{"", "\ufeff", "# later\n", "---\n", "{}", "codes:\ntools:\npatterns:\n"} {
		if newRules(t, ruleFile(file)).Describe() != want {
			t.Errorf("%q changes the table", file)
		}
	}
}

func TestFileErrorsNameTheLineAndTheCure(t *testing.T) {
	for file, want := range map[string]string{
		"codes:\n  a: stoq":                     `:2: unknown class "stoq" (did you mean "stop"?); want one of: retry-same-call, fix-and-retry, stop`,
		"codes:\n  a: retry":                    `:2: unknown class "retry" (did you mean "retry-same-call"?)`,
		"codes:\n  a: success":                  `:2: a rule cannot turn a failure into "success"`,
		"codes:\n  a:":                          ":2: got nothing; want one of",
		"\ncode:\n  a: stop":                    `:2: unknown field "code" (did you mean "codes"?); want one of: codes, patterns`,
		"codes:\n  a: {class: stop, wiat: 1}":   `:2: unknown field "wiat" (did you mean "wait"?)`,
		"codes:\n  a: {wait: 1}":                `:2: the field "class" is missing`,
		"codes:\n  a_b: stop\n  A-B: stop":      `:3: two rules for one code: "A-B" is the same as "a_b" (rules.yaml:2)`,
		"codes:\n  a: stop\n  a: stop":          `:3: "a" is given twice`,
		"codes:\n  429: stop\n  http_429: stop": ":3: two rules for one code",
		"codes:\ncodes:":                        `:2: "codes" is given twice (see line 1)`,
		"codes:\nCodes:":                        `:2: "Codes" is given twice`,
		"tools:\n  a:\n  a:":                    `:3: "a" is given twice`,
		"tools:\n  a:\n    tools:":              `:3: unknown field "tools"`,
		"codes:\n  a b: stop":                   `:2: "a b" cannot be a code`,
		"codes: [a]":                            ":1: got a list; want a mapping",
		"hello":                                 `:1: got "hello"; want a mapping with the fields codes`,
		"codes:\x00":                            ": the file is not UTF-8",
		"version: 2":                            `:1: got "2"; want version 1`,
		"codes:\n\ta: stop":                     ":2: invalid YAML or JSON: found character that cannot start any token; indent YAML with spaces",
		"codes: {}\n---\ncodes: {}":             ":3: a second YAML document",
		"patterns:\n- match: a":                 `:2: a pattern needs "match", and "code" or "class"`,
		"patterns:\n- {match: (, code: a}":      ":2: error parsing regexp",
		"patterns:\n- {match: a, code: $1}":     `:2: the expression has no group "$1"`,
		"unflagged:\n- only: [a]":               ":2: this would make any result an error",
		"unflagged:\n- when: {a: {b: 1}}":       ":2: got a mapping; want a string, a number",

		"codes:\n  a: {class: stop, wait: 1}":                   ":2: wait, throttle and in_flight apply only",
		"codes:\n  a: {class: retry-same-call, wait: -1}":       `:2: got "-1"; want a number of seconds`,
		"codes:\n  a: {class: retry-same-call, wait: soon}":     `:2: got "soon"; want a number of seconds`,
		"codes:\n  a: {class: retry-same-call, may_have_run: }": ":2: got nothing; want true or false",
	} {
		if _, err := classify.New(ruleFile(file)); err == nil || !strings.Contains(err.Error(), "rules.yaml"+want) {
			t.Errorf("%q:\n got %v\nwant %s", file, err, want)
		}
	}
}

func TestFileLimits(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("tools:\n  first: &all\n    codes:\n")
	for i := range 900 {
		fmt.Fprintf(&bomb, "      c%d: stop\n", i)
	}
	for i := range 900 {
		fmt.Fprintf(&bomb, "  t%d: *all\n", i)
	}
	for want, file := range map[string]string{
		"over the limit of 1 MiB": strings.Repeat("#", 1<<20+1),
		"may expand to at most":   bomb.String(),
		"at most 500 items":       "patterns: [" + strings.Repeat("a,", 501) + "]",
		"rules.yaml":              strings.Repeat("[", 1<<19),
	} {
		if _, err := classify.New(ruleFile(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want %q", err, want)
		}
	}
}

func TestSchemaAgreesWithTheLoader(t *testing.T) {
	read := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal([]byte(read("../docs/rule-files.schema.json")), &schema); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]bool{
		read("testdata/v1.yaml"): true,
		"codes: {a: stoq}":       false,
		"codes: {a: {wait: 1}}":  false,
		"code: {}":               false,
		"patterns: [{match: a}]": false,
		"unflagged: [{only: a}]": false,
	}
	for _, block := range strings.Split(read("../docs/rule-files.md"), "```yaml\n")[1:] {
		example, _, _ := strings.Cut(block, "```")
		files[example] = true
	}
	for file, valid := range files {
		var value map[string]any
		if err := yaml.Unmarshal([]byte(file), &value); err != nil {
			t.Fatal(err)
		}
		_, loadErr := classify.New(ruleFile(file))
		if schemaErr := resolved.Validate(value); (schemaErr == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("%.60q: want valid = %t; the schema says %v, the loader %v", file, valid, schemaErr, loadErr)
		}
	}
}
