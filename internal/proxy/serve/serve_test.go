package serve

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpretry/mcpretry/internal/proxy"
)

func TestAddressIsLoopbackUnlessThereIsAToken(t *testing.T) {
	for given, want := range map[string]string{
		"8080": "127.0.0.1:8080", ":0": "127.0.0.1:0", "LocalHost:1": "127.0.0.1:1", "[::1]:1": "[::1]:1", "127.0.0.2:1": "127.0.0.2:1",
	} {
		if got, _, err := (Access{}).Address(given); got != want || err != nil {
			t.Errorf("%s: got %q, %v", given, got, err)
		}
	}
	for _, given := range []string{"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "localhost.example:1"} {
		if _, _, err := (Access{}).Address(given); !errors.Is(err, ErrNeedsToken) {
			t.Errorf("%s without a token: got %v", given, err)
		}
		if got, _, err := (Access{Token: "t"}).Address(given); got != given || err != nil {
			t.Errorf("%s with a token: got %q, %v", given, got, err)
		}
	}
	for _, given := range []string{"localhost", "65536", "http://localhost:1", "::1"} {
		if _, _, err := (Access{Token: "t"}).Address(given); err == nil {
			t.Errorf("%s was taken for an address", given)
		}
	}
}

func TestHostAndOriginOnAPublicAddress(t *testing.T) {
	_, access, _ := Access{Token: "t", Names: []string{"mcp.example"}}.Address("0.0.0.0:1")
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{"192.0.2.1:1", "", 0},
		{"192.0.2.1:1", "http://192.0.2.1:1", 0},
		{"MCP.example", "https://mcp.example", 0},
		{"other.example:1", "", 403},
		{"other.example:1", "http://other.example:1", 403},
		{"192.0.2.1:1", "http://192.0.2.2:1", 403},
		{"mcp.example", "https://mcp.example.other.example", 403},
	} {
		r := &http.Request{Host: c.host, Header: http.Header{"Authorization": {"bearer t"}, "Origin": {c.origin}}}
		if got, _ := access.check(r); got != c.want {
			t.Errorf("Host %q, Origin %q: got %d, want %d", c.host, c.origin, got, c.want)
		}
	}
}

func TestIdleSessionsMakeRoomAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := newSessions(proxy.New(nil, "test"), 2)
		defer all.close()
		busy, idle := all.open(), all.open()
		all.leave(idle)
		if all.open() != nil {
			t.Fatal("a session lost its place as soon as it was idle")
		}
		time.Sleep(minIdle)
		next := all.open()
		if next == nil || all.enter(idle.id) != nil {
			t.Fatal("an idle session kept its place")
		}
		all.leave(next)
		time.Sleep(idleTimeout + time.Second)
		if all.enter(next.id) != nil || all.enter(busy.id) == nil {
			t.Error("want the idle session ended, and the one with an open request kept")
		}
	})
}
