package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// optionName is narrow so that a value which has run into an option's name is not echoed.
var optionName = regexp.MustCompile(`^[a-z-]{1,16}$`)

// A usageError is a mistake in the command line. It quotes no operand and no option's value,
// since either may be a secret in the wrong place, and hosts keep standard error in their logs.
type usageError string

func (e usageError) Error() string { return string(e) }

// parseError rewords an error from cobra or pflag, whose own words quote the command line.
func parseError(err error) usageError {
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return usageError(missing.Error())
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		wanted := map[string]string{"bool": "no value", "int": "a whole number", "duration": "a duration, such as 30s or 5m"}
		return usageError(fmt.Sprintf("--%s takes %s", invalid.GetFlag().Name, wanted[invalid.GetFlag().Value.Type()]))
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	switch {
	case !ok:
		return "an argument is malformed or out of place"
	case unknown.GetSpecifiedShortnames() != "":
		return "options start with two dashes; put -- before a server's command, or an operand that starts with a dash"
	case unknown.GetSpecifiedName() == "wrap":
		return `--wrap has given way to "mcpretry wrap FILE", which edits the file in place`
	case optionName.MatchString(unknown.GetSpecifiedName()):
		return usageError("unknown option --" + unknown.GetSpecifiedName())
	default:
		return "unknown option; give an option and its value as two arguments, or join them with ="
	}
}

// needsSubcommand runs in place of a subcommand that is missing or unknown.
func needsSubcommand(parent *cobra.Command, args []string) error {
	if len(args) > 0 && args[0] == "help" {
		return parent.Help()
	}
	var names []string
	for _, command := range parent.Commands() {
		if command.IsAvailableCommand() {
			names = append(names, command.Name())
		}
	}
	return usageError("the next word must be one of: " + strings.Join(names, ", "))
}

// completeWith has the shell offer these words for an option.
func completeWith(command *cobra.Command, option string, words ...string) {
	// This fails only for an option that does not exist.
	_ = command.RegisterFlagCompletionFunc(option, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
