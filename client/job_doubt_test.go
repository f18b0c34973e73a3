package client_test

import (
	"context"
	"errors"
	"strings"
	"sync"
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
		server.AddTool(clienttest.Tool{Name: "render", Idempotent: true, Run: returning(`{"render":{"id":"r"}}`)})
		server.Script("render", clienttest.LoseReply())
		c, ctx := connect(t, server.Dial, opts), client.WithRun(t.Context(), "run")
		wantEnding(t, c.DoAndWait(ctx, call("render", ""), nil), stoppedInDoubt("invalid_input", 2))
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
			// Without a wait, only an answer that is nothing but an error is a failure.
			wantEqual(t, "failed without a wait", c.Do(anew(t), call(test.tool, "")).Err() != nil, strings.HasPrefix(name, "failed"))
		})
	}
	bubble(t, "no seller", func(t *testing.T) {
		server := newServer(t, nil)
		server.AddTool(clienttest.Tool{Name: "log_event", Run: returning(`{"status":"rejected"}`)})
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

func TestWorkerWithoutTheDescriptionTakesNoJobForASuccess(t *testing.T) {
	for status, want := range map[string]ending{
		`{"phase":"cutting"}`: stoppedInDoubt(client.CodeJobUnsupported, 0),
		`{"phase":"broken"}`:  stoppedInDoubt(client.CodeJobUnsupported, 0),
		`{"phase":"ready"}`:   succeeded(1),
	} {
		bubble(t, status, func(t *testing.T) {
			server, opts := newRenderer(t, status)
			ctx := client.WithOperation(t.Context(), "op")
			brief, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			connect(t, server.Dial, opts).DoAndWait(brief, call("render", ""), nil)
			before, _ := opts.Journal.Get(ctx, "op")

			o := connect(t, server.Dial, &client.Options{Journal: opts.Journal}).DoAndWait(ctx, call("render", ""), nil)
			wantEnding(t, o, want)
			after, _ := opts.Journal.Get(ctx, "op")
			if o.JobID() != "r 1" || after.JobID != "r 1" || after.Code != before.Code {
				t.Errorf("the job is %q, and the journal has %q and %q in place of %q", o.JobID(), after.JobID, after.Code, before.Code)
			}
		})
	}
}

func TestAlreadyDoneDoesNotSayThatAJobSucceeded(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"cutting"}`)
		server.AddTool(clienttest.Tool{Name: "render", Run: returning(`{"render":{"id":"r"}}`)})
		c, ctx := connect(t, server.Dial, opts), client.WithOperation(t.Context(), "op")
		c.Do(ctx, call("render", ""))
		o := c.Do(ctx, call("render", ""))
		if text := textOf(o.Result); o.Code != client.CodeAlreadyDone || !strings.Contains(text, "may still be running") {
			t.Errorf("got %v, with the text %q", o, text)
		}
	})
}

func TestWaitThatIsCutShortLeavesAnotherWorkersNews(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"ready"}`)
		ctx := client.WithOperation(t.Context(), "op")
		// The first worker gives up before the 20 seconds that it was told to wait.
		brief, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		first, second := connect(t, server.Dial, opts), connect(t, server.Dial, opts)
		var workers sync.WaitGroup
		workers.Go(func() { first.DoAndWait(brief, call("render", ""), nil) })
		time.Sleep(time.Second)
		wantEnding(t, second.DoAndWait(ctx, call("render", ""), nil), succeeded(0))
		workers.Wait()
		if entry, _ := opts.Journal.Get(ctx, "op"); entry.Code != "job_succeeded" {
			t.Errorf("the journal has the code %q", entry.Code)
		}
	})
}
