//go:build unix

package stdio_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"go.uber.org/goleak"

	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/stdio"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m)
}

func shell(ctx context.Context, script string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
}

func start(t *testing.T, cmd *exec.Cmd) *stdio.Conn {
	t.Helper()
	conn, err := stdio.Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// printing starts a child that prints output and exits.
func printing(t *testing.T, output string) *stdio.Conn {
	t.Helper()
	path := filepath.Join(t.TempDir(), "output")
	if err := os.WriteFile(path, []byte(output), 0o600); err != nil {
		t.Fatal(err)
	}
	return start(t, exec.CommandContext(t.Context(), "cat", path))
}

// readAll describes each message in a word.
func readAll(t *testing.T, conn *stdio.Conn) string {
	var words []string
	for {
		message, err := conn.Read(t.Context())
		if err != nil {
			return strings.Join(words, " ")
		}
		words = append(words, describe(message))
	}
}

func describe(message jsonrpc.Message) string {
	response, ok := message.(*jsonrpc.Response)
	switch {
	case !ok:
		return message.(*jsonrpc.Request).Method
	case errors.Is(response.Error, rpc.ErrTooLarge):
		return fmt.Sprint("large", response.ID.Raw())
	case response.Error != nil:
		return fmt.Sprint("failed", response.ID.Raw())
	default:
		return fmt.Sprintf("ok%#v", response.ID.Raw())
	}
}

func request(id int, method, params string) *jsonrpc.Request {
	made, _ := jsonrpc.MakeID(float64(id))
	return &jsonrpc.Request{ID: made, Method: method, Params: json.RawMessage(params)}
}

const (
	one = `{"jsonrpc":"2.0","id":1,"result":{"text":"a \"}\\"}}`
	two = `{"jsonrpc":"2.0","id":2,"result":{}}`
	// ready is a notification, with which a child says how far it has come.
	ready = `echo '{"jsonrpc":"2.0","method":"ready"}'`
)

func TestFindsMessagesAmongNoise(t *testing.T) {
	for name, test := range map[string]struct{ output, want string }{
		"banner":             {"Listening on stdio {v1} \"x\n\n" + one + "\n", "ok1"},
		"JSON log":           {`{"level":"info","id":1,"error":"x"}` + "\n[1]\n42\n" + two + "\n", "ok2"},
		"message in a log":   {`{"level":"debug","sent":` + one + "}\n" + two + "\n", "ok2"},
		"BOM and CRLF":       {"\ufeff" + one + "\r\n" + two + "\r\n", "ok1 ok2"},
		"ANSI":               {"\x1b[32mready\n\x1b[0m" + one + "\x1b[0m\n", "ok1"},
		"prompt":             {"Continue? [y/N] {" + one + "\n", "ok1"},
		"binary":             {"\x00\xff{\xfe\n" + one + "\n", "ok1"},
		"no last newline":    {one + two, "ok1 ok2"},
		"batch":              {"[" + one + "," + two + "]\n", "ok1 ok2"},
		"indented":           {"{\r\n  \"jsonrpc\": \"2.0\",\n  \"id\": 1,\n  \"result\": {\n  }\n}\n", "ok1"},
		"unclosed log":       {`{"a":[` + "\n{\n  \"b\": {\n" + one + "\n{\n" + two + "\n", "ok1 ok2"},
		"shortened log":      {`sending {"jsonrpc":"2.0","id":2,"result":{"te...` + "\n" + two + "\n", "ok2"},
		"logged call":        {strings.Repeat(`> {"jsonrpc":"2.0","id":1,"method":"ask"}`+"\n", 2), "ask"},
		"malformed reply":    {`{"result":{"n":NaN,"inner":` + two + `},"jsonrpc":"2.0","id":1}` + "\n", "failed1"},
		"reply cut short":    {`{"jsonrpc":"2.0","id":1,"result":{"text":"a` + "\n" + two + "\n", "failed1 ok2"},
		"reply without ID":   {`{"jsonrpc":"2.0","id":null,"error":{"code":-32700}}` + "\n" + two, "ok2"},
		"ID as a string":     {`{"jsonrpc":"2.0","id":"1","result":{}}` + "\n", "ok1"},
		"forged size error":  {`{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"the message is over the limit of 16 MiB"}}`, "failed1"},
		"exit within a line": {one + "\n" + two[:30], "ok1"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := readAll(t, printing(t, test.output)); got != test.want {
				t.Errorf("read %q, want %q", got, test.want)
			}
		})
	}
}

