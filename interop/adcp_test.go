package interop

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/idempotency"
)

func mediaBuy(budget int) arguments {
	return arguments{
		"account":    arguments{"account_id": "acme"},
		"brand":      arguments{"domain": "acme.example"},
		"start_time": "asap",
		"end_time":   "2099-01-01T00:00:00Z",
		"packages":   []arguments{{"product_id": "banner", "pricing_option_id": "cpm", "budget": budget}},
	}
}

func expectMediaBuy(t *testing.T, outcome client.Outcome, id string, replayed bool) {
	t.Helper()
	expect(t, outcome, ending{class: classify.Success})
	if outcome.Result == nil {
		t.FailNow()
	}
	content, _ := outcome.Result.StructuredContent.(map[string]any)
	if content["media_buy_id"] != id || outcome.Replayed() != replayed {
		t.Errorf("got media buy %v, replayed: %t; want %s, %t", content["media_buy_id"], outcome.Replayed(), id, replayed)
	}
}

func TestAdCPSeller(t *testing.T) {
	t.Parallel()
	s := startSeller(t)
	t.Run("equal calls are two buys", s.equalCalls)
	t.Run("lost reply", s.lostReply)
	t.Run("lost reply, resumed by another client", s.resumedOperation)
	t.Run("submitted, with a lost reply", s.submittedTask)
	t.Run("key in flight", s.keyInFlight)
	t.Run("conflicting key", s.conflictingKey)
	t.Run("missing key", s.missingKey)
	t.Run("correctable error", s.correctableError)
	t.Run("invalid response after booking", s.invalidResponse)
	t.Run("handler throws after booking", s.throwAfterBooking)
}

func (s *seller) equalCalls(t *testing.T) {
	buyer := s.buyer(t, client.Options{})
	expectMediaBuy(t, call(t, buyer, createMediaBuy, mediaBuy(1000)), "buy-1", false)
	expectMediaBuy(t, call(t, buyer, createMediaBuy, mediaBuy(1000)), "buy-2", false)
	s.expectBookings(t, 2)
}

func (s *seller) lostReply(t *testing.T) {
	buyer := s.cutBuyer(t, s.loseReply, client.Options{})
	outcome := call(t, buyer, createMediaBuy, mediaBuy(1000))
	expect(t, outcome, ending{class: classify.Success, attempts: 2})
	expectMediaBuy(t, outcome, "buy-1", true)
	s.expectBookings(t, 1)
}

func (s *seller) resumedOperation(t *testing.T) {
	ctx := client.WithOperation(t.Context(), "campaign-7")
	params := &mcp.CallToolParams{Name: createMediaBuy, Arguments: mediaBuy(1000)}
	opts := client.Options{Journal: new(idempotency.Journal)}
	opts.Retry.MaxAttempts = 1

	expect(t, s.cutBuyer(t, s.loseReply, opts).Do(ctx, params), ending{class: classify.RetrySameCall, attempts: 1, unknown: true})
	expectMediaBuy(t, s.buyer(t, opts).Do(ctx, params), "buy-1", true)
	s.expectBookings(t, 1)
}

func (s *seller) submittedTask(t *testing.T) {
	buyer := s.cutBuyer(t, s.loseReply, client.Options{})
	outcome := buyer.DoAndWait(t.Context(), &mcp.CallToolParams{Name: createMediaBuy, Arguments: mediaBuy(1_000_000)}, nil)
	expectMediaBuy(t, outcome, "buy-1", false)
	s.expectBookings(t, 1)
}

func TestAdCPSellerThatDisclaimsKeys(t *testing.T) {
	t.Parallel()
	s := startSeller(t, "IDEMPOTENCY=disabled", "NODE_ENV=test")
	outcome := call(t, s.cutBuyer(t, s.loseReply, client.Options{}), createMediaBuy, mediaBuy(1000))
	expect(t, outcome, ending{class: classify.Stop, attempts: 1, unknown: true})
	s.expectBookings(t, 1)
}

