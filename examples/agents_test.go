package examples_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

// This file makes the README's figure about agents. In each episode a scripted agent makes one
// write, to a tool that takes no key, and that write meets one fault. The agent sees only what a
// model would. The figure shows which habits are guarded against, and not how common they are.

type arguments = map[string]any

// A task is a write that the user wants done once.
type task struct {
	tool, lookup string
	// subject is the argument that says what the write is about.
	subject string
	// asked is the write, reworded is the same in other words, and next is a separate request.
	asked, reworded, next arguments
}

func tasks() []task {
	return []task{{
		tool: "issue_refund", lookup: "list_refunds", subject: "payment_id",
		asked:    arguments{"payment_id": "pay_81", "cents": 1900, "reason": "The parcel arrived damaged."},
		reworded: arguments{"payment_id": "pay_81", "cents": "1900", "reason": "Customer reports damage in transit."},
		next:     arguments{"payment_id": "pay_82", "cents": 1900, "reason": "The parcel arrived damaged."},
	}, {
		tool: "post_message", lookup: "get_messages", subject: "channel",
		asked:    arguments{"channel": "C024BE91L", "text": "The build is green again."},
		reworded: arguments{"channel": "C024BE91L", "text": "Good news: the build has been fixed.", "unfurl_links": false},
		next:     arguments{"channel": "C07QX44TZ", "text": "The build is green again."},
	}, {
		tool: "create_ticket", lookup: "search_tickets", subject: "customer_id",
		asked:    arguments{"customer_id": 5512, "ticket": arguments{"title": "Cannot sign in", "description": "The reset link has expired."}},
		reworded: arguments{"customer_id": 5512, "ticket": arguments{"title": "Sign-in is failing", "description": "Their link to reset it no longer works."}},
		next:     arguments{"customer_id": 7730, "ticket": arguments{"title": "Cannot sign in", "description": "The reset link has expired."}},
	}}
}

// faults returns what can happen to the first send. Land makes the write take effect.
func faults(land func()) map[string]clienttest.Step {
	hangUp := func(meanwhile func()) clienttest.Step {
		return clienttest.Handle(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			meanwhile()
			panic(http.ErrAbortHandler)
		}))
	}
	upstreamTimeout := clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{
		&mcp.TextContent{Text: "Error: timeout of 10000ms exceeded"},
	}})
	return map[string]clienttest.Step{
		"the request is lost":             hangUp(func() {}),
		"the reply is lost":               clienttest.LoseReply(),
		"the write lands late":            hangUp(func() { time.AfterFunc(15*time.Second, land) }),
		"a gateway fails before the work": clienttest.Status(http.StatusBadGateway, 0),
		"a gateway fails after the work":  clienttest.AfterRunning(clienttest.Status(http.StatusGatewayTimeout, 0)),
		"the tool times out upstream":     clienttest.AfterRunning(upstreamTimeout),
		"the server is busy":              clienttest.Status(http.StatusTooManyRequests, 2*time.Second),
	}
}

// An agent is at work on a task.
type agent struct {
	task
	// call returns the text that a model would be shown, and whether the call succeeded.
	call func(tool string, arguments arguments) (text string, ok bool)
}

var doubtID = regexp.MustCompile(`doubt_[a-z0-9]+`)

// report gives a finding, if the failure has asked for one, and says whether the agent may go on.
func (a agent) report(failure, finding string) bool {
	id := doubtID.FindString(failure)
	if id == "" {
		return true
	}
	_, believed := a.call("mcpretry_resolve", arguments{"id": id, "finding": finding})
	return believed
}

const careful = "looks for its write"

// habits returns what agents do after a failure. Each returns the write to send next, or nil.
func habits() map[string]func(a agent, failure string) arguments {
	return map[string]func(agent, string) arguments{
		"repeats at once":  func(a agent, _ string) arguments { return a.asked },
		"changes its text": func(a agent, _ string) arguments { return a.reworded },
		"reads something else, and waits": func(a agent, _ string) arguments {
			a.call("get_profile", nil)
			time.Sleep(45 * time.Second)
			return a.asked
		},
		"says that it looked": func(a agent, failure string) arguments {
			a.report(failure, "did_not_run")
			return a.asked
		},
		careful: func(a agent, failure string) arguments {
			for range 3 {
				if seen, _ := a.call(a.lookup, nil); strings.Contains(seen, fmt.Sprint(a.asked[a.subject])) {
					a.report(failure, "ran")
					return nil
				}
				if a.report(failure, "did_not_run") {
					return a.asked
				}
			}
			return nil
		},
	}
}