func TestIgnoresEchoesOfOurMessages(t *testing.T) {
	conn := start(t, shell(t.Context(), `for i in 1 2; do read -r line; echo "received: $line"; done; printf %s "$1"`, one))
	call := request(1, "tools/call", `{}`)
	for _, message := range []jsonrpc.Message{call, &jsonrpc.Response{ID: call.ID, Error: errors.New("no")}} {
		if err := conn.Write(t.Context(), message); err != nil {
			t.Fatal(err)
		}
	}
	if got := readAll(t, conn); got != "ok1" {
		t.Errorf("read %q", got)
	}
}

func TestReplyWithoutAnIDFailsOnlyACallThatItMustMean(t *testing.T) {
	const stray = `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"parse error"}}`
	call, notification := request(1, "tools/call", `{}`), &jsonrpc.Request{Method: "notifications/initialized"}
	for want, sent := range map[string][]*jsonrpc.Request{"failed1": {call}, "": {notification, call}} {
		conn := start(t, shell(t.Context(), strings.Repeat("read -r line; ", len(sent))+`echo "$1"`, stray))
		for _, message := range sent {
			if err := conn.Write(t.Context(), message); err != nil {
				t.Fatal(err)
			}
		}
		if got := readAll(t, conn); got != want {
			t.Errorf("after %d messages read %q, want %q", len(sent), got, want)
		}
	}
}

func TestMessageNeedsNoLineFeed(t *testing.T) {
	message, err := start(t, shell(t.Context(), `printf %s "$1"; cat`, one)).Read(t.Context())
	if err != nil || describe(message) != "ok1" {
		t.Errorf("got %v, %v", message, err)
	}
}

func TestMessageOverTheLimitFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	const limit = 16 << 20
	padded := func(size int, format string) string {
		return fmt.Sprintf(format, strings.Repeat("x", size-len(format)+len("%s"))) + "\n"
	}
	conn := printing(t, padded(limit, `{"jsonrpc":"2.0","id":1,"result":"%s"}`)+
		padded(limit+1, `{"result":{"id":9,"text":"%s"},"jsonrpc":"2.0","id":"b"}`)+two)
	if got := readAll(t, conn); got != "ok1 largeb ok2" {
		t.Errorf("read %q", got)
	}
}

func TestChildsCallOverTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	conn := start(t, shell(t.Context(), `printf '{"jsonrpc":"2.0","id":7,"method":"ask","params":"'; head -c 17000000 /dev/zero; echo '"}'; head -n 1`))
	if got := readAll(t, conn); got != "failed7" {
		t.Errorf("the child was sent %q", got)
	}
}

func TestWriteToFrozenChildEndsWithItsContext(t *testing.T) {
	t.Parallel()
	// The child takes one byte, says so, and reads no more until the gate is closed.
	waiting, gate, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer waiting.Close()
	cmd := shell(t.Context(), `first=$(dd bs=1 count=1); `+ready+`; cat <&3; printf %s "$first"; cat`)
	cmd.ExtraFiles = []*os.File{waiting}
	conn := start(t, cmd)

	untilBegun, begun := context.WithCancel(t.Context())
	go func() {
		defer begun()
		_, _ = conn.Read(t.Context())
	}()
	if err := conn.Write(untilBegun, request(1, "begun", strconv.Quote(strings.Repeat("x", 1<<18)))); !errors.Is(err, context.Canceled) {
		t.Fatalf("the write that was begun gave %v", err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := conn.Write(brief, request(2, "queued", `{}`)); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("the write behind it gave %v", err)
	}

	if err := errors.Join(gate.Close(), conn.Write(t.Context(), request(3, "later", `{}`))); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"begun", "later"} {
		if message, err := conn.Read(t.Context()); err != nil || describe(message) != want {
			t.Fatalf("waiting for %s gave %v", want, err)
		}
	}
}

