package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/userdir"
	"github.com/mcpretry/mcpretry/internal/wrap"
)

const wrapHelp = `Edit an MCP host's config FILE so that each server in it runs behind the proxy.
Comments, layout and names stay, and the old file is backed up. With no FILE,
look for the hosts' files, and ask about each.`

// cacheFolder matches the path of a program that npx or "go run" will delete.
var cacheFolder = regexp.MustCompile(`[/\\](_npx|dlx|bunx-[^/\\]*|go-build\d*)[/\\]`)

// An editor is the command wrap or unwrap.
type editor struct {
	streams
	verb    string
	only    []string
	dryRun  bool
	backups wrap.Backups
	// plan returns a file as it is to become.
	plan func(*configfile.File) (*configfile.File, []wrap.Change, error)
	// prepare, if set, is called before a file is changed.
	prepare func() error
}

func (e *editor) command(short, long string) *cobra.Command {
	command := &cobra.Command{Use: e.verb + " [FILE]...", Short: short, Long: long}
	command.Flags().SortFlags = false
	command.Flags().StringArrayVar(&e.only, "server", nil, "change only the server with this `NAME`; repeatable")
	command.Flags().BoolVar(&e.dryRun, "dry-run", false, "show what would change, and change nothing")
	return command
}

func newWrapCommand(std streams) *cobra.Command {
	e := &editor{streams: std, verb: "wrap"}
	command := e.command("Put the servers in a host's config file behind the proxy", wrapHelp)
	var tuning proxyTuning
	tuning.registerTuning(command)
	command.RunE = func(command *cobra.Command, paths []string) error {
		flags, err := tuning.asArguments()
		if err != nil {
			return err
		}
		program, install, err := lastingPath()
		if err != nil {
			return err
		}
		e.prepare = install
		e.plan = func(file *configfile.File) (*configfile.File, []wrap.Change, error) {
			return wrap.Wrap(file, wrap.Options{Program: program, Flags: flags, Only: e.only})
		}
		return e.run(command.Context(), paths)
	}
	return command
}

func newUnwrapCommand(std streams) *cobra.Command {
	e := &editor{streams: std, verb: "unwrap"}
	command := e.command("Undo wrap, and keep any other changes to the file", "")
	e.plan = func(file *configfile.File) (*configfile.File, []wrap.Change, error) {
		return wrap.Unwrap(file, e.only, e.backups)
	}
	command.RunE = func(command *cobra.Command, paths []string) error { return e.run(command.Context(), paths) }
	return command
}

// lastingPath returns a whole path of this program, since a desktop host does not have the shell's
// PATH. A link on that PATH is kept, because it outlasts an upgrade. A program that runs from a
// cache gets a copy, which install makes.
func lastingPath() (path string, install func() error, err error) {
	running, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	if cacheFolder.MatchString(running) {
		path, err = userdir.State(filepath.Join("bin", filepath.Base(running)))
		return path, func() error {
			program, err := os.ReadFile(running)
			if copied, _ := os.ReadFile(path); err != nil || bytes.Equal(copied, program) {
				return err // Windows cannot replace a program that is running
			}
			return wrap.WriteFile(path, program, 0o700)
		}, err
	}
	if found, err := exec.LookPath(os.Args[0]); err == nil {
		running = found
	}
	path, err = filepath.Abs(running)
	return path, nil, err
}

// run edits the named files, or those that it finds and the user agrees to.
func (e *editor) run(ctx context.Context, paths []string) error {
	folder, err := userdir.State("backups")
	if err != nil {
		return err
	}
	e.backups = wrap.Backups(folder)
	agrees := func() bool { return true }
	if len(paths) == 0 {
		if paths = hostsFiles(); len(paths) == 0 {
			return errors.New("found no host's file that lists a server; name one")
		}
		in := interruptible(ctx, e.in)
		defer in.Close()
		answers := bufio.NewScanner(in)
		agrees = func() bool {
			fmt.Fprint(e.out, "Change this file? [y/N] ")
			return answers.Scan() && slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answers.Text())))
		}
	}
	exit := exitCode(exitOK)
	for _, path := range paths {
		if err := e.edit(path, agrees); err != nil {
			printError(e.err, err)
			exit = exitBadInput
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return exit
}

func (e *editor) edit(path string, agrees func() bool) error {
	file, err := configfile.Parse(path)
	if err != nil {
		return err
	}
	edited, changes, err := e.plan(file)
	if err != nil {
		return err
	}
	fmt.Fprintln(e.out, titleOf(path))
	for _, change := range changes {
		if !change.IsMade {
			change.Text = "left as it is: " + change.Text
		}
		fmt.Fprintf(e.out, "  %s: %s\n", shownName(change.Server), escapeControls(change.Text))
	}
	if bytes.Equal(edited.Bytes, file.Bytes) || e.dryRun || !agrees() {
		fmt.Fprintln(e.out, "The file was not changed.")
		return nil
	}
	if e.prepare != nil {
		if err := e.prepare(); err != nil {
			return err
		}
	}
	backup, err := e.backups.Save(e.verb, file.Document, edited.Document)
	if err == nil {
		fmt.Fprintf(e.out, "Done; restart the host for it to take effect. The old file is kept as\n  %s\n", escapeControls(backup))
	}
	return err
}

// hostsFiles returns the known hosts' files, for this user and this folder, less those with no server.
func hostsFiles() (paths []string) {
	for _, host := range configfile.Hosts() {
		for _, path := range host.Files() {
			if _, err := configfile.Parse(path); !errors.Is(err, configfile.ErrNoServers) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// titleOf returns a file's path, with the name of its host if it is in a known place.
func titleOf(path string) string {
	whole, _ := filepath.Abs(path) // without a working folder, the path stands alone
	for _, host := range configfile.Hosts() {
		if slices.Contains(host.Files(), whole) {
			path += " (" + host.Name + ")"
		}
	}
	return escapeControls(path)
}
