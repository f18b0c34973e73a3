package client_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/retry"
)

// An auditRecord is one line of the log, as someone who has nothing else would read it.
type auditRecord struct {
	Time                                    time.Time
	Msg, Server, Tool, Call, Run, Operation string
	Class, Code                             string
	GaveUp                                  string `json:"gave_up"`
	KeyPrefix                               string `json:"key_prefix"`
	Attempt                                 int
	Unknown                                 bool
	Wait, Duration                          time.Duration
}

func TestIncidentCanBeToldFromTheLogAlone(t *testing.T) {
	bubble(t, "three servers", func(t *testing.T) {
		log, key := stageIncident(t)
		for _, private := range []string{"acme", "order-1042", key} {
			wantEqual(t, private+" is in the log", strings.Contains(log, private), false)
		}

		// Whoever investigates knows the IDs, and looks for their digests.
		digest := func(id string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))[:12] }
		calls, sessions := map[string][]auditRecord{}, map[string]auditRecord{}
		byServer := map[string]string{}
		for line := range strings.Lines(log) {
			var r auditRecord
			if err := json.Unmarshal([]byte(line), &r); err != nil {
				t.Fatal(err)
			}
			if r.Run == digest("chat/acme") {
				calls[r.Call], byServer[r.Server] = append(calls[r.Call], r), r.Call
			} else {
				sessions[r.Server+": "+r.Msg] = r
			}
		}
		wantEqual(t, "calls in the run", len(calls), 3)
		tell := func(server string) (story string, last auditRecord) {
			for _, last = range calls[byServer[server]] {
				story += fmt.Sprintf("%s #%d %s %s unknown=%t; ", last.Tool, last.Attempt, last.Class, last.Code, last.Unknown)
			}
			return story, last
		}

		story, payment := tell("bank")
		wantEqual(t, "the payment", story, "pay #1 retry-same-call connection_lost unknown=true; pay #2 retry-same-call connection_lost unknown=true; ")
		wantEqual(t, "its operation", payment.Operation, digest("charge/order-1042"))
		wantEqual(t, "why it gave up", payment.GaveUp, retry.ErrAttempts.Error())
		wantEqual(t, "the key to ask the bank about", payment.KeyPrefix, key[:8])

		story, search := tell("search")
		wantEqual(t, "the throttle", story, "read #1 retry-same-call http_429 unknown=false; read #2 success  unknown=false; ")
		wantEqual(t, "it waited as asked", calls[search.Call][0].Wait >= 7*time.Second && search.Duration >= 7*time.Second, true)

		lost, regained := sessions["files: mcp session lost"], sessions["files: mcp session regained"]
		wantEqual(t, "the outage is logged from its start to its end", !lost.Time.IsZero() && regained.Time.Sub(lost.Time) >= 500*time.Millisecond, true)
		wantEqual(t, "why dials failed meanwhile", sessions["files: mcp dial failed"].Code, client.CodeConnectFailed)
		_, write := tell("files")
		wantEqual(t, "the write went through afterwards", write.Class == "success" && !write.Time.Before(regained.Time), true)
	})
}

// stageIncident returns the log of a run that meets a throttle, an outage and a payment whose
// replies are lost, and the payment's key.
func stageIncident(t *testing.T) (log, key string) {
	var text bytes.Buffer
	opts := client.Options{Audit: true, Logger: slog.New(slog.NewJSONHandler(&text, &slog.HandlerOptions{Level: slog.LevelDebug}))}
	opts.Tools = map[string]client.Tool{"pay": {Retry: retry.Policy{MaxAttempts: 2}}}
	bank, search, files := newServer(t, nil), newServer(t, nil), newServer(t, &clienttest.Options{ProtocolVersion: stateful})
	group := newGroup(t,
		client.Member{Client: connectLazily(t, "bank", bank.Dial, opts)},
		client.Member{Client: connectLazily(t, "search", search.Dial, opts)},
		client.Member{Client: connectLazily(t, "files", files.Dial, opts)})
	listedNames(t, group)

	bank.Script("pay", times(2, clienttest.LoseReply())...)
	search.Script("read", clienttest.Status(429, 7*time.Second))
	files.Outage(3 * time.Second)
	run := client.WithRun(t.Context(), "chat/acme")
	inParallel(3, func(i int) {
		switch arguments := `{"customer":"acme"}`; i {
		case 0:
			key = group.Do(client.WithOperation(run, "charge/order-1042"), call("bank__pay", arguments)).Key
		case 1:
			group.Do(run, call("search__read", arguments))
		default:
			group.Do(run, call("files__put", arguments))
		}
	})
	group.Close()
	return text.String(), key
}
