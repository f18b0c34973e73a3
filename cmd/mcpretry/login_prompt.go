package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/mcpretry/mcpretry/internal/configfile"
	"github.com/mcpretry/mcpretry/signin"
)

// proxySignInWait is how long the proxy's requests wait for a sign-in. Some hosts give a server
// half a minute to list its tools.
const proxySignInWait = 20 * time.Second

// useSignIn lets servers and their fallbacks sign in, and returns what must be called before the exit.
func useSignIn(opts signin.Options, servers ...*configfile.Server) (end func()) {
	for _, s := range servers {
		for ; s != nil; s = s.Fallback {
			s.UseSignIn(opts)
		}
	}
	return func() {
		for _, s := range servers {
			s.CloseSignIn()
		}
	}
}

// proxySignIn is for a process whose standard input is the host's.
func proxySignIn(log io.Writer) signin.Options {
	return signin.Options{Wait: proxySignInWait, Prompt: func(_ context.Context, link string, _ bool) string {
		fmt.Fprintf(log, "To sign in, run \"mcpretry login\" for the server, or open:\n%s\n", link)
		return ""
	}}
}

// terminalSignIn is for call and tools.
func terminalSignIn(std streams) signin.Options {
	return signin.Options{Prompt: newTerminal(std, false).prompt}
}

// A terminal shows links to sign in, and reads the addresses that the user pastes.
type terminal struct {
	out io.Writer
	// alwaysReads is false where standard input may be a script's, which is left alone unless there
	// is no browser.
	alwaysReads bool
	lines       func() <-chan string
	shown       sync.Map // of links
}

func newTerminal(std streams, alwaysReads bool) *terminal {
	return &terminal{out: std.err, alwaysReads: alwaysReads, lines: sync.OnceValue(func() <-chan string {
		lines := make(chan string)
		// A read of standard input cannot be cancelled, so this may last until the exit.
		go func() {
			defer close(lines)
			for input := bufio.NewScanner(std.in); input.Scan(); {
				if line := strings.TrimSpace(input.Text()); line != "" {
					lines <- line
				}
			}
		}()
		return lines
	})}
}

func (t *terminal) prompt(ctx context.Context, link string, opened bool) string {
	reads := t.alwaysReads || !opened
	switch _, isRepeat := t.shown.LoadOrStore(link, true); {
	case isRepeat:
		fmt.Fprintln(t.out, "That is not the address. It is the one with code= and state= in it.")
	case reads:
		fmt.Fprintf(t.out, "To sign in, open:\n%s\nIf the browser then cannot connect, paste its address here.\n", link)
	default:
		fmt.Fprintf(t.out, "Waiting for you to sign in, at:\n%s\n", link)
	}
	if !reads {
		return ""
	}
	select {
	case line := <-t.lines():
		return line
	case <-ctx.Done():
		return ""
	}
}
