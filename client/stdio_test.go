//go:build unix

package client_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/rpc"
)

func TestStdioSessionOutlivesAHugeReply(t *testing.T) {
	script := strings.Replace(chattyServer, "case $line in", `case $line in
	*'"dump"'*)
		id=${line#*'"id":'}
		printf '{"result":{"text":"'; head -c 17000000 /dev/zero; echo '"},"jsonrpc":"2.0","id":'"${id%%,*}}"
		continue ;;`, 1)
	transport := client.StdioTransport(exec.CommandContext(t.Context(), "sh", "-c", script))
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()

	_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "dump"})
	if !errors.Is(err, rpc.ErrTooLarge) {
		t.Errorf("the huge reply gave %v", err)
	}
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "greet"}); err != nil {
		t.Errorf("the next call gave %v", err)
	}
}

func TestStdioTransportKeepsTheCauseOfAFailedStart(t *testing.T) {
	conn, err := client.StdioTransport(exec.CommandContext(t.Context(), "no-such-mcp-server")).Connect(t.Context())
	if conn != nil || !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("got %v, %v", conn, err)
	}
}
