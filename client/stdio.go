package client

import (
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/dial"
)

// StdioTransport returns a transport that starts cmd and speaks to it over its
// standard input and output, which must not be set. A command runs once, so make a
// new one for each dial. Unlike [mcp.CommandTransport]:
//
//   - It skips banners, prompts and log lines on the child's standard output.
//   - It shows the client a call's progress, questions and rounds.
//   - A reply that is malformed or over 16 MiB fails only the call that it answers.
//   - A call to a child that has stopped reading returns when its context ends.
//   - It ends the child's own children too, when the session is closed, the child
//     exits or the command's context ends. The child's input is closed, SIGTERM
//     follows after half a second, and SIGKILL a second later. On Windows they are
//     killed after the half second.
//
// On Unix the child leads a process group of its own, so it cannot prompt on the
// terminal and does not get its Ctrl-C. Close the session when the program is
// interrupted.
func StdioTransport(cmd *exec.Cmd) mcp.Transport { return dial.Stdio(cmd) }
