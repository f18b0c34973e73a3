package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/classify"
)

func newRulesCommand(std streams) *cobra.Command {
	var layers rulesFlag
	command := &cobra.Command{
		Use:   "rules",
		Short: "Print the rule table in force",
		Long: `Print the rule table in force, with the source of each rule. Use it also to
check a rule file.

Exit codes: 0 printed, 1 a rule file is bad, 2 usage error.`,
		RunE: func(_ *cobra.Command, operands []string) error {
			if len(operands) > 0 {
				return usageError("name a rule file with --rules")
			}
			rules, err := layers.load()
			if err == nil {
				_, err = io.WriteString(std.out, rules.Describe())
			}
			return err
		},
	}
	layers.register(command)
	return command
}

// rulesFlag is the values of the repeatable --rules option.
type rulesFlag []string

func (f *rulesFlag) register(command *cobra.Command) {
	command.Flags().StringArrayVar((*[]string)(f), "rules", nil,
		"lay a preset (prose, codes-only, unflagged) or a rule\n`FILE` over the built-in table; later ones win")
}

// load builds the rules that the options name.
func (f *rulesFlag) load() (*classify.Rules, error) {
	layers, err := f.layers()
	if err != nil {
		return nil, err
	}
	return classify.New(layers...)
}

func (f *rulesFlag) layers() ([]classify.Layer, error) {
	var layers []classify.Layer
	for _, value := range *f {
		layer, err := layerNamed(value)
		if err != nil {
			return nil, err
		}
		layers = append(layers, layer)
	}
	return layers, nil
}

func layerNamed(value string) (classify.Layer, error) {
	_, err := os.Stat(value)
	switch {
	case value == "":
		return nil, usageError("--rules takes a preset or a file")
	case isPreset(value):
		// It outranks a file of the same name, which "./" can reach.
		return classify.Preset(value), nil
	case errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(value, `./\`):
		_, err := classify.New(classify.Preset(value))
		return nil, fmt.Errorf("%w; nor is there a file of that name", err)
	default:
		return classify.File(value), nil
	}
}

func isPreset(name string) bool {
	_, err := classify.New(classify.Preset(name))
	return err == nil
}
