package mcpgo_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/mcpgo"
)

// Over stdio only a timeout shows that a reply is lost.
func impatient() *client.Options { return &client.Options{AttemptTimeout: 5 * time.Second} }

func TestLostReplyIsResentUnderItsKey(t *testing.T) {
	forPeers(t, anyPeer, func(t *testing.T, p peer) {
		s := newShop(lostReply)
		// The client has listed nothing, so the adapter must find the key's argument itself.
		inner, _ := p.open(t, s)
		got := call(t.Context(), p.start(t, mcpgo.Wrap(inner, impatient())), keyed, "a")
		got.wantSuccess(t, 2)
		s.wantRuns(t, "a", 1, 2)
		if got.text() != "done a. " || got.Server() != "shop" {
			t.Errorf("got %q from %q", got.text(), got.Server())
		}
	})
}

func TestLostReplyWithoutAKeyIsUnknown(t *testing.T) {
	forPeers(t, anyPeer, func(t *testing.T, p peer) {
		s := newShop(lostReply)
		c, _ := p.connect(t, s, impatient())
		ctx := client.WithRun(t.Context(), "run")

		failure, ok := errors.AsType[*client.Error](call(ctx, c, unkeyed, "a").err)
		if !ok || !failure.Outcome.Unknown || failure.Outcome.Class != classify.Stop {
			t.Fatalf("got %v, want a stop that may have run", failure)
		}
		repeat := call(ctx, c, unkeyed, "a")
		repeat.wantStop(t, client.CodeCallInDoubt, true)
		if !strings.Contains(repeat.text(), "may have run") {
			t.Errorf("the model reads %q", repeat.text())
		}
		s.wantRuns(t, "a", 1, 1)
	})
}

func TestBusyIsResentWithoutAKey(t *testing.T) {
	forPeers(t, anyPeer, func(t *testing.T, p peer) {
		s := newShop(busy, busy)
		c, _ := p.connect(t, s, nil)
		call(t.Context(), c, unkeyed, "a").wantSuccess(t, 3)
		s.wantRuns(t, "a", 1, 3)
	})
}

func TestBusyAfterSignsOfWorkIsUnknown(t *testing.T) {
	// From 2026-07-28 a question is a round of the call.
	canAsk := func(p peer) bool { return !p.modern && p.goSDK }
	for sign, suits := range map[fault]func(peer) bool{progressThenBusy: anyPeer, questionThenBusy: canAsk} {
		forPeers(t, suits, func(t *testing.T, p peer) {
			s := newShop(sign, sign)
			c, _ := p.connect(t, s, nil)
			got := call(t.Context(), c, unkeyed, "a")
			got.wantStop(t, "wait_busy", true)
			if !got.result.IsError || !strings.Contains(got.text(), "the till is in useThis call may have run") {
				t.Errorf("the model reads %q", got.text())
			}
			s.wantRuns(t, "a", 1, 1)

			call(t.Context(), c, keyed, "b").wantSuccess(t, 2)
			s.wantRuns(t, "b", 1, 3)
		})
	}
}

func TestThrottleIsWaitedOut(t *testing.T) {
	forPeers(t, overHTTP, func(t *testing.T, p peer) {
		s := newShop()
		c, site := p.connect(t, s, nil)
		site.intercept(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "20")
			http.Error(w, "slow down", http.StatusTooManyRequests)
		})
		began := time.Now()
		call(t.Context(), c, unkeyed, "a").wantSuccess(t, 2)
		s.wantRuns(t, "a", 1, 1)
		if waited := time.Since(began); !p.bare && waited < 20*time.Second {
			t.Errorf("waited %v of the 20 s that the server asked for", waited)
		}
	})
}

// mcp-go puts an error's body into its text, where it must pass for nobody's wording.
func TestGatewayErrorMayHaveRunWhateverItSays(t *testing.T) {
	forPeers(t, overHTTP, func(t *testing.T, p peer) {
		c, site := p.connect(t, newShop(), nil)
		site.intercept(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadGateway)
			fmt.Fprint(w, `failed to send request: sending "tools/call": Too Many Requests`)
		})
		if got := call(t.Context(), c, unkeyed, "a"); !got.Unknown || got.Attempts != 1 {
			t.Errorf("got %v, want one attempt that may have run", got.Outcome)
		}
	})
}