// The connection drops while the seller is booking, and the resend arrives
// before it has finished.
func (s *seller) keyInFlight(t *testing.T) {
	connection, drop := context.WithCancel(t.Context())
	defer drop()
	mayFinish := make(chan struct{})
	finish := sync.OnceFunc(func() { close(mayFinish) })
	defer finish()
	s.answerNextBooking(func(w http.ResponseWriter, _ *http.Request) {
		drop()
		<-mayFinish
		fmt.Fprint(w, `"slow-buy"`)
	})

	var codes []string
	buyer := s.cutBuyer(t, func(request *http.Request) (*http.Response, error) {
		return s.loseReply(request.WithContext(connection))
	}, client.Options{OnAttempt: func(_ context.Context, attempt client.Attempt) {
		if attempt.Name != createMediaBuy {
			return
		}
		codes = append(codes, attempt.Outcome.Code)
		if attempt.Outcome.AdCP() != nil {
			if attempt.Wait < time.Second {
				t.Errorf("the wait is %v, below the seller's retry_after of 1 s", attempt.Wait)
			}
			finish()
		}
	}})

	expectMediaBuy(t, call(t, buyer, createMediaBuy, mediaBuy(1000)), "slow-buy", true)
	// This version of the SDK does not use IDEMPOTENCY_IN_FLIGHT.
	if want := []string{"connection_lost", "SERVICE_UNAVAILABLE", ""}; !slices.Equal(slices.Compact(codes), want) {
		t.Errorf("the attempts had the codes %q, want %q", codes, want)
	}
	s.expectBookings(t, 1)
}

func (s *seller) conflictingKey(t *testing.T) {
	buyer := s.buyer(t, client.Options{})
	first := call(t, buyer, createMediaBuy, mediaBuy(1000))
	expectMediaBuy(t, first, "buy-1", false)

	changed := mediaBuy(2000)
	changed[idempotency.KeyArgument] = first.Key
	second := call(t, buyer, createMediaBuy, changed)
	expect(t, second, ending{class: classify.Stop, code: "IDEMPOTENCY_CONFLICT", attempts: 1})
	// The seller's own text says to use a fresh key, which would book again.
	expectModelReads(t, second, "Do not retry")
	s.expectBookings(t, 1)
}

func (s *seller) missingKey(t *testing.T) {
	outcome := call(t, s.buyer(t, client.Options{AllTools: client.Tool{TakesKey: new(false)}}), createMediaBuy, mediaBuy(1000))
	expect(t, outcome, ending{class: classify.FixAndRetry, attempts: 1})
	expectModelReads(t, outcome, idempotency.KeyArgument)
	s.expectBookings(t, 0)
}

func (s *seller) correctableError(t *testing.T) {
	buyer := s.buyer(t, client.Options{})
	refused := call(t, buyer, createMediaBuy, mediaBuy(10))
	expect(t, refused, ending{class: classify.FixAndRetry, code: "BUDGET_TOO_LOW", attempts: 1})
	expectModelReads(t, refused, "packages[0].budget")

	repaired := call(t, buyer, createMediaBuy, mediaBuy(1000))
	expectMediaBuy(t, repaired, "buy-1", false)
	if repaired.Key == refused.Key {
		t.Error("the repaired call reused the key")
	}
	s.expectBookings(t, 1)
}

// The SDK checks the handler's response after the booking, and calls a mismatch
// correctable. A model that "repaired" the call would book again under a new key.
func (s *seller) invalidResponse(t *testing.T) {
	s.answerNextBooking(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"not": "an ID"}`) })
	outcome := call(t, s.buyer(t, client.Options{}), createMediaBuy, mediaBuy(1000))
	expect(t, outcome, ending{class: classify.Stop, code: "VALIDATION_ERROR", attempts: 1, unknown: true})
	s.expectBookings(t, 1)
}

// This pins a limit that the manual warns of. The SDK frees the key when a
// handler throws, and reports a transient error, so the resend runs the handler again.
func (s *seller) throwAfterBooking(t *testing.T) {
	s.answerNextBooking(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "not JSON") })
	outcome := call(t, s.buyer(t, client.Options{}), createMediaBuy, mediaBuy(1000))
	expectMediaBuy(t, outcome, "buy-2", false)
	s.expectBookings(t, 2)
}
