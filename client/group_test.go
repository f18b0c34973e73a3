package client_test

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

func connectLazily(t *testing.T, name string, dial dialFunc, opts client.Options) *client.Client {
	t.Helper()
	opts.Name, opts.Lazy = name, true
	return connect(t, dial, &opts)
}

func newGroup(t *testing.T, members ...client.Member) *client.Group {
	t.Helper()
	group, err := client.NewGroup(members, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { group.Close() })
	return group
}

func memberOf(t *testing.T, name string, dial dialFunc) client.Member {
	return client.Member{Client: connectLazily(t, name, dial, client.Options{})}
}

func listedNames(t *testing.T, group *client.Group) []string {
	t.Helper()
	page, err := group.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, tool := range page.Tools {
		names = append(names, tool.Name)
	}
	return names
}

func TestGroupReachesEveryToolThatItLists(t *testing.T) {
	bubble(t, "odd names", func(t *testing.T) {
		tools := []string{"a.b", "a_b", "_b", "b", "x__y", strings.Repeat("long", 20) + "1", strings.Repeat("long", 20) + "2"}
		var servers []*clienttest.Server
		var members []client.Member
		for _, name := range []string{"my api", "my_api", "my_api_", "1st", "支付"} {
			server := clienttest.NewServer(nil)
			t.Cleanup(server.Close)
			for _, tool := range tools {
				server.AddTool(clienttest.Tool{Name: tool})
			}
			servers, members = append(servers, server), append(members, memberOf(t, name, server.Dial))
		}
		names := listedNames(t, newGroup(t, members...))

		// This group has listed nothing, as after a restart in the middle of a conversation.
		group := newGroup(t, members...)
		for _, name := range names {
			if !regexp.MustCompile(`^[A-Za-z][\w-]{0,63}$`).MatchString(name) {
				t.Errorf("a model API would refuse %q", name)
			}
			wantEnding(t, group.Do(t.Context(), call(name, `{}`)), succeeded(1))
		}
		for _, server := range servers {
			for _, tool := range tools {
				wantEqual(t, "runs of "+tool, server.Executions(tool), 1)
			}
		}
	})
}

func TestGroupListsWithoutWaitingForTrouble(t *testing.T) {
	bubble(t, "down", func(t *testing.T) {
		up, down := newServer(t, nil), newServer(t, nil)
		down.Outage(time.Hour)
		group := newGroup(t, memberOf(t, "down", down.Dial), memberOf(t, "up", up.Dial))
		began := time.Now()
		wantEqual(t, "tools", len(listedNames(t, group)), 4)
		wantEqual(t, "listed promptly", time.Since(began) < time.Second, true)
		wantEqual(t, "health of the one that is down", group.Health()["down"] != nil, true)

		time.Sleep(2 * time.Hour)
		wantEqual(t, "tools once it is up", len(listedNames(t, group)), 8)
		down.Outage(time.Hour)
		wantEqual(t, "tools once it is down again", len(listedNames(t, group)), 8)
	})
	bubble(t, "slow to start", func(t *testing.T) {
		up, slow := newServer(t, nil), newServer(t, nil)
		late := func(ctx context.Context) (*mcp.ClientSession, error) {
			time.Sleep(30 * time.Second)
			return slow.Dial(ctx)
		}
		group := newGroup(t, memberOf(t, "slow", late), memberOf(t, "slower", late), memberOf(t, "up", up.Dial))
		began := time.Now()
		wantEnding(t, group.Do(t.Context(), call("up__pay", `{}`)), succeeded(1))
		wantEqual(t, "time for a call", time.Since(began), 0)
		for range 3 {
			wantEqual(t, "tools", len(listedNames(t, group)), 4)
		}
		wantEqual(t, "time for three lists", time.Since(began), 5*time.Second)
		time.Sleep(time.Minute)
		wantEqual(t, "tools once all are up", len(listedNames(t, group)), 12)
	})
	bubble(t, "all down", func(t *testing.T) {
		down := newServer(t, nil)
		down.Outage(time.Hour)
		_, err := newGroup(t, memberOf(t, "down", down.Dial)).ListTools(t.Context(), nil)
		if _, ok := errors.AsType[*client.Error](err); !ok || !strings.Contains(err.Error(), "down: ") {
			t.Errorf("got %v; want an *Error under the server's name", err)
		}
	})
}

func TestGroupFeedbackUsesListedNames(t *testing.T) {
	bubble(t, "feedback", func(t *testing.T) {
		server := newServer(t, nil)
		server.AddTool(clienttest.Tool{Name: "list_cards"})
		server.Script("pay", errorText(`Tool "pay" cannot pay yet: call list_cards first. See /docs/list_cards or read on.`))
		group := newGroup(t, memberOf(t, "shop", server.Dial))
		for name, want := range map[string]string{
			"shop__pay":  `Tool "shop__pay" cannot pay yet: call shop__list_cards first. See /docs/list_cards or read on.`,
			"shop__sned": "The nearest are: shop__",
			"list_cards": "The nearest are: shop__list_cards,",
			"shpo__send": "The nearest are: shop__send,",
		} {
			outcome := group.Do(t.Context(), call(name, `{}`))
			if got := textOf(outcome.ForModel()); !strings.Contains(got, want) || outcome.Class != classify.FixAndRetry {
				t.Errorf("%s: got %v, %q; want fix-and-retry and %q", name, outcome, got, want)
			}
		}

		ctx := client.WithRun(t.Context(), "run")
		for range 3 {
			result, err := group.CallTool(ctx, call("nowhere", `{}`))
			wantEqual(t, "an error result", err == nil && result.IsError, true)
		}
		wantEqual(t, "code of a fourth try", group.Do(ctx, call("nowhere", `{}`)).Code, client.CodeRepeatedCall)

		group.Close()
		for _, name := range []string{"shop__pay", "nowhere"} {
			_, err := group.CallTool(t.Context(), call(name, `{}`))
			wantEqual(t, "closed", errors.Is(err, client.ErrClosed), true)
		}
	})
}

func TestNewGroupRefusesServersThatItCannotTellApart(t *testing.T) {
	named := func(name string) *client.Client { return client.Wrap(nil, &client.Options{Name: name}) }
	a, b := named("a"), named("b")
	for want, members := range map[string][]client.Member{
		"no client":          {{}},
		"needs Options.Name": {{Client: named("")}},
		`the name "a"`:       {{Client: a, Fallback: named("a")}},
		`the prefix "a"`:     {{Client: a}, {Client: b, Prefix: "a"}},
		"and a fallback":     {{Client: a, Fallback: b}, {Client: b}},
	} {
		if _, err := client.NewGroup(members, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestGroupGivesTheClientOfEachServer(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		m := memberOf(t, "main", newServer(t, nil).Dial)
		m.Fallback = memberOf(t, "spare", newServer(t, nil).Dial).Client
		group := newGroup(t, m)
		for name, want := range map[string]*client.Client{"main": m.Client, "spare": m.Fallback, "other": nil} {
			wantEqual(t, name, group.Client(name), want)
		}
	})
}

func TestRenamedToolWaitsForAServerThatIsLate(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		server := clienttest.NewServer(nil)
		t.Cleanup(server.Close)
		server.AddTool(clienttest.Tool{Name: "orders.pay"})
		start := func() *client.Group {
			return newGroup(t, client.Member{Client: connectLazily(t, "shop", server.Dial, client.Options{})})
		}
		name := listedNames(t, start())[0]
		server.Outage(2 * time.Second)
		wantEnding(t, start().Do(t.Context(), call(name, "")), succeeded(1))
	})
}
