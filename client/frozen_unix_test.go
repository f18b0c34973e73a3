//go:build unix

package client_test

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

// go-sdk's write to a frozen child never returns, and so neither does its Close.
func TestFrozenChildBlocksNeitherCallNorClose(t *testing.T) {
	t.Parallel()
	host := newStdioHost(t, newServer(t, nil), stateless)
	c := connect(t, host.dial, &client.Options{Tools: map[string]client.Tool{"send": {AttemptTimeout: time.Second}}})
	if _, err := c.ListTools(t.Context(), nil); err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "SIGSTOP", host.child().Signal(syscall.SIGSTOP), nil)
	outcome := c.Do(t.Context(), call("send", `{"text":"`+strings.Repeat("x", 1<<20)+`"}`))
	wantEnding(t, outcome, ending{classify.Stop, "timeout", 1, true})
	wantEqual(t, "Close", c.Close(), nil)
	wantEqual(t, "child was reaped", host.started()[0].ProcessState != nil, true)
}
