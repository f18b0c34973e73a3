package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/internal/untrusted"
	"github.com/mcpretry/mcpretry/signin"
)

const (
	loginHelp = `Sign in to a server with OAuth. The browser is $BROWSER, if that is set. If it is
on another machine, open the link there, and paste here the address that it ends
at. The proxy, call and tools share the tokens, and also sign in when they must.

` + accountHelp
	accountHelp = `SERVER is a URL, or --config FILE for all its servers with a URL, or
--config FILE NAME for one.`
)

// An accountAction does login's or logout's work for one server, and says what came of it.
type accountAction func(context.Context, *signin.Transport) (news string, err error)

func newLoginCommand(std streams) *cobra.Command {
	command := &cobra.Command{Use: "login [flags] SERVER", Short: "Sign in to a server", Long: loginHelp}
	return withAccountAction(command, std, func(ctx context.Context, account *signin.Transport) (string, error) {
		return "signed in", account.Login(ctx)
	})
}

func newLogoutCommand(std streams) *cobra.Command {
	command := &cobra.Command{Use: "logout [flags] SERVER", Short: "Remove a server's tokens", Long: "Remove a server's tokens from this machine.\n\n" + accountHelp}
	return withAccountAction(command, std, func(ctx context.Context, account *signin.Transport) (string, error) {
		found, err := account.Logout(ctx)
		if !found {
			return "was not signed in", err
		}
		return "signed out", err
	})
}

func withAccountAction(command *cobra.Command, std streams, act accountAction) *cobra.Command {
	var f serverFlags
	f.register(command)
	command.Args = cobra.MaximumNArgs(1)
	command.RunE = func(command *cobra.Command, args []string) error {
		servers, err := f.accounts(args)
		if err != nil {
			return err
		}
		opts := signin.Options{Prompt: newTerminal(std, true).prompt}
		var failures []error
		for _, s := range servers {
			news, err := "", errNoSignIn
			if account := s.UseSignIn(opts); account != nil {
				news, err = act(command.Context(), account)
				s.CloseSignIn()
			}
			if hasNone := errors.Is(err, errNoSignIn) || errors.Is(err, signin.ErrNoOAuth); hasNone && len(servers) > 1 {
				news, err = "has no sign-in", nil
			}
			name := untrusted.Clean(s.Name, maxShownError)
			if s.Name == "" {
				name = s.URL.Host
			}
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", name, err))
				continue
			}
			fmt.Fprintf(std.out, "%s: %s\n", name, news)
		}
		return errors.Join(failures...)
	}
	return command
}

var errNoSignIn = errors.New("it does not sign in: it is a program, or has an Authorization header, or has OAuth turned off")

// accounts returns the servers that login's or logout's options and argument name.
func (f *serverFlags) accounts(args []string) ([]*configfile.Server, error) {
	switch {
	case len(args) == 1 && f.config != "":
		f.only = append(f.only, args[0])
	case len(args) == 1 && f.url == "" && strings.Contains(args[0], "://"):
		f.url = args[0]
	case len(args) == 1, f.url+f.urlEnv+f.config == "":
		return nil, usageError("give the server's URL, or --config FILE and its name")
	}
	if err := f.check(nil); err != nil {
		return nil, err
	}
	config, err := f.load(nil, nil)
	if err != nil {
		return nil, err
	}
	return config.Servers, nil
}
