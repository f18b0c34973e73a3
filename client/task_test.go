package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
)

func research(ctx context.Context, c *client.Client) client.Outcome {
	return c.DoAndWait(ctx, call("research", `{"topic":"tides"}`), nil)
}

func wantReport(t *testing.T, o client.Outcome, attempts int) {
	t.Helper()
	wantEnding(t, o, succeeded(attempts))
	wantEqual(t, "the result", textOf(o.Result), "the report")
	wantEqual(t, "the job's ID", o.JobID(), taskID)
}

func stoppedInDoubt(code string, attempts int) ending {
	return ending{classify.Stop, code, attempts, true}
}

func limitedTo(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func countingQuestions(asked *atomic.Int32) *mcp.Client {
	return newSDKClient(&mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		asked.Add(1)
		return &mcp.ElicitResult{Action: "accept"}, nil
	}})
}

func TestTaskIsFollowedOverEachTransport(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		for _, transport := range []string{"JSON", "SSE", "stdio", "wrapped", "middleware"} {
			t.Run(version+"/"+transport, func(t *testing.T) {
				t.Parallel()
				s, sdk := newTaskServer(t, version), newSDKClient(nil)
				s.sse = transport == "SSE"
				var c *client.Client
				switch transport {
				case "stdio":
					c = connect(t, s.overStdio(sdk), nil)
				case "middleware":
					sdk.AddSendingMiddleware(client.Middleware(nil))
					fallthrough
				case "wrapped":
					session, err := s.overHTTP(sdk)(t.Context())
					if err != nil {
						t.Fatal(err)
					}
					defer session.Close()
					c = client.Wrap(session, nil)
				default:
					c = connect(t, s.overHTTP(sdk), nil)
				}
				wantReport(t, research(t.Context(), c), 1)
				wantEqual(t, "tool calls", len(s.got("tools/call")), 1)
				wantEqual(t, "prompts", len(s.got("prompts/get")), 0)
			})
		}
	}
}

func TestTaskIsFollowedOverResumedStreams(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newTaskServer(t, stateful)
		c := connect(t, s.overHTTP(nil), nil)
		s.breaks = true
		wantReport(t, research(limitedTo(t, time.Hour), c), 1)
	})
}

func TestTaskWithoutAUsableIDIsInDoubt(t *testing.T) {
	for _, id := range []string{`""`, `7`, `"` + strings.Repeat("x", 9000) + `"`} {
		bubble(t, fmt.Sprintf("%.5s", id), func(t *testing.T) {
			s := newTaskServer(t, stateless)
			s.on("tools/call", `"result":{"resultType":"task","status":"working","taskId":`+id+`}`)
			wantEnding(t, research(t.Context(), connect(t, s.overHTTP(nil), nil)), stoppedInDoubt(client.CodeJobLost, 1))
		})
	}
}

func TestTaskIDIsNeverACode(t *testing.T) {
	const id = "TASK_OF_MINE"
	for place, result := range map[string]string{
		"text":  `{"isError":true,"content":[{"type":"text","text":"` + id + `: it went wrong"}]}`,
		"field": `{"isError":true,"content":[],"structuredContent":{"error":{"code":"` + id + `"}}}`,
	} {
		bubble(t, place, func(t *testing.T) {
			s := newTaskServer(t, stateless)
			s.id = id
			s.on("tasks/get", s.completed(result))
			var logged bytes.Buffer
			logger := slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
			o := research(t.Context(), connect(t, s.overHTTP(nil), &client.Options{Logger: logger, Audit: true}))
			wantEqual(t, "the job's ID", o.JobID(), id)
			if text := logged.String() + o.String(); strings.Contains(text, id) || !strings.Contains(text, client.CodeJobFailed) {
				t.Errorf("the log is %s", text)
			}
		})
	}
}

func TestOnlyAWaitingCallAsksForATask(t *testing.T) {
	eachRevision(t, func(t *testing.T, s *taskServer) {
		c := connect(t, s.overHTTP(nil), nil)
		wantEqual(t, "Do", textOf(c.Do(t.Context(), call("either", "")).Result), "at once")
		wantEqual(t, "a plain tool", textOf(c.DoAndWait(t.Context(), call("plain", ""), nil).Result), "at once")
		wantReport(t, c.DoAndWait(t.Context(), call("either", ""), nil), 1)
	})
	bubble(t, "no capability", func(t *testing.T) {
		s := newTaskServer(t, stateful)
		s.noTasks = true
		o := connect(t, s.overHTTP(nil), nil).DoAndWait(t.Context(), call("either", ""), nil)
		wantEqual(t, "the result", textOf(o.Result), "at once")
	})
}