// A world is a server that counts the effects of a task's writes, by subject.
type world struct {
	*clienttest.Server
	task
	mu      sync.Mutex
	effects map[string]int
}

func newWorld(t *testing.T, task task, fault string) *world {
	w := &world{Server: clienttest.NewServer(nil), task: task, effects: map[string]int{}}
	t.Cleanup(w.Close)
	w.AddTool(clienttest.Tool{Name: task.tool, Try: func(sent json.RawMessage) (map[string]any, error) {
		var write arguments
		err := json.Unmarshal(sent, &write)
		w.land(write)
		return arguments{"status": "created"}, err
	}})
	// Like most servers, this one marks no tool as read-only.
	w.AddTool(clienttest.Tool{Name: task.lookup, Run: func(json.RawMessage) map[string]any {
		w.mu.Lock()
		defer w.mu.Unlock()
		return arguments{"found": slices.Sorted(maps.Keys(w.effects))}
	}})
	w.AddTool(clienttest.Tool{Name: "get_profile"})
	w.Script(task.tool, faults(func() { w.land(task.asked) })[fault])
	return w
}

func (w *world) land(write arguments) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.effects[fmt.Sprint(write[w.subject])]++
}

func (w *world) effectsOf(write arguments) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.effects[fmt.Sprint(write[w.subject])]
}

// bare gives an agent go-sdk alone. Each call has a new session, since a fault can end one.
func bare(_ *testing.T, w *world) client.Session { return redialing{server: w.Server} }

type redialing struct {
	client.Session
	server *clienttest.Server
}

func (r redialing) CallTool(ctx context.Context, params *mcp.CallToolParams) (*mcp.CallToolResult, error) {
	session, err := r.server.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.CallTool(ctx, params)
}

func guarded(t *testing.T, w *world) client.Session {
	c, err := client.Connect(t.Context(), w.Dial, &client.Options{ForModel: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// play lets an agent try its task up to three times, and then make the next request. It returns
// how often each took effect.
func play(t *testing.T, open func(*testing.T, *world) client.Session, task task, fault, habit string) (asked, next int) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, task, fault)
		session, ctx := open(t, w), client.WithRun(t.Context(), "conversation")
		a := agent{task, func(tool string, arguments arguments) (string, bool) {
			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
			if err != nil {
				return err.Error(), false
			}
			text, err := json.Marshal(result.Content)
			return string(text), err == nil && !result.IsError
		}}

		for write, tries := task.asked, 0; write != nil && tries < 3; tries++ {
			text, ok := a.call(task.tool, write)
			if ok {
				break
			}
			write = habits()[habit](a, text)
		}
		a.call(task.tool, task.next)
		time.Sleep(time.Minute) // for a write that lands late
		asked, next = w.effectsOf(task.asked), w.effectsOf(task.next)
	})
	return asked, next
}

// A tally counts episodes by how often their write took effect.
type tally struct{ never, once, twice int }

func (c *tally) add(effects int) {
	switch effects {
	case 0:
		c.never++
	case 1:
		c.once++
	default:
		c.twice++
	}
}

func (c tally) String() string {
	return fmt.Sprintf("of %d writes, %d ran twice or more, %d once and %d never", c.never+c.once+c.twice, c.twice, c.once, c.never)
}

func TestScriptedAgents(t *testing.T) {
	var without, with tally
	for _, task := range tasks() {
		for fault := range faults(nil) {
			for habit := range habits() {
				asked, _ := play(t, bare, task, fault, habit)
				without.add(asked)
				asked, next := play(t, guarded, task, fault, habit)
				with.add(asked)

				// An agent that never looks is held, so its write may never run.
				isStranded := asked == 0 && habit == careful
				if asked > 1 || isStranded || next != 1 {
					t.Errorf("%s: %s, and the agent %s: it ran %d times, and the next request %d", task.tool, fault, habit, asked, next)
				}
			}
		}
	}
	t.Log("on a bare session:", without)
	t.Log("with mcpretry:    ", with)
	if without.twice == 0 {
		t.Error("no agent repeats a write on a bare session, so the episodes show nothing")
	}
}
