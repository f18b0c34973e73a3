package configfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/mcpretry/mcpretry/internal/document"
)

var (
	// usualReference matches ${...}, which may hold one more in its default, and its escape $${...}.
	usualReference = regexp.MustCompile(`\$?\$\{(?:[^{}]|\{[^{}]*\})*\}`)
	// The others are for single hosts: Gemini CLI adds $NAME, and opencode has no dollar.
	dollarReference = regexp.MustCompile(usualReference.String() + `|\$[A-Za-z_]\w*`)
	braceReference  = regexp.MustCompile(`\{(?:env|file):[^{}]+\}`)
	noReference     = regexp.MustCompile(`[^\s\S]`)

	// variable matches what stands between the braces: [source:]name[:-default].
	variable    = regexp.MustCompile(`(?s)^(?:(env|input|config|command):)?([A-Za-z_/~.][\w./()-]*)(:-.*)?$`)
	envName     = regexp.MustCompile(`^[A-Za-z_][\w()]*$`)
	unfitForEnv = regexp.MustCompile(`[^A-Z0-9]+`)
)

// variables fills in the references of one server, and remembers what it gave.
type variables struct {
	references *regexp.Regexp
	// fromFile holds the variables of the server's envFile, which outrank those of lookup.
	fromFile    map[string]string
	lookup      func(name string) (string, bool)
	workspace   workspace
	folder      string // the file's own
	skipsFiles  bool
	hasReadFile bool           // a value has come from a file of its own
	inputs      *document.Node // VS Code's list of what it would prompt for
	// given holds the values that came from the environment, by name.
	given map[string]string
}

// forOwnSettings lets our settings have variables even where the host's keys have none.
func (v *variables) forOwnSettings() {
	if v.references == noReference {
		v.references = usualReference
	}
}

// expand fills in the references in text. A value is never expanded in its turn.
func (v *variables) expand(text string) (expanded string, errs []error) {
	expanded = v.references.ReplaceAllStringFunc(text, func(written string) string {
		value, more := v.reference(written)
		// Within a longer text, a $NAME that is not set may be a part of a password or be meant for a shell.
		if isBare := !strings.HasSuffix(written, "}"); isBare && len(more) > 0 && written != text {
			return written
		}
		errs = append(errs, more...)
		return value
	})
	return expanded, errs
}

// reference returns what one reference stands for.
func (v *variables) reference(written string) (value string, errs []error) {
	if strings.HasPrefix(written, "$$") {
		return written[1:], nil
	}
	var err error
	inner := strings.TrimPrefix(strings.TrimPrefix(strings.TrimSuffix(written, "}"), "$"), "{")
	path, namesFile := strings.CutPrefix(inner, "file:")
	switch parts := variable.FindStringSubmatch(inner); {
	case namesFile:
		value, err = v.file(path)
	case parts == nil:
		return written, nil // this is meant for something else, as ${1} is for a shell
	default:
		value, err = v.value(parts[1], parts[2])
		if fallback, has := strings.CutPrefix(parts[3], ":-"); has && value == "" {
			return v.expand(fallback)
		}
	}
	if err != nil {
		return "", []error{err}
	}
	return value, nil
}

// file returns the text of a file that holds one value, which is most often a secret.
func (v *variables) file(path string) (string, error) {
	if v.skipsFiles {
		return "", nil
	}
	v.hasReadFile = true
	text, err := document.ReadText(pathFrom(v.folder, path))
	text = strings.TrimSpace(text)
	v.given["SECRET_IN_"+path] = text
	return text, err
}

func (v *variables) value(source, name string) (string, error) {
	switch source {
	case "":
		return v.predefined(name)
	case "env":
		return v.fromEnvironment(name)
	case "input":
		return v.input(name)
	default:
		return "", fmt.Errorf("only the host can fill in ${%s:...}; use ${NAME} for an environment variable", source)
	}
}

func (v *variables) predefined(name string) (string, error) {
	switch name {
	case "workspaceFolder", "workspaceRoot":
		if v.workspace.isTooWide {
			return "", errNoWorkspace
		}
		return v.workspace.path, nil
	case "workspaceFolderBasename":
		return filepath.Base(v.workspace.path), nil
	case "userHome":
		return os.UserHomeDir()
	case "pathSeparator", "/":
		return string(filepath.Separator), nil
	default:
		return v.fromEnvironment(name)
	}
}

func (v *variables) fromEnvironment(name string) (string, error) {
	value, ok := v.fromFile[name]
	if !ok {
		value, ok = v.lookup(name)
	}
	switch {
	case ok:
		v.given[name] = value
		return value, nil
	case !IsVariableName(name):
		return "", errors.New("want the name of an environment variable, not its value")
	default:
		return "", fmt.Errorf("the environment variable %s is not set", name)
	}
}

// input stands in for VS Code's prompt, since a program has nobody to ask.
func (v *variables) input(id string) (string, error) {
	name := "MCPRETRY_INPUT_" + unfitForEnv.ReplaceAllString(strings.ToUpper(id), "_")
	if value, err := v.fromEnvironment(name); err == nil {
		return value, nil
	}
	for _, input := range v.inputs.AllItems() {
		if preset := input.Get("default"); input.Get("id").AsText() == id && !preset.IsAbsent() {
			return preset.Text, nil
		}
	}
	return "", fmt.Errorf("the input %s has no value; set the environment variable %s", shown(id), name)
}
