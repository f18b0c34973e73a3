package wrap

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/document"
)

// Unwrap returns the file with the servers that [Wrap] has changed as they were, and with whatever
// else has been edited since. Only, if set, names the servers to change.
func Unwrap(file *configfile.File, only []string, backups Backups) (*configfile.File, []Change, error) {
	edited, changes, err := each(file, only, change.unwrap)
	if original := backups.original(file); original != nil && len(only) == 0 && err == nil {
		// It may have had wrapped servers already.
		edited, _, err = Unwrap(original, nil, backups)
	}
	return edited, changes, err
}

func (c change) unwrap() (text string, isMade bool) {
	flags := flagsOf(c.Entry)
	// The line has the program and "proxy" before the flags, and "--" after them.
	serverStart := len(flags) + 3
	switch {
	case len(flags) == 0:
		return "it was not wrapped", false
	case serverStart < len(c.CommandLine()):
		c.unwrapChild(flags, serverStart)
	case c.Reach.Get(c.host.EnvKey, urlVariable).IsScalar():
		c.unwrapEndpoint(flags)
	default:
		return "it has lost its command or its URL", false
	}
	return "the host reaches it directly again", true
}

// Resolve is [configfile.File.Resolve] for the servers themselves, whether or not they are wrapped.
// A proxy in between would hide their keys, their sign-in and which of their calls may have run.
func Resolve(file *configfile.File, opts configfile.Options) (*configfile.Config, error) {
	if behind, _ := Count(file); behind == 0 || file.Format == document.YAML {
		return file.Resolve(opts)
	}
	unwrapped, _, err := each(file, nil, change.unwrap)
	if err != nil {
		return nil, err
	}
	config, err := unwrapped.Resolve(opts)
	if err == nil {
		config.File = file // whose lines are the ones that the user sees
	}
	return config, err
}

// flags are the options of a proxy that was put in by [Wrap].
type flags []string

func flagsOf(e configfile.Entry) flags {
	line := textsOf(e.CommandLine())
	if end := slices.Index(line, "--"); end >= 0 {
		line = line[:end]
	}
	if len(line) < 2 || line[1] != "proxy" || flags(line).values(hostFileFlag) == nil || !areScalars(e.CommandLine()) {
		return nil
	}
	return line[2:]
}

// values returns what follows the prefix in each flag that has it.
func (f flags) values(prefix string) (values []string) {
	for _, flag := range f {
		if value, ok := strings.CutPrefix(flag, prefix); ok {
			values = append(values, value)
		}
	}
	return values
}

// was returns what has been noted of a key, or "".
func (f flags) was(key string) string { return cmp.Or(f.values(wasFlag + key + "=")...) }

// unwrapChild drops all that comes before serverStart in the command line.
func (c change) unwrapChild(flags flags, serverStart int) {
	command, line := c.Reach.Get(c.CommandKey), c.CommandLine()
	if command.Is(document.List) {
		c.DropFirst(command, serverStart)
		return
	}
	c.Replace(command, c.Source(line[serverStart]))
	if flags.was("args") == "none" && len(line) == serverStart+1 {
		c.Delete(c.Reach, "args")
	} else {
		c.DropFirst(c.Reach.Get("args"), serverStart)
	}
}

func (c change) unwrapEndpoint(flags flags) {
	env, deleted := c.Reach.Get(c.host.EnvKey), []string{"args"}
	c.Rename(c.Reach, c.CommandKey, cmp.Or(flags.was("url"), "url"))
	c.Replace(c.Reach.Get(c.CommandKey), c.Source(env.Get(urlVariable)))
	for _, key := range configfile.TypeKeys() {
		if value := c.Reach.Get(key); value.IsScalar() && flags.was(key) != "" {
			c.Replace(value, document.Quote(flags.was(key)))
		}
	}

	var headers, fromVariables, added []document.Field
	variables := []string{}
	for _, value := range flags.values(headerFlag) {
		header, variable, _ := strings.Cut(value, "=")
		if name, isCodexs := strings.CutSuffix(variable, "?"); isCodexs {
			fromVariables = append(fromVariables, document.Field{Key: header, Source: document.Quote(name)})
		} else if env.Get(variable).IsScalar() {
			headers, variables = append(headers, document.Field{Key: header, Source: c.Source(env.Get(variable))}), append(variables, variable)
		}
	}
	switch hasOwnVariables := len(env.Members) > len(variables)+1; {
	case hasOwnVariables:
		c.Delete(env, append(variables, urlVariable)...)
		added = c.withMapping(added, c.host.HeadersKey, headers)
	case len(headers) > 0, flags.was("headers") == "empty":
		c.Delete(env, urlVariable)
		c.Rename(c.Reach, c.host.EnvKey, c.host.HeadersKey)
		for i, variable := range variables {
			c.Rename(env, variable, headers[i].Key)
		}
	default:
		deleted = append(deleted, c.host.EnvKey)
	}

	if bearer, passedOn := cmp.Or(flags.values(bearerFlag)...), c.Reach.Get("env_vars"); bearer != "" && passedOn.Is(document.List) {
		c.Rename(c.Reach, "env_vars", "bearer_token_env_var")
		c.Replace(passedOn, document.Quote(bearer))
	} else {
		deleted = append(deleted, "env_vars")
	}
	if slices.Contains(flags, noSignInFlag) {
		added = append(added, document.Field{Key: "oauth", Source: "false"})
	}
	c.InsertAfter(c.Reach, c.CommandKey, c.withMapping(added, "env_http_headers", fromVariables)...)
	c.Delete(c.Reach, deleted...)
}

// withMapping adds a member to fields, unless its mapping would be empty.
func (c change) withMapping(fields []document.Field, key string, mapping []document.Field) []document.Field {
	if len(mapping) == 0 {
		return fields
	}
	return append(fields, document.Field{Key: key, Source: c.MappingSource(mapping)})
}
