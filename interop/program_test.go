package interop

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// mcpGoBinary is where TestMain builds the mcp-go server.
var mcpGoBinary string

func TestMain(m *testing.M) {
	if err := runWithServers(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithServers(m *testing.M) error {
	for _, installed := range []string{"node_modules/.bin/mcp-server-filesystem", python()} {
		if _, err := exec.LookPath(installed); err != nil {
			return fmt.Errorf("the servers are not installed; start the tests with interop/run: %w", err)
		}
	}
	dir, err := os.MkdirTemp("", "mcpretry-interop")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	mcpGoBinary = filepath.Join(dir, "mcpgo")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", mcpGoBinary, "./servers/mcpgo").CombinedOutput(); err != nil {
		return fmt.Errorf("building the mcp-go server: %w\n%s", err, output)
	}
	m.Run()
	return nil
}

func python() string {
	return cmp.Or(os.Getenv("INTEROP_PYTHON"), ".python/bin/python")
}

// A program is a server that a test may start any number of times.
type program struct {
	argv, env []string
	stderr    *os.File
}

// newProgram keeps what the program writes to standard error, and shows it if
// the test fails.
func newProgram(t *testing.T, argv []string, env ...string) program {
	stderr, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		stderr.Close()
		if text, _ := os.ReadFile(stderr.Name()); t.Failed() && len(text) > 0 {
			t.Logf("the end of the server's standard error:\n%s", text[max(0, len(text)-2000):])
		}
	})
	return program{argv, env, stderr}
}

// command passes on little of the environment, so that no proxy, token or
// telemetry setting of the developer's takes a server off loopback.
func (p program) command(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.argv[0], p.argv[1:]...)
	cmd.Env = slices.Concat(p.env, []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + filepath.Dir(p.stderr.Name()),
		"FASTMCP_CHECK_FOR_UPDATES=off",
	})
	cmd.Stderr = p.stderr
	return cmd
}
