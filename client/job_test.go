package client_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
)

// jsonText answers with JSON in a text, and no structured content.
func jsonText(text string) clienttest.Step {
	return clienttest.Reply(&mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}})
}

func returning(text string) func(json.RawMessage) map[string]any {
	return func(json.RawMessage) (content map[string]any) {
		_ = json.Unmarshal([]byte(text), &content)
		return content
	}
}

// newRenderer has a keyed tool that starts a job, whose last status is given.
func newRenderer(t *testing.T, last string) (*clienttest.Server, *client.Options) {
	server := newServer(t, nil)
	server.AddTool(clienttest.Tool{Name: "render", TakesKey: true, Run: returning(`{"render":{"id":"r 1"},"again_in":20}`)})
	server.AddTool(clienttest.Tool{Name: "look", ReadOnly: true, Run: returning(last)})
	return server, &client.Options{Journal: new(idempotency.Journal), Tools: map[string]client.Tool{"render": {Job: &client.JobDescription{
		ID: "render.id", StatusTool: "look", IDArgument: "id", State: "phase", Result: "output", Error: "why", Percent: "pc", PollAfter: "again_in",
		Succeeded: []string{"ready"}, Failed: []string{"broken"},
	}}}}
}

func TestDescribedJobIsFollowed(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"READY","output":{"url":"film"}}`)
		server.Script("look", errorText("not_found: too soon"), jsonText(`{"phase":"cutting","pc":40,"again_in":"3"}`), clienttest.Fail("wait_busy"), clienttest.Hang())
		var seen []string
		o := connect(t, server.Dial, opts).DoAndWait(t.Context(), call("render", ""), &client.WaitOptions{OnProgress: func(p client.Progress) {
			seen = append(seen, fmt.Sprintf("%s %v %s %v", p.State, p.Percent, p.Trouble.Code, p.Next))
			if p.Percent == 40 {
				server.Restart()
			}
		}})
		wantEnding(t, o, succeeded(1))
		wantEqual(t, "the result", textOf(o.Result), `{"url":"film"}`)
		wantEqual(t, "progress", strings.Join(seen, ","), " 0  20s, 0 not_found 20s,cutting 40  3s,cutting 40 wait_busy 3s,cutting 40 timeout 3s")
		wantEqual(t, "a poll", string(server.Requests("look")[0]), `{"id":"r 1"}`)
		wantEqual(t, "submissions", len(server.Requests("render")), 1)
	})
}

func TestNumericJobIDGoesBackAsANumber(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"ready"}`)
		opts.Tools["render"].Job.NumericID = true
		server.Script("render", jsonText(`{"render":{"id":9007199254740993}}`))
		wantEnding(t, connect(t, server.Dial, opts).DoAndWait(t.Context(), call("render", ""), nil), succeeded(1))
		wantEqual(t, "a poll", string(server.Requests("look")[0]), `{"id":9007199254740993}`)
	})
}

func TestFailedJobIsNotReplayedForEver(t *testing.T) {
	bubble(t, "in an operation", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"broken","why":{"code":"rate_limited"}}`)
		c, ctx := connect(t, server.Dial, opts), client.WithOperation(t.Context(), "op")
		wantEnding(t, c.DoAndWait(ctx, call("render", ""), nil), stoppedInDoubt("rate_limited", 1))
		wantEnding(t, c.DoAndWait(ctx, call("render", ""), nil), stoppedInDoubt("rate_limited", 0))
		entry, _ := opts.Journal.Get(ctx, "op")
		wantEqual(t, "the entry", entry.Code+" "+entry.JobID, "rate_limited r 1")
		wantEqual(t, "submissions", len(server.Requests("render")), 1)
	})
	bubble(t, "in a run", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"broken","why":"invalid_input: no such scene"}`)
		c, ctx := connect(t, server.Dial, opts), client.WithRun(t.Context(), "run")
		for range 3 {
			wantEnding(t, c.DoAndWait(ctx, call("render", ""), nil), ending{classify.FixAndRetry, "invalid_input", 1, false})
		}
		wantEqual(t, "keys", len(server.Keys("render")), 3)
		wantEqual(t, "the fourth", c.DoAndWait(ctx, call("render", ""), nil).Code, client.CodeRepeatedCall)
	})
}

