package wrap

import (
	"slices"
	"strings"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/document"
)

// This file turns the entry of a server with a URL into that of a program.

func (c change) wrapEndpoint(program string, args []string) {
	args = append(args, "--url-env="+urlVariable)
	if c.URLKey != "url" {
		args = append(args, wasFlag+"url="+c.URLKey)
	}
	if c.Reach.Get("oauth").AsText() == "false" {
		args = append(args, noSignInFlag)
	}
	typeArgs := c.retype()
	headerArgs, newEnv := c.moveToVariables()
	variableArgs, passedOn := c.passOnVariables()
	args = slices.Concat(args, typeArgs, headerArgs, variableArgs)

	added := slices.Concat(newEnv, passedOn)
	c.Rename(c.Reach, c.URLKey, "command")
	if c.host.ListsCommand {
		c.Replace(c.URL(), document.ListSource(quoted(slices.Insert(args, 0, program))...))
	} else {
		c.Replace(c.URL(), document.Quote(program))
		added = slices.Insert(added, 0, document.Field{Key: "args", Source: document.ListSource(quoted(args)...)})
	}
	c.InsertAfter(c.Reach, c.URLKey, added...)
	c.Delete(c.Reach, c.leftOverKeys()...)
}

// retype makes the entry's type that of a program, and returns the arguments that keep the old one.
func (c change) retype() (args []string) {
	for _, key := range configfile.TypeKeys() {
		if value := c.Reach.Get(key); value.Is(document.String) {
			c.Replace(value, document.Quote(c.host.StdioType))
			args = append(args, wasFlag+key+"="+value.Text)
			if strings.EqualFold(value.Text, "sse") {
				args = append(args, "--sse")
			}
		}
	}
	return args
}

// moveToVariables moves the URL and the headers into the entry's variables. If it has neither
// variables nor headers yet, it returns the member to add for them.
func (c change) moveToVariables() (args []string, added []document.Field) {
	env, headers := c.Reach.Get(c.host.EnvKey), c.Reach.Get(c.host.HeadersKey)
	var variables []document.Field
	for _, header := range headers.AllMembers() {
		name := "MCPRETRY_HEADER_" + unfitForVariable.ReplaceAllString(strings.ToUpper(header.Key), "_")
		for slices.ContainsFunc(variables, func(taken document.Field) bool { return taken.Key == name }) {
			name += "_"
		}
		variables = append(variables, document.Field{Key: name, Source: c.Source(header.Value)})
		args = append(args, headerFlag+header.Key+"="+name)
	}
	url := document.Field{Key: urlVariable, Source: c.Source(c.URL())}

	switch {
	case c.hasEnv():
		c.Append(env, append(variables, url)...)
	case c.headersBecomeEnv():
		// Renaming the headers where they stand keeps the comments among them.
		c.Rename(c.Reach, c.host.HeadersKey, c.host.EnvKey)
		for i, header := range headers.Members {
			c.Rename(headers, header.Key, variables[i].Key)
		}
		c.Append(headers, url)
		if len(variables) == 0 {
			args = append(args, wasFlag+"headers=empty")
		}
	default:
		added = append(added, document.Field{Key: c.host.EnvKey, Source: c.MappingSource([]document.Field{url})})
	}
	return args, added
}

// passOnVariables has Codex give the proxy the variables that it would have sent as headers itself.
func (c change) passOnVariables() (args []string, added []document.Field) {
	if !c.host.NamesVariables {
		return nil, nil
	}
	var names []string
	for _, header := range c.Reach.Get("env_http_headers").AllMembers() {
		args, names = append(args, headerFlag+header.Key+"="+header.Value.Text+"?"), append(names, c.Source(header.Value))
	}
	if bearer := c.Reach.Get("bearer_token_env_var"); bearer.Is(document.String) {
		c.Rename(c.Reach, "bearer_token_env_var", "env_vars")
		c.Replace(bearer, document.ListSource(slices.Insert(names, 0, c.Source(bearer))...))
		return append(args, bearerFlag+bearer.Text), nil
	}
	if len(names) > 0 {
		added = append(added, document.Field{Key: "env_vars", Source: document.ListSource(names...)})
	}
	return args, added
}

// leftOverKeys returns those that a wrapped endpoint may not keep: some hosts refuse a remote
// server's keys beside a command, and an editor's empty ones would come twice.
func (c change) leftOverKeys() []string {
	keys := append(slices.DeleteFunc(configfile.URLKeys(), func(key string) bool { return key == c.URLKey }), "command", "args", "oauth", "env_http_headers")
	if !c.hasEnv() {
		keys = append(keys, c.host.EnvKey)
	}
	if !c.headersBecomeEnv() {
		keys = append(keys, c.host.HeadersKey)
	}
	return keys
}

func (c change) hasEnv() bool { return len(c.Reach.Get(c.host.EnvKey).AllMembers()) > 0 }

func (c change) headersBecomeEnv() bool {
	headers := c.Reach.Get(c.host.HeadersKey)
	return !c.hasEnv() && headers.Is(document.Mapping) && (headers.Bracketed || len(headers.Members) > 0)
}
