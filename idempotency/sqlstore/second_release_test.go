package sqlstore_test

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

// restoreSecondRelease puts a journal that the second release wrote into the empty db, and
// returns the entries that the release read from it.
func restoreSecondRelease(t *testing.T, db database) (entries []idempotency.Entry) {
	listing := "9b7934e/postgres.jsonl"
	if db.Driver == "sqlite" {
		listing = "9b7934e/sqlite.jsonl"
		for _, suffix := range []string{"", "-wal"} {
			if err := os.WriteFile(db.Source+suffix, readTestdata(t, "9b7934e/sqlite.db"+suffix), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	} else {
		_, schema, _ := strings.Cut(db.Source, "search_path=")
		db.exec(t, strings.ReplaceAll(string(readTestdata(t, "9b7934e/postgres.sql")), "public.", schema+"."))
	}
	for line := range bytes.Lines(readTestdata(t, listing)) {
		var read struct {
			idempotency.Entry
			Key, JobID, Leases string
		}
		if err := json.Unmarshal(line, &read); err != nil {
			t.Fatal(err)
		}
		entry := read.Entry
		entry.Key, entry.JobID, entry.Leases = read.Key, read.JobID, read.Leases
		entry.Started = time.UnixMicro(entry.Started.UnixMicro())
		if !entry.LeaseEnd.IsZero() {
			entry.LeaseEnd = time.UnixMicro(entry.LeaseEnd.UnixMicro())
		}
		entries = append(entries, entry)
	}
	return entries
}

func TestOpensTheSecondReleasesJournalWhole(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		want := restoreSecondRelease(t, db)
		if got, err := db.mustOpen(t).List(t.Context(), "", 100); !slices.Equal(got, want) || len(got) != 11 {
			t.Errorf("List = %v, %v; want %v", got, err, want)
		}
	})
}

func TestResumesTheSecondReleasesOperations(t *testing.T) {
	// Each is sent to the given server, or to none, and under its stored key or a new one.
	resumed := map[string]struct {
		server   string
		keepsKey bool
	}{
		"charge/done": {"pay", true}, "charge/job": {"pay", true}, "charge/lost": {"pay", true}, "charge/leased": {"pay", true},
		"charge/unproven": {"pay", true}, "charge/resolved": {"pay", true}, "charge/fallback": {"spare", true},
		"charge/refused": {"pay", false}, "mail/refused": {"pay", false}, "mail/done": {}, "mail/lost": {},
	}
	onEachDatabase(t, func(t *testing.T, create func(*testing.T) database) {
		db := create(t)
		entries := restoreSecondRelease(t, db)
		journal := &idempotency.Journal{Store: db.mustOpen(t), ReplayWindow: century}
		servers := map[string]*clienttest.Server{}
		connect := func(name string) *client.Client {
			server := clienttest.NewServer(nil)
			t.Cleanup(server.Close)
			server.AddTool(clienttest.Tool{Name: "charge", TakesKey: true})
			server.AddTool(clienttest.Tool{Name: "mail"})
			servers[name] = server
			c, err := client.Connect(t.Context(), server.Dial, &client.Options{Name: name, Journal: journal})
			if err != nil {
				t.Fatal(err)
			}
			return c
		}
		group, err := client.NewGroup([]client.Member{{Client: connect("pay"), Prefix: "pay", Fallback: connect("spare")}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer group.Close()

		arguments := json.RawMessage(`{"cents":4200,"lines":[{"a":null,"b":1}],"to":"Zoë"}`)
		for _, entry := range entries {
			outcome := group.Do(client.WithOperation(t.Context(), entry.ID), &mcp.CallToolParams{Name: "pay__" + entry.Tool, Arguments: arguments})
			want := resumed[entry.ID]
			for name, server := range servers {
				wasSent, hasKey := len(server.Requests(entry.Tool)) > 0, slices.Contains(server.Keys(entry.Tool), entry.Key)
				if isHome := name == want.server; wasSent != isHome || hasKey != (isHome && want.keepsKey) {
					t.Errorf("%s ended as %v; sent to %s: %t, under its key: %t", entry.ID, outcome, name, wasSent, hasKey)
				}
				server.ClearHistory()
			}
		}
	})
}