func TestDoKeepsAHandleThatItDidNotAskFor(t *testing.T) {
	eachRevision(t, func(t *testing.T, s *taskServer) {
		// go-sdk would answer the question by calling the tool again.
		s.on("tools/call", s.status("input_required", `"resultType":"task"`, `"inputRequests":{"a":`+taskQuestion+`}`))
		if s.version == stateful {
			s.on("tools/call", `"result":{"task":{`+s.task("working")+`}}`)
		}
		c := connect(t, s.overHTTP(countingQuestions(new(atomic.Int32))), nil)
		o := c.Do(t.Context(), call("plain", ""))
		wantEnding(t, o, succeeded(1))
		wantText(t, o, "not ready")
		wantReport(t, c.Wait(t.Context(), o.Job(), nil), 0)
		wantEqual(t, "tool calls", len(s.got("tools/call")), 1)
	})
}

func TestPayloadCannotPassForATask(t *testing.T) {
	eachRevision(t, func(t *testing.T, s *taskServer) {
		handle := `{"resultType":"task","taskId":"x","task":{"taskId":"x"}}`
		s.on("tools/call", `"result":{"content":[],"structuredContent":`+handle+`,"_meta":`+handle+`}`)
		o := connect(t, s.overHTTP(nil), nil).DoAndWait(t.Context(), call("plain", ""), nil)
		wantEnding(t, o, succeeded(1))
		wantEqual(t, "the job", o.Job(), client.Job{})
	})
}

func TestHowATaskEnds(t *testing.T) {
	toolError := func(text string) string {
		return fmt.Sprintf(`{"isError":true,"content":[{"type":"text","text":%q}]}`, text)
	}
	for name, test := range map[string]struct {
		last func(*taskServer) string
		want ending
	}{
		"a mistake":    {func(s *taskServer) string { return s.completed(toolError("invalid_input: no such topic")) }, ending{classify.FixAndRetry, "invalid_input", 1, false}},
		"no code":      {func(s *taskServer) string { return s.completed(toolError("That topic is too wide.")) }, ending{classify.FixAndRetry, client.CodeJobFailed, 1, false}},
		"a refusal":    {func(s *taskServer) string { return s.completed(toolError("insufficient_scope: ask")) }, ending{classify.Stop, "insufficient_scope", 1, false}},
		"busy midway":  {func(s *taskServer) string { return s.completed(toolError("wait_busy: no worker")) }, stoppedInDoubt("wait_busy", 1)},
		"a crash":      {func(s *taskServer) string { return s.failed(taskError(-32603, "INTERNAL_ERROR: oops")) }, stoppedInDoubt("INTERNAL_ERROR", 1)},
		"bad argument": {func(s *taskServer) string { return s.failed(taskError(-32602, "invalid_input: topic")) }, ending{classify.FixAndRetry, "invalid_input", 1, false}},
		"canceled":     {func(s *taskServer) string { return s.status("cancelled") }, stoppedInDoubt(client.CodeJobCanceled, 1)},
		"forgotten":    {func(*taskServer) string { return taskError(-32602, "No such task") }, stoppedInDoubt(client.CodeJobLost, 1)},
		"thrown":       {func(*taskServer) string { return taskError(-32603, "Task not found") }, stoppedInDoubt(client.CodeJobLost, 1)},
		"no state":     {func(*taskServer) string { return `"result":{}` }, stoppedInDoubt(client.CodeJobLost, 1)},
		"bad result":   {func(s *taskServer) string { return s.completed(`7`) }, stoppedInDoubt(client.CodeJobLost, 1)},
		"signed out":   {func(*taskServer) string { return "403" }, stoppedInDoubt("http_403", 1)},
	} {
		t.Run(name, func(t *testing.T) {
			eachRevision(t, func(t *testing.T, s *taskServer) {
				s.on("tasks/get", s.status("working"), test.last(s))
				o := research(limitedTo(t, time.Hour), connect(t, s.overHTTP(nil), nil))
				wantEnding(t, o, test.want)
				wantEqual(t, "the job's ID", o.Job().ID(), taskID)
				wantEqual(t, "tool calls", len(s.got("tools/call")), 1)
			})
		})
	}
}

