package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

func TestWaitThatOutlastsItsKeyInvitesNoRepeat(t *testing.T) {
	for wait, class := range map[time.Duration]classify.Class{time.Minute: classify.RetrySameCall, 61 * time.Minute: classify.Stop} {
		bubble(t, wait.String(), func(t *testing.T) {
			server := newSeller(t, honoursKeys)
			server.AddTool(clienttest.Tool{Name: "get_task_status", Run: returning(`{"status":"submitted"}`)})
			o := connect(t, server.Dial, nil).DoAndWait(limitedTo(t, wait), call(buy, ""), nil)
			wantEnding(t, o, ending{class, client.CodeJobRunning, 1, true})
		})
	}
}

func TestFailedJobSettlesOnlyItsOwnSends(t *testing.T) {
	const failed = `{"phase":"broken","why":"invalid_input: the scene is taken"}`
	bubble(t, "the lost send may have started another job", func(t *testing.T) {
		server, opts := newRenderer(t, failed)
		server.AddTool(clienttest.Tool{Name: "render", Run: returning(`{"render":{"id":"r"}}`)})
		server.Script("render", clienttest.LoseReply())
		c, ctx := connect(t, server.Dial, opts), client.WithRun(t.Context(), "run")
		c.DoAndWait(ctx, call("render", ""), nil)
		c.Do(ctx, call("read", ""))
		wantEnding(t, c.DoAndWait(ctx, call("render", ""), nil), stoppedInDoubt("invalid_input", 1))
	})
	bubble(t, "the key makes it one job", func(t *testing.T) {
		server, opts := newRenderer(t, failed)
		server.Script("render", clienttest.LoseReply())
		o := connect(t, server.Dial, opts).DoAndWait(t.Context(), call("render", ""), nil)
		wantEnding(t, o, ending{classify.FixAndRetry, "invalid_input", 2, false})
	})
}

func TestJobWithoutAnIDStaysLost(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server := newTaskServer(t, stateless)
		server.id = ""
		c, ctx := connect(t, server.overHTTP(newSDKClient(nil)), nil), client.WithOperation(t.Context(), "op")
		wantEnding(t, c.DoAndWait(ctx, call("research", ""), nil), stoppedInDoubt(client.CodeJobLost, 1))
		wantEnding(t, c.DoAndWait(ctx, call("research", ""), nil), stoppedInDoubt(client.CodeJobLost, 0))
	})
}

// A tiringStore answers only so many reads.
type tiringStore struct {
	idempotency.MemoryStore
	reads int
}

func (s *tiringStore) Get(ctx context.Context, id string) (idempotency.Entry, error) {
	if s.reads--; s.reads < 0 {
		return idempotency.Entry{}, errors.New("the database is away")
	}
	return s.MemoryStore.Get(ctx, id)
}

func TestJobThatTheJournalCannotNameIsNoSuccess(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"cutting"}`)
		server.AddTool(clienttest.Tool{Name: "render", Run: returning(`{"render":{"id":"r"}}`)})
		store := &tiringStore{reads: 100}
		opts.Journal.Store = store
		c, ctx := connect(t, server.Dial, opts), client.WithOperation(t.Context(), "op")
		c.Do(ctx, call("render", ""))
		store.reads = 1
		wantEnding(t, c.DoAndWait(ctx, call("render", ""), nil), stoppedInDoubt(client.CodeJournalFailed, 0))
	})
}

func TestSellersAnswerWithoutATaskID(t *testing.T) {
	for name, test := range map[string]struct {
		tool, answer string
		want         ending
	}{
		"rejected":        {buy, `{"status":"rejected","reason":"Not this brand."}`, ending{classify.Stop, client.CodeJobFailed, 1, false}},
		"failed":          {buy, `{"status":"failed","errors":[{"code":"BUDGET_TOO_LOW"}]}`, ending{classify.FixAndRetry, "BUDGET_TOO_LOW", 1, false}},
		"failed, no code": {buy, `{"status":"failed"}`, stoppedInDoubt(client.CodeJobFailed, 1)},
		"submitted":       {buy, `{"status":"submitted"}`, stoppedInDoubt(client.CodeJobLost, 1)},
		"blocked":         {buy, `{"status":"input-required"}`, stoppedInDoubt(client.CodeJobBlocked, 1)},
		"completed":       {buy, `{"status":"completed","errors":[{"code":"BUDGET_TOO_LOW"}]}`, succeeded(1)},
		"a buy's status":  {buy, `{"status":"canceled","media_buy_id":"b1"}`, succeeded(1)},
		"another tool":    {"read", `{"status":"rejected"}`, succeeded(1)},
	} {
		bubble(t, name, func(t *testing.T) {
			server := newSeller(t, honoursKeys)
			server.Script(test.tool, times(2, jsonText(test.answer))...)
			c := connect(t, server.Dial, nil)
			o := c.DoAndWait(t.Context(), call(test.tool, ""), nil)
			wantEnding(t, o, test.want)
			wantEqual(t, "the result", textOf(o.Result), test.answer)
			wantEnding(t, c.Do(t.Context(), call(test.tool, "")), succeeded(1))
		})
	}
	bubble(t, "no seller", func(t *testing.T) {
		server := newServer(t, nil)
		server.AddTool(clienttest.Tool{Name: "log_event", Run: returning(`{"status":"failed"}`)})
		wantEnding(t, connect(t, server.Dial, nil).DoAndWait(t.Context(), call("log_event", ""), nil), succeeded(1))
	})
	bubble(t, "in an operation", func(t *testing.T) {
		server := newSeller(t, honoursKeys)
		server.Script(buy, times(2, jsonText(`{"status":"rejected","reason":"Not this brand."}`))...)
		c, ctx := connect(t, server.Dial, nil), client.WithOperation(t.Context(), "op")
		for range 2 {
			wantText(t, c.DoAndWait(ctx, call(buy, ""), nil), client.CodeJobFailed, "Not this brand.")
		}
		wantEqual(t, "keys", len(server.Keys(buy)), 1)
		time.Sleep(2 * time.Hour)
		wantEnding(t, c.DoAndWait(ctx, call(buy, ""), nil), stoppedInDoubt(client.CodeJobLost, 0))
	})
}
