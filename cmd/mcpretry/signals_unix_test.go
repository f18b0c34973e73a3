//go:build unix

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A family is the command as a process of its own, with a child and a grandchild.
type family struct {
	cmd *exec.Cmd
	// held is a FIFO that the grandchild holds open for as long as it lives.
	held string
}

// newFamily gives the command two servers, of which the second never answers and ignores SIGTERM.
func newFamily(t *testing.T, args ...string) *family {
	held := filepath.Join(t.TempDir(), "held")
	if err := syscall.Mkfifo(held, 0o600); err != nil {
		t.Fatal(err)
	}
	path := saveFile(t, "mcp.yaml", fmt.Sprintf(`servers:
  up: {command: sh, args: [-c, 'exec 3>"$1"; sleep 60 >&3 2>&3 & exec "$0"', %q, %q], env: {%s: serve}}
  stubborn: {command: sh, args: [-c, 'trap "" TERM; sleep 60 >"$0" 2>&1 & wait', %[2]q]}`, os.Args[0], held, serverVariable))
	f := &family{cmd: exec.CommandContext(t.Context(), os.Args[0], append(args, "--config", path)...), held: held}
	f.cmd.Env = append(os.Environ(), serverVariable+"=command", "GORACE=atexit_sleep_ms=0")
	return f
}

// start returns once there is a grandchild. Wait returns the exit code once that has ended too.
func (f *family) start(t *testing.T) (wait func() int) {
	if err := f.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	held, err := os.Open(f.held)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { held.Close() })
	return func() int {
		_ = f.cmd.Wait()
		gone := make(chan struct{})
		go func() {
			_, _ = io.Copy(io.Discard, held)
			close(gone)
		}()
		select {
		case <-gone:
		case <-time.After(20 * time.Second):
			t.Error("a grandchild was left behind")
		}
		return f.cmd.ProcessState.ExitCode()
	}
}

func TestRepeatedSignalsLeaveNoDescendant(t *testing.T) {
	t.Parallel()
	f := newFamily(t, "proxy", "--server", "stubborn")
	input, _ := f.cmd.StdinPipe()
	_, _ = io.WriteString(input, proxyHandshake)
	wait := f.start(t)
	for range 3 {
		_ = f.cmd.Process.Signal(syscall.SIGTERM)
		time.Sleep(20 * time.Millisecond)
	}
	if exit := wait(); exit != exitOK {
		t.Errorf("got exit %d", exit)
	}
}

func TestHangUpDuringAWaitPrintsTheHandle(t *testing.T) {
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("under nohup the command ignores a hang-up")
	}
	t.Parallel()
	f := newFamily(t, "call", "--wait", "--tool", "up__buy")
	var out strings.Builder
	f.cmd.Stdout = &out
	progress, _ := f.cmd.StderrPipe()
	wait := f.start(t)
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "waiting") {
			break
		}
	}
	_ = f.cmd.Process.Signal(syscall.SIGHUP)
	if exit := wait(); exit != exitUnknown || !strings.Contains(out.String(), "\njob: ") {
		t.Errorf("got %q, exit %d", &out, exit)
	}
}

func TestClosedOutputLeavesNoDescendant(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"call", "--tool", "up__echo"}, {"tools", "--json"}} {
		f := newFamily(t, args...)
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer writer.Close()
		reader.Close()
		f.cmd.Stdout, f.cmd.Stderr = writer, writer
		if exit := f.start(t)(); exit != exitOK {
			t.Errorf("%s: got exit %d", args[0], exit)
		}
	}
}
