package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/retry"
)

// These sections run in virtual time, so their targets hold on any machine.

func TestHerdMeetsItsTargets(t *testing.T) {
	plotFile := filepath.Join(t.TempDir(), "herd.png")
	measureHerd(&report{T: t, out: io.Discard}, plotFile)
	if info, err := os.Stat(plotFile); err != nil || info.Size() == 0 {
		t.Errorf("no plot was drawn: %v", err)
	}
}

func TestOutageMeetsItsTarget(t *testing.T) {
	measureOutage(&report{T: t, out: io.Discard})
}

func TestShedWritesAreNotInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tokens := rate.NewLimiter(10, 10)
		c := client.Wrap(stubSession(func(*mcp.CallToolParams) *mcp.CallToolResult {
			if tokens.Allow() {
				return success()
			}
			return rateLimited(time.Second)
		}), nil)
		defer c.Close()

		var shed atomic.Int64
		var wg sync.WaitGroup
		for n := range 1500 {
			wg.Go(func() {
				outcome := c.Do(t.Context(), message(writeName, n))
				if !errors.Is(outcome.GaveUp, retry.ErrPaced) {
					return
				}
				shed.Add(1)
				if outcome.Unknown || outcome.Class != classify.RetrySameCall || outcome.Code != "rate_limited" || outcome.Wait < time.Second {
					t.Errorf("a shed write ended as %v", outcome)
				}
			})
			time.Sleep(25 * time.Millisecond)
		}
		wg.Wait()
		if doubts, err := c.Doubts(t.Context()); shed.Load() == 0 || len(doubts) > 0 || err != nil {
			t.Errorf("%d writes were shed, and left %d doubts: %v", shed.Load(), len(doubts), err)
		}
	})
}