func TestPollsKeepToTheServersInterval(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newTaskServer(t, stateless)
		every := func(ms string) string { return `"result":{"status":"working","pollIntervalMs":` + ms + `}` }
		s.on("tasks/get", every("7000"), every("null"), every("1"), every("1e300"), every("-5"), s.completed(taskReport))
		wantReport(t, research(t.Context(), connect(t, s.overHTTP(nil), nil)), 1)

		var gaps []time.Duration
		last := s.got("tools/call")[0].at
		for _, poll := range s.got("tasks/get") {
			gaps, last = append(gaps, poll.at.Sub(last)), poll.at
		}
		wantEqual(t, "the gaps", fmt.Sprint(gaps), "[100ms 7s 7s 100ms 1h0m0s 1h0m0s]")
	})
}

func TestWaitOutlastsBusyAnswersAndAnOutage(t *testing.T) {
	eachRevision(t, func(t *testing.T, s *taskServer) {
		busy := taskError(-32000, "wait_busy")
		var failures []string
		for _, failure := range []string{"429", "500", "502", "503", "404", busy, taskError(-32603, "Internal error")} {
			failures = append(failures, slices.Repeat([]string{failure}, 5)...)
		}
		s.on("tasks/get", append(failures, s.status("working", `"statusMessage":"nearly"`), s.completed(taskReport))...)
		if s.version == stateful {
			s.on("tasks/result", "503", busy, `"result":`+taskReport)
		}
		attempts, troubles, began := 0, 0, time.Now()
		c := connect(t, s.overHTTP(nil), &client.Options{RetryBudget: 1, OnAttempt: func(context.Context, client.Attempt) { attempts++ }})
		wantReport(t, c.DoAndWait(t.Context(), call("research", ""), &client.WaitOptions{OnProgress: func(p client.Progress) {
			if p.Trouble.Class != 0 {
				troubles++
			} else if p.Message == "nearly" {
				s.goDown(3 * time.Hour)
			}
		}}), 1)
		wantEqual(t, "reported attempts", attempts, 1)
		if troubles < 100 || time.Since(began) > 4*time.Hour {
			t.Errorf("%d troubles were reported in %v", troubles, time.Since(began))
		}
	})
}

func TestHandleOutlivesItsWait(t *testing.T) {
	eachRevision(t, func(t *testing.T, s *taskServer) {
		s.on("tasks/get", s.status("working"))
		var logged bytes.Buffer
		logger := slog.New(slog.NewJSONHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug}))
		first := connect(t, s.overHTTP(nil), &client.Options{Logger: logger, Audit: true})
		cut := first.DoAndWait(limitedTo(t, time.Second), call("research", ""), &client.WaitOptions{OnProgress: func(p client.Progress) {
			logger.Info("progress", "p", p, "job", p.Job, "printed", fmt.Sprintf("%#v %+v %d", p, p.Job, p.Job))
		}})
		wantEnding(t, cut, stoppedInDoubt(client.CodeJobRunning, 1))
		wantEqual(t, "the reason", errors.Is(cut.Err(), context.DeadlineExceeded), true)
		wantEqual(t, "cancellations", len(s.got("tasks/cancel")), 0)

		stored, err := json.Marshal(cut.Job())
		var job client.Job
		if err = errors.Join(err, json.Unmarshal(stored, &job)); err != nil || job != cut.Job() {
			t.Fatal("the handle did not survive storage:", err)
		}
		if text := logged.String(); strings.Contains(text, "SECRET") || strings.Contains(text, "job1.") {
			t.Errorf("the log has the handle: %s", text)
		}

		other := newTaskServer(t, s.version)
		other.name = "other"
		stranger := connect(t, other.overHTTP(nil), nil)
		wantEnding(t, stranger.Wait(t.Context(), job, nil), stoppedInDoubt(client.CodeServerChanged, 0))
		wantEqual(t, "a stranger's cancellation fails", stranger.CancelJob(t.Context(), job) != nil, true)
		wantEqual(t, "requests to the stranger", len(other.got("tasks/get"))+len(other.got("tasks/cancel")), 0)

		// A session that has carried no call yet does not know where it leads.
		session, err := s.overHTTP(nil)(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		second := client.Wrap(session, nil)
		wantEnding(t, second.Wait(limitedTo(t, time.Second), job, nil), ending{classify.RetrySameCall, client.CodeJobRunning, 0, true})
		s.on("tasks/cancel", "503", `"result":{}`)
		wantEqual(t, "CancelJob", second.CancelJob(t.Context(), job), nil)
		wantEqual(t, "cancellations", len(s.got("tasks/cancel")), 2)
		s.on("tasks/get", s.completed(taskReport))
		wantReport(t, second.Wait(t.Context(), job, nil), 0)
		wantEqual(t, "tool calls", len(s.got("tools/call")), 1)
	})
}