func TestPollIsNoLookForTheModel(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"busy"}`)
		server.Script("send", clienttest.LoseReply())
		c, ctx := connect(t, server.Dial, opts), client.WithRun(t.Context(), "run")
		c.Do(ctx, call("send", ""))
		job := c.Do(ctx, call("render", "")).Job()
		c.Wait(client.WithRun(limitedTo(t, time.Minute), "run"), job, nil)
		wantEnding(t, c.Do(ctx, call("send", "")), stoppedInDoubt(client.CodeCallInDoubt, 0))
	})
}

func TestJobThatCannotBeFollowed(t *testing.T) {
	bubble(t, "wrong path", func(t *testing.T) {
		server, opts := newRenderer(t, `{"stage":"ready"}`)
		c := connect(t, server.Dial, opts)
		o := c.DoAndWait(t.Context(), call("render", ""), nil)
		wantEnding(t, o, stoppedInDoubt(client.CodeJobLost, 1))
		wantText(t, o, "what state")
		wantEqual(t, "no cancel tool", strings.Contains(fmt.Sprint(c.CancelJob(t.Context(), o.Job())), client.CodeJobUnsupported), true)
		wantEnding(t, connect(t, server.Dial, nil).Wait(t.Context(), o.Job(), nil), stoppedInDoubt(client.CodeJobUnsupported, 0))
	})
	for name, spoil := range map[string]func(*client.JobDescription){
		"no ID":     func(d *client.JobDescription) { d.ID = "" },
		"no tool":   func(d *client.JobDescription) { d.StatusTool = "" },
		"no end":    func(d *client.JobDescription) { d.Succeeded = nil },
		"twice":     func(d *client.JobDescription) { d.Failed = []string{"Ready"} },
		"empty key": func(d *client.JobDescription) { d.State = "a..b" },
	} {
		bubble(t, name, func(t *testing.T) {
			server, opts := newRenderer(t, `{}`)
			spoil(opts.Tools["render"].Job)
			wantEnding(t, connect(t, server.Dial, opts).DoAndWait(t.Context(), call("render", ""), nil), ending{class: classify.Stop, code: client.CodeJobUnsupported})
		})
	}
}

func TestPollThatWouldFailAgainEndsTheWait(t *testing.T) {
	thrown := func(status int, message string) clienttest.Step {
		return answer(status, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32603,"message":"`+message+`"}}`)
	}
	for name, test := range map[string]struct {
		step  clienttest.Step
		want  ending
		polls int
	}{
		"under a 500":          {thrown(500, "Job not found"), stoppedInDoubt(client.CodeJobLost, 1), 3},
		"no job":               {thrown(200, "No job with that ID"), stoppedInDoubt(client.CodeJobLost, 1), 3},
		"does not exist":       {thrown(200, "job r 1 does not exist"), stoppedInDoubt(client.CodeJobLost, 1), 3},
		"a passing failure":    {thrown(500, "the database is away"), succeeded(1), 6},
		"a store that is away": {thrown(200, "No task store connection"), succeeded(1), 6},
		"a lease":              {thrown(200, "Cannot get task: the lease expired"), succeeded(1), 6},
		"too large":            {answer(200, "{", "Content-Length", "70000000"), stoppedInDoubt(client.CodeResultTooLarge, 1), 1},
	} {
		bubble(t, name, func(t *testing.T) {
			server, opts := newRenderer(t, `{"phase":"ready"}`)
			server.Script("look", times(5, test.step)...)
			wantEnding(t, connect(t, server.Dial, opts).DoAndWait(t.Context(), call("render", ""), nil), test.want)
			wantEqual(t, "polls", len(server.Requests("look")), test.polls)
		})
	}
}

func TestSumesDescription(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server := newServer(t, nil)
		server.AddTool(clienttest.Tool{Name: "video", TakesKey: true, Run: returning(`{"data":{"job":{"id":"job_1"},"next_poll_after_seconds":2}}`)})
		server.AddTool(clienttest.Tool{Name: "jobs.status", Run: returning(`{"data":{"status":"COMPLETED"}}`)})
		server.AddTool(clienttest.Tool{Name: "jobs.result", Run: returning(`{"data":{"result":"film"}}`)})
		server.AddTool(clienttest.Tool{Name: "jobs.cancel", TakesKey: true})
		server.Script("jobs.status", jsonText(`{"data":{"sume_status":"processing"}}`))
		c := connect(t, server.Dial, &client.Options{AllTools: client.Tool{Job: client.ShippedJobDescription("sume")}})
		o := c.DoAndWait(t.Context(), call("video", ""), nil)
		wantText(t, o, "film")
		wantEqual(t, "CancelJob", c.CancelJob(t.Context(), o.Job()), nil)
		wantEqual(t, "keys of the cancellation", len(server.Keys("jobs.cancel")), 1)
	})
}

func TestBusyResultToolIsAskedAgain(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"ready"}`)
		server.AddTool(clienttest.Tool{Name: "fetch", ReadOnly: true, Run: returning(`{"url":"film"}`)})
		server.Script("fetch", clienttest.Fail("rate_limited"))
		opts.Tools["render"].Job.ResultTool = "fetch"
		o := connect(t, server.Dial, opts).DoAndWait(t.Context(), call("render", ""), nil)
		wantEnding(t, o, succeeded(1))
		wantEqual(t, "the result", textOf(o.Result), `{"url":"film"}`)
	})
}

func TestOtherIDInAnAnswerWithoutAJobIsNotWaitedFor(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server, opts := newRenderer(t, `{"phase":"cutting"}`)
		server.AddTool(clienttest.Tool{Name: "render", Run: returning(`{"url":"film","job_id":"batch_9"}`)})
		c, ctx := connect(t, server.Dial, opts), client.WithOperation(limitedTo(t, time.Hour), "op")
		wantEnding(t, c.DoAndWait(ctx, call("render", ""), nil), succeeded(1))
		wantEnding(t, c.DoAndWait(ctx, call("render", ""), nil), ending{classify.Success, client.CodeAlreadyDone, 0, false})
	})
}
