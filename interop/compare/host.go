package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	patience  = 10 * time.Second
	handshake = `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"compare","version":"1"}}`
	greeted   = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

var (
	errExited   = errors.New("exits")
	errNoAnswer = errors.New("no answer in 10 s")
)

// A proxy is a program that offers a URL's server on its standard input and output.
type proxy struct {
	name string
	env  []string
	argv func(url string) []string
}

// A host is a running proxy, and its host's end of the pipes.
type host struct {
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *os.File
	lines  *bufio.Reader
	lastID int
}

// start starts the proxy and makes the handshake.
func (p proxy) start(url string) (*host, error) {
	argv := p.argv(url)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = p.env
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	h := &host{cmd: cmd, in: in, out: out.(*os.File), lines: bufio.NewReaderSize(out, 1<<20)}
	if _, _, err := h.ask("initialize", handshake); err != nil {
		h.close()
		return nil, err
	}
	fmt.Fprintln(in, greeted)
	return h, nil
}

func request(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

// ask returns a request's answer, and the time until its last byte was read.
func (h *host) ask(method, params string) ([]byte, time.Duration, error) {
	h.lastID++
	line := request(h.lastID, method, params) + "\n"
	_ = h.out.SetReadDeadline(time.Now().Add(patience))
	began := time.Now()
	_, _ = io.WriteString(h.in, line) // the read shows a failure
	for {
		answer, err := h.lines.ReadBytes('\n')
		took := time.Since(began)
		var m struct{ ID int }
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, 0, errNoAnswer
		case err != nil:
			return nil, 0, errExited
		case json.Unmarshal(answer, &m) == nil && m.ID == h.lastID:
			return bytes.TrimSpace(answer), took, nil
		}
	}
}

// residentMiB returns the proxy's resident memory.
func (h *host) residentMiB() (float64, error) {
	text, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(h.cmd.Process.Pid)).Output()
	if err != nil {
		return 0, err
	}
	kiB, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
	return kiB / 1024, err
}

// cpuTime returns how long the proxy's threads have run, or zero on any system but Linux.
func (h *host) cpuTime() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", h.cmd.Process.Pid))
	for _, thread := range threads {
		text, _ := os.ReadFile(thread) // a thread that has ended adds nothing
		ran, _, _ := strings.Cut(string(text), " ")
		nanoseconds, _ := strconv.ParseInt(ran, 10, 64)
		total += time.Duration(nanoseconds)
	}
	return total
}

func (h *host) close() {
	_ = h.cmd.Process.Kill()
	_ = h.cmd.Wait()
}
