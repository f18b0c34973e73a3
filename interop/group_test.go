package interop

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/config"
)

// One agent loop runs over three servers from one file. Halfway, one is killed in the middle
// of a call, and later another is killed between calls.
func TestAgentLoopOverOneConfigFile(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	kill := func(server string) {
		text, _ := os.ReadFile(filepath.Join(scratch, server+".pid"))
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			t.Errorf("%s left no process ID", server)
			return
		}
		if process, err := os.FindProcess(pid); err != nil || process.Kill() != nil {
			t.Errorf("%s could not be killed", server)
		}
	}
	killOnce := sync.OnceFunc(func() { kill("everything") })
	group, err := config.Open(t.Context(), "testdata/mcp.json", &config.Options{
		LookupEnv: func(name string) (string, bool) { return scratch, name == "SCRATCH" },
		ListWait:  time.Minute, // other tests are starting servers too
		MCPClient: mcp.NewClient(testClient, &mcp.ClientOptions{
			ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { killOnce() },
		}),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer group.Close()

	note := filepath.Join(scratch, "note.txt")
	entity := arguments{"entities": []arguments{{"name": "Ada", "entityType": "person", "observations": []string{"likes tea"}}}}
	long := arguments{"duration": 60, "steps": 600}
	success := ending{class: classify.Success}
	ctx := client.WithRun(t.Context(), "conversation")
	for _, turn := range []struct {
		killFirst, tool string
		args            arguments
		want            ending
		modelReads      string
	}{
		{"", "files__write_file", arguments{"path": note, "content": "tea"}, success, "note.txt"},
		{"", "memory__create_entities", entity, success, "Ada"},
		{"", "everything__echo", arguments{"message": "before"}, success, "before"},
		{"", "files__read_text_file", arguments{}, ending{class: classify.FixAndRetry}, "files__read_text_file"},
		{"", "everything__trigger-long-running-operation", long, ending{classify.Stop, client.CodeConnectionLost, 1, true}, "may have run"},
		{"", "files__read_text_file", arguments{"path": note}, success, "tea"},
		{"", "everything__trigger-long-running-operation", long, ending{classify.Stop, client.CodeCallInDoubt, 0, true}, "may have run"},
		{"", "everything__echo", arguments{"message": "after"}, success, "after"},
		{"memory", "memory__read_graph", arguments{}, success, "likes tea"},
	} {
		if turn.killFirst != "" {
			kill(turn.killFirst)
		}
		list, err := group.ListTools(ctx, nil)
		if err != nil || !slices.ContainsFunc(list.Tools, func(tool *mcp.Tool) bool { return tool.Name == turn.tool }) {
			t.Fatalf("%s is not listed: %v; health: %v", turn.tool, err, group.Health())
		}
		outcome := group.Do(ctx, &mcp.CallToolParams{Name: turn.tool, Arguments: turn.args, Meta: mcp.Meta{"progressToken": turn.tool}})
		expect(t, outcome, turn.want)
		expectModelReads(t, outcome, turn.modelReads)
	}
}
