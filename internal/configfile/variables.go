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
	// reference matches ${...}, which may hold one more in its default, $${...} and $NAME.
	reference = regexp.MustCompile(`\$?\$\{(?:[^{}]|\{[^{}]*\})*\}|\$[A-Za-z_]\w*`)
	// variable matches what stands between the braces: [source:]name[:-default].
	variable    = regexp.MustCompile(`(?s)^(?:(env|input|config|command|file):)?([A-Za-z_/~.][\w./()-]*)(:-.*)?$`)
	envName     = regexp.MustCompile(`^[A-Za-z_][\w()]*$`)
	unfitForEnv = regexp.MustCompile(`[^A-Z0-9]+`)
)

// variables fills in the references of one server, and remembers what it gave.
type variables struct {
	lookup    func(name string) (string, bool)
	workspace workspace
	fillsBare bool           // $NAME is a variable too
	inputs    *document.Node // VS Code's list of what it would prompt for
	// given holds the values that came from the environment, by name.
	given map[string]string
}

// expand fills in the references in text. A value is never expanded in its turn.
func (v *variables) expand(text string) (expanded string, errs []error) {
	expanded = reference.ReplaceAllStringFunc(text, func(written string) string {
		if strings.HasPrefix(written, "$$") {
			return written[1:]
		}
		if !strings.HasPrefix(written, "${") {
			value, err := v.bare(written, written == text)
			if err != nil {
				errs = append(errs, err)
			}
			return value
		}
		parts := variable.FindStringSubmatch(written[len("${") : len(written)-len("}")])
		if parts == nil {
			// This is meant for something else, as ${1} is for a shell.
			return written
		}
		value, err := v.value(parts[1], parts[2])
		if fallback, has := strings.CutPrefix(parts[3], ":-"); has && value == "" {
			value, more := v.expand(fallback)
			errs = append(errs, more...)
			return value
		}
		if err != nil {
			errs = append(errs, err)
		}
		return value
	})
	return expanded, errs
}

// bare returns what $NAME stands for. Within a longer text, one that is not set may be a part of
// a password or be meant for a shell.
func (v *variables) bare(written string, standsAlone bool) (string, error) {
	if !v.fillsBare {
		return written, nil
	}
	value, err := v.fromEnvironment(written[len("$"):])
	if err != nil && !standsAlone {
		return written, nil
	}
	return value, err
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
	value, ok := v.lookup(name)
	switch {
	case ok:
		v.given[name] = value
		return value, nil
	case !envName.MatchString(name), looksLikeValue(name):
		return "", errors.New("${...} wants the name of an environment variable, not its value")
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
	if v.inputs != nil {
		for _, input := range v.inputs.Items {
			declared, preset := input.Get("id"), input.Get("default")
			if declared != nil && declared.Text == id && !preset.IsAbsent() {
				return preset.Text, nil
			}
		}
	}
	return "", fmt.Errorf("the input %s has no value; set the environment variable %s", shown(id), name)
}