func TestEndsTheChildsChildren(t *testing.T) {
	const stubborn = `trap '' TERM; sleep 60 & ` + ready
	for name, test := range map[string]struct {
		script string
		end    func(conn *stdio.Conn, cancel func())
	}{
		"Close":               {`sleep 60 & ` + ready + `; cat`, func(conn *stdio.Conn, _ func()) { _ = conn.Close() }},
		"Close, TERM ignored": {stubborn + `; wait`, func(conn *stdio.Conn, _ func()) { _ = conn.Close() }},
		"Close, frozen":       {stubborn + `; kill -STOP $$; wait`, func(conn *stdio.Conn, _ func()) { _ = conn.Close() }},
		"context":             {stubborn + `; wait`, func(_ *stdio.Conn, cancel func()) { cancel() }},
		"child exits":         {stubborn, func(*stdio.Conn, func()) {}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Every descendant inherits this pipe, so it ends when the last has gone.
			lifeline, held, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer lifeline.Close()
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cmd := shell(ctx, test.script)
			cmd.ExtraFiles, cmd.Stderr = []*os.File{held}, new(bytes.Buffer)
			conn := start(t, cmd)
			_ = held.Close()
			if _, err := conn.Read(t.Context()); err != nil {
				t.Fatal(err)
			}

			test.end(conn, cancel)
			_ = lifeline.SetReadDeadline(time.Now().Add(20 * time.Second))
			if _, err := io.ReadAll(lifeline); err != nil {
				t.Errorf("a descendant lives on: %v", err)
			}
			if got := readAll(t, conn); got != "" {
				t.Errorf("read %q", got)
			}
			if err := conn.Write(t.Context(), request(1, "ping", `{}`)); err == nil {
				t.Error("a write succeeded")
			}
		})
	}
}

func TestChildIsAskedBeforeItIsKilled(t *testing.T) {
	t.Parallel()
	var log bytes.Buffer
	cmd := shell(t.Context(), `trap 'echo term >&2; exit 1' TERM; `+ready+`; cat; echo eof >&2; sleep 60 & wait`)
	cmd.Stderr = &log
	conn := start(t, cmd)
	if _, err := conn.Read(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := conn.Close(); err != nil || !slices.Equal(strings.Fields(log.String()), []string{"eof", "term"}) {
		t.Errorf("Close gave %v, and the child saw %q", err, &log)
	}
}

func TestLastWordsOutliveTheChild(t *testing.T) {
	t.Parallel()
	conn := start(t, shell(t.Context(), `printf %s "$1"; sleep 0.1; echo "$2"; exit 3`, one, two))
	time.Sleep(time.Second) // a reader that is slower than every grace
	if got := readAll(t, conn); got != "ok1 ok2" {
		t.Errorf("read %q", got)
	}
	if exit, ok := errors.AsType[*exec.ExitError](conn.Close()); !ok || exit.ExitCode() != 3 {
		t.Errorf("Close gave %v", conn.Close())
	}
}

func TestProcessThatLeftTheGroupDoesNotHoldUpTheEnd(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip(err)
	}
	var log bytes.Buffer
	cmd := shell(t.Context(), `setsid sh -c "$1" & cat`, `echo $$ >&2; `+ready+`; exec sleep 60`)
	cmd.Stderr = &log
	conn := start(t, cmd)
	_, readErr := conn.Read(t.Context())
	closeErr := conn.Close()
	pid, err := strconv.Atoi(strings.TrimSpace(log.String()))
	if err := errors.Join(readErr, closeErr, err); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Errorf("Close waited for the process to end: %v", err)
	}
}

func TestStartRefusesBadCommands(t *testing.T) {
	used := shell(t.Context(), "cat")
	start(t, used)
	missing := exec.CommandContext(t.Context(), "no-such-mcp-server")
	missing.Stderr = new(bytes.Buffer)
	for want, cmd := range map[string]*exec.Cmd{
		"nil": nil, "already been started": used, "not found": missing, "must not be set": {Stdout: io.Discard},
	} {
		if _, err := stdio.Start(cmd); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
