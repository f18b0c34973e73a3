package signin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/browser"

	"github.com/mcpretry/mcpretry/internal/untrusted"
)

// openPatience is how long a browser has to fail. One that was not running yet does not return
// until the user closes it.
const openPatience = 500 * time.Millisecond

var errNoBrowser = errors.New("there is no browser")

// An invitation is a sign-in's link, as the process whose turn it is shows it to the others.
type invitation struct {
	Link   string `json:"link"`
	Opened bool   `json:"opened"`
}

// show brings a link before the user, in a browser too if opens is set.
func (t *Transport) show(ctx context.Context, f *flow, shown *invitation, opens bool) error {
	// The system would start any program that has registered a link's scheme.
	link, ok := untrusted.Link(shown.Link)
	if !ok {
		return errors.New("the issuer's link is not a plain https URL")
	}
	f.link.Store(&link)
	f.shown.close()
	opened := opens && t.opts.Browser(link) == nil || shown.Opened
	shown.Opened = opened
	f.prompts.Go(func() {
		for ctx.Err() == nil {
			pasted := t.opts.Prompt(ctx, link, opened)
			if pasted == "" {
				break
			}
			if deliver(ctx, *f.link.Load(), pasted) {
				return
			}
		}
		if !opened {
			f.unattended.close()
		}
	})
	return nil
}

func (t *Transport) printLink(_ context.Context, link string, _ bool) string {
	fmt.Fprintf(os.Stderr, "To sign in to %s, open:\n%s\n", t.server.Host, link)
	return ""
}

func openBrowser(link string) error {
	result := make(chan error, 1)
	go func() { result <- runBrowser(link) }()
	select {
	case err := <-result:
		return err
	case <-time.After(openPatience):
		return nil
	}
}

// silenceBrowser keeps what a browser prints off standard output, which may carry MCP itself.
var silenceBrowser = sync.OnceFunc(func() { browser.Stdout, browser.Stderr = nil, nil })

func runBrowser(link string) error {
	if setting := os.Getenv("BROWSER"); setting != "" {
		return runNamed(setting, link)
	}
	// Without a display the system would start a text browser, on a terminal that it does not have.
	hasDisplay := os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY")+os.Getenv("WSL_DISTRO_NAME") != ""
	if runtime.GOOS == "linux" && !hasDisplay {
		return errNoBrowser
	}
	silenceBrowser()
	return browser.OpenURL(link)
}

// runNamed runs the first program in $BROWSER that is there. By custom that is a list like PATH,
// whose entries may have arguments, with %s for the link. No shell sees the link.
func runNamed(setting, link string) error {
	for _, entry := range filepath.SplitList(setting) {
		for _, words := range [][]string{{entry}, strings.Fields(entry)} {
			if len(words) == 0 {
				continue
			}
			program, err := exec.LookPath(words[0])
			if err != nil {
				continue
			}
			if i := slices.Index(words, "%s"); i > 0 {
				return exec.Command(program, slices.Replace(words, i, i+1, link)[1:]...).Run()
			}
			return exec.Command(program, append(words[1:], link)...).Run()
		}
	}
	return errNoBrowser
}
