package main

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
)

const stateHomeVariable = "XDG_STATE_HOME"

// proxyTuning is the options of proxy that wrap takes too.
type proxyTuning struct {
	rules       rulesFlag
	journal     string
	hostTimeout string
	serverLog   bool
}

func (t *proxyTuning) registerTuning(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&t.journal, "journal", "", "keep the calls in doubt in this SQLite `FILE`, or in\n\"memory\" (default: the config's journal, or on stdio\nmcpretry/journal.db in the user's state folder)")
	flags.StringVar(&t.hostTimeout, "host-timeout", "", "the host gives up on a call after this `TIME`, such as\n90s, or never if \"off\" (default: by its file or name)")
	flags.BoolVar(&t.serverLog, "server-log", false, "copy a child's standard error, which may hold anything")
	t.rules.register(command)
}

// timeout returns the value of --host-timeout, which is zero if that is off or was not given.
func (t *proxyTuning) timeout() (time.Duration, error) {
	timeout, err := time.ParseDuration(t.hostTimeout)
	if t.hostTimeout != "" && t.hostTimeout != "off" && (err != nil || timeout <= 0) {
		return 0, usageError(`--host-timeout takes a duration, such as 90s or 5m, or "off"`)
	}
	return timeout, nil
}

// asArguments checks the options, and returns them for a proxy that starts in another folder.
func (t *proxyTuning) asArguments() (args []string, err error) {
	_, timeoutErr := t.timeout()
	_, rulesErr := t.rules.load()
	folder, folderErr := os.Getwd()
	if err := errors.Join(timeoutErr, rulesErr, folderErr); err != nil {
		return nil, err
	}
	add := func(flag, value string, isPath bool) {
		if isPath && !filepath.IsAbs(value) {
			value = filepath.Join(folder, value)
		}
		args = append(args, "--"+flag+"="+value)
	}
	for _, layer := range t.rules {
		add("rules", layer, !isPreset(layer))
	}
	if t.journal != "" {
		add("journal", t.journal, t.journal != inMemory)
	}
	if t.hostTimeout != "" {
		add("host-timeout", t.hostTimeout, false)
	}
	if t.serverLog {
		add("server-log", "true", false)
	}
	// Hosts do not pass this variable on, and the proxy must find the same journal and tokens as the user.
	if folder := os.Getenv(stateHomeVariable); filepath.IsAbs(folder) {
		add("state-home", folder, true)
	}
	return args, nil
}