func TestCloseEndsAWait(t *testing.T) {
	eachRevision(t, func(t *testing.T, s *taskServer) {
		s.on("tasks/get", s.status("working"))
		c := connect(t, s.overHTTP(nil), nil)
		time.AfterFunc(time.Second, func() { _ = c.Close() })
		o := research(t.Context(), c)
		wantEnding(t, o, stoppedInDoubt(client.CodeJobRunning, 1))
		wantEqual(t, "the reason", o.GaveUp, client.ErrClosed)
	})
}

func TestOperationResumesItsTask(t *testing.T) {
	eachRevision(t, func(t *testing.T, s *taskServer) {
		s.on("tasks/get", `"result":{"status":"working","pollInterval":9000}`)
		opts := &client.Options{Journal: new(idempotency.Journal), Lazy: true}
		wantEntry := func(code string, running bool) {
			entry, _ := opts.Journal.Get(t.Context(), "op")
			wantEqual(t, "the entry", fmt.Sprint(entry.State, entry.Code, entry.Running()), fmt.Sprint(idempotency.Done, code, running))
		}
		work := func(s *taskServer, patience time.Duration) client.Outcome {
			return research(client.WithOperation(limitedTo(t, patience), "op"), connect(t, s.overHTTP(nil), opts))
		}

		for _, attempts := range []int{1, 0} {
			time.AfterFunc(50*time.Second, func() { wantEntry(client.CodeJobRunning, true) })
			wantEnding(t, work(s, time.Minute), ending{classify.RetrySameCall, client.CodeJobRunning, attempts, true})
			wantEntry(client.CodeJobRunning, false)
		}

		other := newTaskServer(t, s.version)
		other.name = "other"
		elsewhere := work(other, time.Minute)
		wantEnding(t, elsewhere, stoppedInDoubt(client.CodeServerChanged, 0))
		wantEqual(t, "the job elsewhere", elsewhere.Job(), client.Job{})

		// The worker starts while the server is down, for longer than a call would wait.
		s.on("tasks/get", s.completed(taskReport))
		s.goDown(10 * time.Minute)
		wantReport(t, work(s, time.Hour), 0)
		wantEntry("job_succeeded", false)

		s.on("tasks/get", taskError(-32602, "No such task"))
		wantEnding(t, work(s, time.Hour), ending{class: classify.Success, code: client.CodeAlreadyDone})
		wantEntry("job_succeeded", false)

		done := connect(t, s.overHTTP(nil), opts).Do(client.WithOperation(t.Context(), "op"), call("research", `{"topic":"tides"}`))
		wantEqual(t, "the job of a plain Do", done.Job().ID(), taskID)
		wantEqual(t, "tool calls", len(s.got("tools/call"))+len(other.got("tools/call")), 1)
	})
}

func TestRunHoldsTheRepeatOfACallWhoseTaskGoesOn(t *testing.T) {
	eachRevision(t, func(t *testing.T, s *taskServer) {
		s.on("tasks/get", s.status("working"))
		c := connect(t, s.overHTTP(nil), nil)
		research(client.WithRun(limitedTo(t, time.Second), "run"), c)
		wantEnding(t, research(client.WithRun(t.Context(), "run"), c), stoppedInDoubt(client.CodeCallInDoubt, 0))
	})
}

