package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/mcpretry/mcpretry/classify"
)

// rulesHelp describes --rules in a subcommand's help.
const rulesHelp = `  --rules PRESET|FILE  lay a preset (prose, codes-only, unflagged) or a YAML or
                       JSON rule file over the built-in table; repeat it, and
                       later ones win
`

// rulesFlag is the value of a repeatable --rules option.
type rulesFlag []string

func (f *rulesFlag) String() string { return strings.Join(*f, " ") }

func (f *rulesFlag) Set(value string) error {
	if value == "" {
		return errors.New("want a preset or a file")
	}
	*f = append(*f, value)
	return nil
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

// layerNamed prefers a preset to a file of the same name, which "./" can reach.
func layerNamed(value string) (classify.Layer, error) {
	if strings.ContainsAny(value, `./\`) {
		return classify.File(value), nil
	}
	_, presetErr := classify.New(classify.Preset(value))
	if presetErr == nil {
		return classify.Preset(value), nil
	}
	if _, err := os.Stat(value); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; nor is there a file of that name", presetErr)
	}
	return classify.File(value), nil
}