func TestRestartOverHTTP(t *testing.T) {
	forPeers(t, overHTTP, func(t *testing.T, p peer) {
		s := newShop()
		c, site := p.connect(t, s, nil)
		site.replace(nil)
		restarted := p.handler(t, s)
		time.AfterFunc(500*time.Millisecond, func() { site.replace(restarted) })

		got := call(t.Context(), c, unkeyed, "a")
		if !p.modern {
			// The session is gone. mcp-go's user starts a new one on seeing its own error.
			for _, got := range []ending{got, call(t.Context(), c, unkeyed, "a")} {
				got.wantStop(t, client.CodeSessionClosed, false)
				if !errors.Is(got.err, transport.ErrSessionTerminated) {
					t.Fatalf("got %v, which hides the end of the session", got.err)
				}
			}
			p.initialize(t, c)
			got = call(t.Context(), c, unkeyed, "a")
		}
		if got.Class != classify.Success {
			t.Fatalf("got %v", got.Outcome)
		}
		s.wantRuns(t, "a", 1, 1)
	})
}

func TestKeyNeverGoesToAnotherServer(t *testing.T) {
	forPeers(t, overHTTP, func(t *testing.T, p peer) {
		other := newShop()
		other.name = "another shop"
		opts := impatient()
		var swap func()
		opts.OnAttempt = func(_ context.Context, attempt client.Attempt) {
			if attempt.Again {
				swap()
			}
		}
		c, site := p.connect(t, newShop(lostReply), opts)
		swap = func() {
			site.replace(p.handler(t, other))
			_, _ = c.ListPrompts(t.Context(), mcp.ListPromptsRequest{}) // mcp-go drops a session only once it has met a 404
			p.initialize(t, c)
		}
		call(t.Context(), c, keyed, "a").wantStop(t, client.CodeServerChanged, true)
		other.wantRuns(t, "a", 0, 0)
	})
}

func TestOperationRunsOnce(t *testing.T) {
	forPeers(t, anyPeer, func(t *testing.T, p peer) {
		s := newShop()
		c, _ := p.connect(t, s, nil)
		ctx := client.WithOperation(t.Context(), "order-a")
		call(ctx, c, unkeyed, "a").wantSuccess(t, 1)
		call(ctx, c, unkeyed, "a").wantSuccess(t, 0)
		s.wantRuns(t, "a", 1, 1)
	})
}

func TestFaultMixMakesNoDuplicate(t *testing.T) {
	const workers, ordersEach = 4, 15
	mix := []fault{none, none, none, busy, lostReply, progressThenBusy, hang}
	forPeers(t, anyPeer, func(t *testing.T, p peer) {
		random := rand.New(rand.NewPCG(7, 11))
		s := newShop()
		s.choose = func() fault { return mix[random.IntN(len(mix))] }
		c, _ := p.connect(t, s, impatient())

		var endings sync.Map
		var group sync.WaitGroup
		for worker := range workers {
			group.Go(func() {
				for i := range ordersEach {
					order := fmt.Sprint(worker, "-", i)
					endings.Store(order, call(t.Context(), c, []string{keyed, unkeyed}[i%2], order))
				}
			})
		}
		group.Wait()

		ran, _ := s.books()
		var resent, unknown int
		for order, value := range endings.Range {
			got, runs := value.(ending), ran[order.(string)]
			switch {
			case runs > 1:
				t.Errorf("%s ran %d times", order, runs)
			case got.Unknown:
				unknown++
			case (got.Class == classify.Success) != (runs == 1):
				t.Errorf("%s ran %d times, and ended as %v", order, runs, got.Outcome)
			case got.Attempts > 1:
				resent++
			}
		}
		if resent == 0 || unknown == 0 {
			t.Errorf("%d calls were resent and %d are unknown, so the mix tests too little", resent, unknown)
		}
	})
}

func TestListingThatFailedOnAnOldSessionHoldsNothingBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := peer{http: true}, newShop()
		inner, site := p.open(t, s)
		c := p.start(t, mcpgo.Wrap(inner, nil))
		site.replace(p.handler(t, s))
		call(t.Context(), c, keyed, "a").wantStop(t, client.CodeSessionClosed, false)

		p.initialize(t, c)
		if got := call(client.WithOperation(t.Context(), "op"), c, keyed, "a"); got.err != nil || got.Key == "" {
			t.Errorf("on the new session the call gave %v, and had a key: %t", got.err, got.Key != "")
		}
	})
}
