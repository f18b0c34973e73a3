package main

import (
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/dial"
	"github.com/mcpretry/mcpretry/internal/wrap"
)

// variableName is narrow so that a token given in a name's place is not echoed.
var variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)

// serverHelp describes SERVER in a subcommand's help.
const serverHelp = `SERVER is --config FILE, or --url URL, or -- COMMAND [ARG]... for a program that
speaks over its standard input and output.`

// serverFlags are the options that say how to reach the servers.
type serverFlags struct {
	config  string
	only    []string
	url     string
	urlEnv  string
	sse     bool
	oauth   oauthFlags
	headers []headerSource
	// allowsEmptyHeaders lets the variable of a --header-env be set to nothing.
	allowsEmptyHeaders bool
}

type headerSource struct {
	name, prefix, variable string
}

func (f *serverFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.config, "config", "", "the servers in an MCP host's config `FILE`")
	flags.StringArrayVar(&f.only, "server", nil, "of those, only the one with this `NAME`; repeatable")
	flags.StringVar(&f.url, "url", "", "the `URL` of an endpoint of streamable HTTP")
	flags.StringVar(&f.urlEnv, "url-env", "", "the same, in the variable `VAR`, if it holds a secret")
	flags.BoolVar(&f.sse, "sse", false, "it speaks the older SSE transport instead")
	defer f.oauth.register(flags) // the help lists them last
	// These cannot fail. Their values are checked once it is known that there is a URL.
	flags.Func("bearer-env", "send the value of the variable `VAR` as a bearer token", func(variable string) error {
		f.headers = append(f.headers, headerSource{"Authorization", "Bearer ", variable})
		return nil
	})
	flags.Func("header-env", "with `NAME=VAR`, send that header; with NAME=VAR?, only\nif the variable is set; repeatable", func(value string) error {
		name, variable, _ := strings.Cut(value, "=")
		f.headers = append(f.headers, headerSource{name, "", variable})
		return nil
	})
}

// check returns the mistake in usage, if there is one. Command is what followed "--".
func (f *serverFlags) check(command []string) error {
	if f.urlEnv != "" && f.url == "" {
		if f.url = strings.TrimSpace(os.Getenv(f.urlEnv)); f.url == "" {
			return unsetVariable(f.urlEnv)
		}
	}
	ways := 0
	for _, given := range []bool{f.config != "", f.url != "", len(command) > 0} {
		if given {
			ways++
		}
	}
	switch {
	case ways != 1:
		return usageError("give either --url URL or -- COMMAND or --config FILE")
	case f.config == "" && len(f.only) > 0:
		return usageError("--server needs --config")
	case f.config != "" && len(f.headers) > 0:
		return usageError(`headers need --url; a config file has them under "headers"`)
	case f.url == "" && len(f.headers) > 0:
		return usageError("headers need --url; a command inherits the environment")
	case f.url == "" && f.sse:
		return usageError("--sse needs --url")
	case f.url == "" && f.oauth.areGiven():
		return usageError(`the options for signing in need --url; a config file has them under "oauth"`)
	case f.url == "":
		return nil
	}
	_, err := f.endpoint()
	return err
}

// load returns the servers that checked options name, with rules laid over any in the
// file. Without a file there is one server, and its name is empty.
func (f *serverFlags) load(command []string, rules rulesFlag) (*configfile.Config, error) {
	if f.config != "" {
		file, err := configfile.Parse(f.config)
		if err != nil {
			return nil, err
		}
		return f.resolve(file, rules)
	}

	var s *configfile.Server
	var err error
	if f.url == "" {
		s = &configfile.Server{Type: configfile.Stdio, Command: strings.TrimSpace(command[0]), Args: command[1:]}
	} else if s, err = f.endpoint(); err != nil {
		return nil, err
	}
	s.Options.Rules, err = rules.load()
	return &configfile.Config{Servers: []*configfile.Server{s}}, err
}

// resolve returns the chosen servers of a file.
func (f *serverFlags) resolve(file *configfile.File, rules rulesFlag) (*configfile.Config, error) {
	layers, err := rules.layers()
	if err != nil {
		return nil, err
	}
	return wrap.Resolve(file, configfile.Options{Only: f.only, Rules: layers})
}

func (f *serverFlags) endpoint() (*configfile.Server, error) {
	endpoint, ok := dial.ParseURL(f.url)
	if !ok {
		return nil, usageError("--url must be an http:// or https:// URL")
	}
	oauth, err := f.oauth.resolve()
	if err != nil {
		return nil, err
	}
	s := &configfile.Server{Type: configfile.HTTP, URL: endpoint, Header: http.Header{}, OAuth: oauth}
	if f.sse {
		s.Type = configfile.SSE
	}
	for _, source := range f.headers {
		if err := source.addTo(s.Header, f.allowsEmptyHeaders); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (h headerSource) addTo(header http.Header, allowsEmpty bool) error {
	variable, isOptional := strings.CutSuffix(h.variable, "?")
	value, isSet := os.LookupEnv(variable)
	value = strings.TrimSpace(value)
	// A scheme such as Bearer with nothing after it is always a mistake.
	mayBeEmpty := allowsEmpty && isSet && h.prefix == ""
	switch {
	case variable == "":
		return usageError("--header-env wants NAME=VAR, and --bearer-env wants VAR")
	case value == "" && isOptional:
		return nil
	case value == "" && !mayBeEmpty:
		return unsetVariable(variable)
	}
	if isOptional || h.prefix != "" {
		header.Del(h.name) // these outrank a plain header, as in Codex
	}
	if err := configfile.AddHeader(header, h.name, h.prefix+value); err != nil {
		return usageError(err.Error())
	}
	return nil
}

func unsetVariable(name string) error {
	if !variableName.MatchString(name) {
		return usageError("an environment variable is not set; give its name, not its value")
	}
	return usageError("the environment variable " + name + " is not set")
}
