package interop

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpretry/mcpretry/client"
)

const createMediaBuy = "create_media_buy"

// A seller is servers/adcp_seller.js and the ad server behind it, which counts
// the media buys that are really booked.
type seller struct {
	*daemon
	booked atomic.Int32
	next   atomic.Pointer[http.HandlerFunc] // answers the next booking, if set
}

func startSeller(t *testing.T, env ...string) *seller {
	s := new(seller)
	adServer := httptest.NewServer(s)
	t.Cleanup(adServer.Close)
	s.daemon = startDaemon(t, newProgram(t, []string{"node", "servers/adcp_seller.js"}, append(env, "AD_SERVER="+adServer.URL)...))
	return s
}

func (s *seller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	number := s.booked.Add(1)
	if answer := s.next.Swap(nil); answer != nil {
		(*answer)(w, r)
		return
	}
	fmt.Fprintf(w, `"buy-%d"`, number)
}

func (s *seller) answerNextBooking(answer http.HandlerFunc) { s.next.Store(&answer) }

// expectBookings checks the count since it was last called.
func (s *seller) expectBookings(t *testing.T, want int32) {
	t.Helper()
	if got := s.booked.Swap(0); got != want {
		t.Errorf("%d media buys were booked, want %d", got, want)
	}
}

func (s *seller) buyer(t *testing.T, opts client.Options) *client.Client {
	return connect(t, overHTTP(s.url, s.transport, ""), opts)
}

// cutBuyer returns a client whose first create_media_buy goes through cut.
func (s *seller) cutBuyer(t *testing.T, cut roundTripper, opts client.Options) *client.Client {
	var spent atomic.Bool
	return connect(t, overHTTP(s.url, roundTripper(func(request *http.Request) (*http.Response, error) {
		if bodyHolds(request, createMediaBuy) && !spent.Swap(true) {
			return cut(request)
		}
		return s.transport.RoundTrip(request)
	}), ""), opts)
}

func (s *seller) loseReply(request *http.Request) (*http.Response, error) {
	if response, err := s.transport.RoundTrip(request); err == nil {
		_, _ = io.Copy(io.Discard, response.Body) // wait for the seller to finish
		response.Body.Close()
	}
	return nil, io.ErrUnexpectedEOF
}

func bodyHolds(request *http.Request, text string) bool {
	if request.GetBody == nil {
		return false
	}
	body, _ := request.GetBody() // go-sdk's bodies are in memory
	content, _ := io.ReadAll(body)
	return strings.Contains(string(content), text)
}