func TestTasksQuestionsAreAskedOnce(t *testing.T) {
	script := func(s *taskServer) {
		first, both := `"inputRequests":{"a":`+taskQuestion+`}`, `"inputRequests":{"a":`+taskQuestion+`,"b":`+taskQuestion+`}`
		s.on("tasks/get", s.status("input_required", first), s.status("input_required", first), s.status("input_required", both), s.completed(taskReport))
	}
	for _, transport := range []string{"JSON", "SSE", "stdio"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			s := newTaskServer(t, stateless)
			s.sse = transport == "SSE"
			script(s)
			s.on("tasks/update", taskError(-32000, "wait_busy"), `"result":{}`)
			var asked atomic.Int32
			dial := s.overHTTP
			if transport == "stdio" {
				dial = s.overStdio
			}
			c := connect(t, dial(countingQuestions(&asked)), &client.Options{Retry: quick})
			wantReport(t, research(t.Context(), c), 1)
			wantEqual(t, "questions", asked.Load(), 2)
			var updates []string
			for _, update := range s.got("tasks/update") {
				updates = append(updates, string(update.Params.InputResponses))
			}
			wantEqual(t, "updates", strings.ReplaceAll(fmt.Sprint(updates), `{"action":"accept"}`, "yes"), `[{"a":yes} {"a":yes} {"b":yes}]`)
		})
	}
	t.Run("through tasks/result", func(t *testing.T) {
		s := newTaskServer(t, stateful)
		s.on("tasks/get", s.status("input_required"))
		s.on("tasks/result", "ask", `"result":`+taskReport)
		var asked atomic.Int32
		wantReport(t, research(t.Context(), connect(t, s.overStdio(countingQuestions(&asked)), nil)), 1)
		wantEqual(t, "questions", asked.Load(), 1)
	})
	bubble(t, "with no handler", func(t *testing.T) {
		s := newTaskServer(t, stateless)
		script(s)
		wantEnding(t, research(t.Context(), connect(t, s.overHTTP(nil), nil)), stoppedInDoubt(client.CodeJobBlocked, 1))
		s.on("tasks/get", s.status("input_required", `"inputRequests":{"a":{"method":"novel"}}`))
		wantEnding(t, research(t.Context(), connect(t, s.overHTTP(nil), nil)), stoppedInDoubt(client.CodeJobBlocked, 1))
	})
}

func TestTasksWithoutOurTransports(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s, opts := newTaskServer(t, stateless), &client.Options{Name: "one"}
		job := research(t.Context(), connect(t, s.overHTTP(nil), opts)).Job()
		c := connect(t, dialHTTP("http://localhost/tasks", "", s), opts)

		wantEqual(t, "the result", textOf(c.DoAndWait(t.Context(), call("either", ""), nil).Result), "at once")
		wantEnding(t, c.Wait(t.Context(), job, nil), stoppedInDoubt(client.CodeJobUnsupported, 0))
		wantEqual(t, "tool calls", len(s.got("tools/call")), 2)
		wantEqual(t, "the ID in the prompt's request", s.got("prompts/get")[0].Params.TaskID, "")

		s.on("tools/call", s.status("working", `"resultType":"task"`))
		wantEnding(t, research(t.Context(), c), stoppedInDoubt(client.CodeJobLost, 1))
	})
}

func TestBadHandles(t *testing.T) {
	for _, text := range []string{"task_7", "job1.", "job1.e30", "job1.!", "job1." + strings.Repeat("A", 2<<20)} {
		if err := new(client.Job).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%.20q was taken for a handle", text)
		}
	}
	wantEnding(t, client.Wrap(nil, nil).Wait(t.Context(), client.Job{}, nil), ending{class: classify.Stop, code: client.CodeJobUnsupported})
}

func TestTaskThatFailsWithoutAnErrorIsInDoubt(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		s := newTaskServer(t, stateless)
		s.on("tasks/get", s.status("failed"))
		wantEnding(t, research(t.Context(), connect(t, s.overHTTP(nil), nil)), stoppedInDoubt(client.CodeJobFailed, 1))
	})
}

func TestErrorFromTasksResultIsNotTheErrorOfATaskThatGoesOn(t *testing.T) {
	for _, status := range []string{"working", "input_required"} {
		bubble(t, status, func(t *testing.T) {
			s := newTaskServer(t, stateful)
			s.on("tasks/get", s.status("input_required"), s.status(status), s.status("completed"))
			s.on("tasks/result", taskError(-32000, "invalid_input: not yet"), `"result":`+taskReport)
			wantReport(t, research(limitedTo(t, time.Hour), connect(t, s.overHTTP(nil), nil)), 1)
		})
	}
}
