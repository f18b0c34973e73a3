package client_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
)

var soakEvery = flag.Duration("soak.every", 3*time.Hour, "simulated time between the soak test's bursts of calls")

// Each incident befalls the server just before a burst of calls. It returns for how long the
// server is then unfit, and whether a call of that burst may fail.
func soakIncidents(server *clienttest.Server) []func(*rand.Rand) (unfit time.Duration, fails bool) {
	script := func(steps ...clienttest.Step) func(*rand.Rand) (time.Duration, bool) {
		return func(*rand.Rand) (time.Duration, bool) {
			server.Script("pay", steps...)
			server.Script("read", steps...)
			return 0, false
		}
	}
	forget := func(step clienttest.Step) func(*rand.Rand) (time.Duration, bool) {
		return func(*rand.Rand) (time.Duration, bool) {
			server.ForgetSessions(step)
			return 0, false
		}
	}
	return []func(*rand.Rand) (time.Duration, bool){
		func(*rand.Rand) (time.Duration, bool) { server.Outage(2 * time.Second); return 0, false },
		func(random *rand.Rand) (time.Duration, bool) {
			length := time.Duration(1+random.IntN(180)) * time.Minute
			server.Outage(length)
			return length, true
		},
		func(*rand.Rand) (time.Duration, bool) { server.Script("send", clienttest.LoseReply()); return 0, true },
		forget(clienttest.Step{}),
		forget(answer(409, "")),
		// The token that the session was dialled with has expired, and a dial gets a new one.
		forget(answer(401, "", "WWW-Authenticate", `Bearer error="invalid_token"`)),
		script(clienttest.Status(429, 20*time.Second), clienttest.Fail("rate_limited")),
		script(clienttest.LoseReply(), clienttest.AfterRunning(clienttest.Hang())),
	}
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// The bubble itself fails the test if a goroutine is left at the end.
func TestSoakForAMonth(t *testing.T) {
	for _, version := range []string{stateful, stateless} {
		bubble(t, version, func(t *testing.T) {
			server := newServer(t, &clienttest.Options{ProtocolVersion: version})
			c := connect(t, server.Dial, &client.Options{IdleTimeout: time.Minute})
			random, incidents := rand.New(rand.NewPCG(1, 2)), soakIncidents(server)

			const day = 24 * time.Hour
			var fitFrom time.Time
			var calls, failures int
			var heaps []uint64
			var goroutines []int
			for start := time.Now(); time.Since(start) < 30*day; time.Sleep(*soakEvery) {
				if time.Since(start) >= time.Duration(len(heaps)+1)*9*day {
					synctest.Wait()
					heaps, goroutines = append(heaps, liveHeap()), append(goroutines, runtime.NumGoroutine())
				}
				mayFail := time.Now().Before(fitFrom)
				if !mayFail && random.IntN(4) == 0 {
					var unfit time.Duration
					unfit, mayFail = incidents[random.IntN(len(incidents))](random)
					fitFrom = time.Now().Add(unfit)
				}
				run := client.WithRun(context.Background(), fmt.Sprint("run ", calls))
				for _, tool := range []string{"send", "pay", "read"} {
					before := server.Executions(tool)
					outcome := c.Do(run, call(tool, ""))
					ran := server.Executions(tool) - before
					calls++
					switch {
					case ran > 1 && tool != "read":
						t.Fatalf("%s ran %d times", tool, ran)
					case outcome.Err() == nil:
					case tool == "send" && outcome.Code == client.CodeSessionClosed && ran == 0:
						// It has found a session that the server denies without the 404 that would be proof.
						wantEnding(t, c.Do(run, call(tool, "")), succeeded(1))
					case !mayFail:
						t.Fatalf("after %v %s failed on a healthy server: %v (%v)", time.Since(start), tool, outcome, outcome.Cause())
					case ran > 0 && !outcome.Unknown:
						t.Fatalf("%s ran and failed silently: %v", tool, outcome)
					default:
						failures++
					}
				}
				server.ClearHistory()
			}

			t.Logf("%d calls, %d failed during incidents; live heap %v; goroutines %v", calls, failures, heaps, goroutines)
			const slack = 256 << 10
			if last := len(heaps) - 1; heaps[last] > heaps[0]+slack || goroutines[last] > goroutines[0]+10 {
				t.Error("the client grows")
			}
		})
	}
}
