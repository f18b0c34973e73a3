package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/internal/ledger"
)

const hostileID = "x\x1b[2J\u009b\u202e\nforged\tdone"

// fillJournal stores an operation in each state, and closes the store.
func fillJournal(t *testing.T, store *sqlstore.Store) {
	defer store.Close()
	journal := &idempotency.Journal{Store: store}
	for id, report := range map[string]idempotency.Report{
		"live":    {},
		"doubt":   {State: idempotency.Pending, Code: "timeout"},
		"paid":    {State: idempotency.Done, JobID: "secret-job"},
		hostileID: {State: idempotency.Refused, Code: "\x1b]0;title\a"},
	} {
		claim, err := journal.Begin(t.Context(), idempotency.Operation{ID: id, Tool: "charge", Key: "secret-key", Server: "pay desk", Lease: true})
		if err == nil && report.State != "" {
			_, err = journal.Record(t.Context(), claim, report)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func execSQL(t *testing.T, driver, source, statement string) {
	t.Helper()
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(statement); err != nil {
		t.Fatal(err)
	}
}

// wantJournal runs the command, and looks for text in its output on success or
// in its message on failure.
func wantJournal(t *testing.T, wantExit int, text string, args ...string) (printed string) {
	t.Helper()
	out, errs, exit := runOnInput(t, "", append([]string{"journal"}, args...)...)
	where := out
	if wantExit != exitOK {
		where = errs
	}
	if exit != wantExit || !strings.Contains(where, text) {
		t.Errorf("%q gave %q, %q, exit %d; want %q, exit %d", args, out, errs, exit, text, wantExit)
	}
	for _, forbidden := range []string{"secret-key", "hunter2", "127.0.0.1", "\x1b", "\u009b", "\u202e"} {
		if strings.Contains(out+errs, forbidden) {
			t.Errorf("%q printed %q", args, forbidden)
		}
	}
	return out + errs
}

func operateJournal(t *testing.T, source ...string) {
	want := func(exit int, text, action string, args ...string) string {
		t.Helper()
		return wantJournal(t, exit, text, slices.Concat([]string{action}, source, args)...)
	}
	table := regexp.MustCompile(`\d{4}-\S+Z`).ReplaceAllString(want(exitOK, "", "list"), "TIME")
	wantTable := `ID STATE STARTED SERVER TOOL CODE JOB DOUBT
doubt crashed-or-in-doubt TIME "pay desk" charge timeout - ` + ledger.DoubtID("doubt") + `
live running TIME "pay desk" charge - - -
paid done TIME "pay desk" charge - yes -
"x\x1b[2J\u009b\u202e\nforged\tdone" refused TIME "pay desk" charge "\x1b]0;title\a" - -
`
	if got := regexp.MustCompile(" +").ReplaceAllString(table, " "); got != wantTable {
		t.Errorf("the table is\n%s", table)
	}
	if printed := want(exitOK, `"has_job":true`, "list", "--json"); strings.Contains(printed, "secret-job") {
		t.Error("a job ID was printed unasked")
	}
	want(exitOK, `"job_id":"secret-job"`, "list", "--json", "--job-ids")
	var shown shownOperation
	if err := json.Unmarshal([]byte(want(exitOK, "", "list", "--json", "--state", "refused")), &shown); shown.ID != hostileID {
		t.Errorf("the refused operation is %q, %v", shown.ID, err)
	}

	want(exitBadInput, "still at work", "resolve", "live", "refused")
	want(exitBadInput, "no such operation", "resolve", "absent", "done")
	want(exitBadInput, "only a pending one", "resolve", "paid", "refused")
	want(exitOK, "pruned 0\n", "prune", "--older-than", "90d")
	want(exitOK, `{"pruned":2}`, "prune", "--older-than", "0s", "--json")
	want(exitOK, "doubt is done: it ran\n", "resolve", ledger.DoubtID("doubt"), "ran")
	want(exitOK, `{"id":"doubt","state":"done"}`, "resolve", "doubt", "done", "--json")
	if printed := want(exitOK, "", "list", "--state", "crashed-or-in-doubt"); printed != "no operations or doubts\n" {
		t.Errorf("what is left in doubt is %q", printed)
	}
}

func TestJournalInSQLite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my journal.db")
	store, err := sqlstore.OpenSQLite(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	fillJournal(t, store)
	operateJournal(t, path)
}

func TestJournalReleasesAPlainCallThatALiveClientHolds(t *testing.T) {
	startsJob := clienttest.AfterRunning(clienttest.Reply(&mcp.CallToolResult{StructuredContent: map[string]any{"status": "submitted", "task_id": "task_1"}}))
	for _, test := range []struct {
		first          clienttest.Step
		finding, state string
	}{
		{clienttest.LoseReply(), "did_not_run", "refused"},
		{clienttest.LoseReply(), "ran", "done"},
		{startsJob, "refused", "done"},
	} {
		path := filepath.Join(t.TempDir(), "journal.db")
		store, err := sqlstore.OpenSQLite(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		server := clienttest.NewServer(nil)
		defer server.Close()
		server.AddTool(clienttest.Tool{Name: "mail"})
		server.AddTool(clienttest.Tool{Name: "get_task_status", ReadOnly: true})
		server.Script("mail", clienttest.Step{}, test.first)
		c, err := client.Connect(t.Context(), server.Dial, &client.Options{Journal: &idempotency.Journal{Store: store}})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		mail := func(to int) (runs int) {
			ctx, leave := context.WithCancel(client.WithRun(t.Context(), "chat"))
			defer leave()
			params := &mcp.CallToolParams{Name: "mail", Arguments: map[string]any{"to": to}}
			c.DoAndWait(ctx, params, &client.WaitOptions{OnProgress: func(client.Progress) { leave() }})
			return server.Executions("mail")
		}
		if runs := []int{mail(1), mail(2), mail(2)}; !slices.Equal(runs, []int{1, 2, 2}) {
			t.Fatalf("%s: the tool had run %v times", test.finding, runs)
		}

		listed := wantJournal(t, exitOK, shownInDoubt, "list", path, "--json")
		doubts, err := c.Doubts(t.Context())
		if err != nil || len(doubts) != 1 || strings.Count(listed, "\n") != 1 || gjson.Get(listed, "doubt_id").Str != doubts[0].ID {
			t.Fatalf("listed %s for %v, %v", listed, doubts, err)
		}
		wantJournal(t, exitOK, "pruned", "prune", path, "--older-than", "0s")
		wantJournal(t, exitOK, doubts[0].ID+" is "+test.state, "resolve", path, doubts[0].ID, test.finding)
		if listed := wantJournal(t, exitOK, "", "list", path); listed != "no operations or doubts\n" {
			t.Errorf("%s: still listed: %s", test.finding, listed)
		}
		if runs := mail(2); runs != 3 {
			t.Errorf("%s: the repeat is still held", test.finding)
		}
	}
}

func TestJournalIsTheProxysByDefault(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	server := clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "pay"})
	server.Script("pay", clienttest.LoseReply())
	endpoint := httptest.NewServer(server)
	defer endpoint.Close()
	pay := func() (told string) {
		told, _, _ = runOnInput(t, proxyHandshake+proxyCall(1, "pay"), "proxy", "--url", endpoint.URL)
		return told
	}

	id := regexp.MustCompile(`doubt_[a-z0-9]+`).FindString(pay())
	if pay(); id == "" || server.Executions("pay") != 1 {
		t.Fatalf("the doubt is %q, and the tool ran %d times", id, server.Executions("pay"))
	}
	wantJournal(t, exitOK, id, "list")
	wantJournal(t, exitOK, id+" is refused", "resolve", id, "did_not_run")
	if told := pay(); server.Executions("pay") != 2 {
		t.Errorf("the repeat is still held: %s", told)
	}
}

func TestJournalInPostgres(t *testing.T) {
	server := os.Getenv("MCPRETRY_TEST_POSTGRES")
	if server == "" {
		t.Skip("MCPRETRY_TEST_POSTGRES is not set")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	execSQL(t, "pgx", server, "CREATE SCHEMA "+schema)
	defer execSQL(t, "pgx", server, "DROP SCHEMA "+schema+" CASCADE")
	for pair, cause := range map[string]string{
		"dbname=hunter2": "no database of that name", "user=hunter2": "user or password", "sslmode=require": "sslmode", "search_path=" + schema: "no mcpretry journal",
	} {
		t.Setenv("JOURNAL", server+" "+pair)
		wantJournal(t, exitBadInput, cause, "list", "--postgres-env", "JOURNAL")
	}
	execSQL(t, "pgx", server, "DROP SCHEMA "+schema+"; CREATE SCHEMA "+schema) // fails if a table was made

	t.Setenv("JOURNAL", server+" search_path="+schema)
	store, err := sqlstore.OpenPostgres(t.Context(), os.Getenv("JOURNAL"))
	if err != nil {
		t.Fatal(err)
	}
	fillJournal(t, store)
	operateJournal(t, "--postgres-env", "JOURNAL")
}

func TestJournalLeavesOtherFilesAlone(t *testing.T) {
	dir := t.TempDir()
	foreign := filepath.Join(dir, "shop.db")
	execSQL(t, "sqlite", foreign, "CREATE TABLE orders (id TEXT)")
	for path, cause := range map[string]string{
		filepath.Join(dir, "absent.db"): "absent.db",
		foreign:                         "no mcpretry journal",
		saveFile(t, "empty.db", ""):     "no mcpretry journal",
		saveFile(t, "notes.txt", strings.Repeat("notes\n", 100)): "not a database",
		dir: "not a regular file",
	} {
		before, _ := os.ReadFile(path)
		wantJournal(t, exitBadInput, cause, "list", path)
		wantJournal(t, exitBadInput, cause, "prune", path, "--older-than", "1d")
		if after, _ := os.ReadFile(path); !bytes.Equal(after, before) {
			t.Errorf("%s was changed", path)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the directory now holds %v", files)
	}
}

func TestJournalDoesNotMigrate(t *testing.T) {
	released, err := os.ReadFile("../../idempotency/sqlstore/testdata/sqlite.db")
	if err != nil {
		t.Fatal(err)
	}
	path := saveFile(t, "journal.db", string(released))
	wantJournal(t, exitOK, "crashed-or-in-doubt", "list", path)
	if after, _ := os.ReadFile(path); !bytes.Equal(after, released) {
		t.Error("listing changed the file")
	}
	wantJournal(t, exitOK, "is refused", "resolve", path, "mail/pending 'заказ'", "refused")
	wantJournal(t, exitOK, "pruned 0", "prune", path, "--older-than", "36500d")
	if printed := wantJournal(t, exitOK, "", "list", path); !strings.Contains(printed, "schema version 1") {
		t.Errorf("the journal was migrated: %s", printed)
	}
}

func TestJournalCommandLines(t *testing.T) {
	// The server hangs up on every connection.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	address := "postgres://app:hunter2@" + listener.Addr().String() + "/shop"
	t.Setenv("DOWN", address)
	t.Setenv("BAD", "postgres://app:hunter2@[bad")
	t.Setenv("EMPTY", "")

	wantJournal(t, exitOK, "Usage", "--help")
	wantJournal(t, exitOK, "Usage", "prune", "--help")
	wantJournal(t, exitUsage, "list, prune, resolve")
	wantJournal(t, exitUsage, "list, prune, resolve", address)
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	wantJournal(t, exitOK, "", "list")
	wantJournal(t, exitBadInput, "journal.db", "resolve", "doubt_a", "ran")
	wantJournal(t, exitUsage, "the name of", "prune", "--postgres-env=", "--older-than", "1d")
	wantJournal(t, exitUsage, "--postgres-env", "list", address)
	wantJournal(t, exitUsage, "--postgres-env", "list", "user=app password=hunter2")
	wantJournal(t, exitUsage, "not its value", "list", "--postgres-env", address)
	wantJournal(t, exitUsage, "one journal", "list", "j.db", address)
	wantJournal(t, exitUsage, "--state must be", "list", "j.db", "--state", "stuck")
	wantJournal(t, exitUsage, "give an ID", "resolve", "j.db", "op")
	wantJournal(t, exitUsage, "if it ran", "resolve", "j.db", "op", "pending")
	wantJournal(t, exitUsage, "--older-than", "prune", "j.db")
	wantJournal(t, exitBadInput, "EMPTY is not set", "list", "--postgres-env", "EMPTY")
	wantJournal(t, exitBadInput, "not a valid URL", "list", "--postgres-env", "BAD")
	wantJournal(t, exitBadInput, "cannot reach the PostgreSQL database in DOWN", "list", "--postgres-env", "DOWN")
}

func TestParseAge(t *testing.T) {
	for text, want := range map[string]time.Duration{"90d": 90 * 24 * time.Hour, "1.5d": 36 * time.Hour, "1h30m": 90 * time.Minute, "0": 0} {
		if got, ok := parseAge(text); got != want || !ok {
			t.Errorf("parseAge(%q) = %v, %v", text, got, ok)
		}
	}
	for _, text := range []string{"", "90", "d", "-1d", "-1h", "1h2d", "3 months", "200000d"} {
		if got, ok := parseAge(text); ok {
			t.Errorf("parseAge(%q) = %v", text, got)
		}
	}
}
