// This program wrote the journals in this directory; see ../README.md.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
	"github.com/mcpretry/mcpretry/retry"
)

var (
	ctx       = context.Background()
	arguments = json.RawMessage(`{"to": "Zo\u00eb", "cents": 4200.0, "lines": [{"b": 1, "a": null}]}`)
)

func main() {
	open := map[string]func(context.Context, string) (*sqlstore.Store, error){"sqlite": sqlstore.OpenSQLite, "postgres": sqlstore.OpenPostgres}
	journal := &idempotency.Journal{Store: must(open[os.Args[1]](ctx, os.Args[2]))}

	pay, payClient := serve("pay", journal)
	for _, tool := range []string{"charge", "mail"} {
		for ending, steps := range map[string][]clienttest.Step{
			"done": nil, "lost": {clienttest.LoseReply()}, "refused": {clienttest.Fail("invalid_argument")},
		} {
			pay.Script(tool, steps...)
			payClient.Do(client.WithOperation(ctx, tool+"/"+ending), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		}
	}

	// The first server refuses, and the fallback's reply is lost.
	spare, spareClient := serve("spare", journal)
	pay.Script("charge", clienttest.Fail("rate_limited"))
	spare.Script("charge", clienttest.LoseReply())
	group := must(client.NewGroup([]client.Member{{Client: payClient, Prefix: "pay", Fallback: spareClient}}, nil))
	group.Do(client.WithOperation(ctx, "charge/fallback"), &mcp.CallToolParams{Name: "pay__charge", Arguments: arguments})

	begin := func(id string) idempotency.Claim {
		digest := must(idempotency.Freeze(arguments)).Digest("charge", idempotency.KeyArgument)
		return must(journal.Begin(ctx, idempotency.Operation{ID: id, Tool: "charge", Digest: digest, Key: idempotency.NewKey(), Server: "pay", Lease: true}))
	}
	must(journal.Record(ctx, begin("charge/job"), idempotency.Report{State: idempotency.Done, JobID: "job-\x00é"}))
	must(journal.Record(ctx, begin("charge/unproven"), idempotency.Report{State: idempotency.Refused, Code: "rate_limited"}))
	must(journal.Record(ctx, begin("charge/resolved"), idempotency.Report{State: idempotency.Pending, Code: "timeout"}))
	must(0, journal.Resolve(ctx, "charge/resolved", idempotency.Refused))
	begin("charge/leased")
	begin("charge/leased")

	type everyField struct {
		idempotency.Entry
		Key, JobID, Leases string
	}
	for entry, err := range journal.List(ctx) {
		must(0, err)
		must(0, json.NewEncoder(os.Stdout).Encode(everyField{entry, entry.Key, entry.JobID, entry.Leases}))
	}
	// The store stays open, as in a crash.
}

func serve(name string, journal *idempotency.Journal) (*clienttest.Server, *client.Client) {
	server := clienttest.NewServer(nil)
	server.AddTool(clienttest.Tool{Name: "charge", TakesKey: true})
	server.AddTool(clienttest.Tool{Name: "mail"})
	once := retry.Policy{MaxAttempts: 1, InitialWait: time.Millisecond}
	return server, must(client.Connect(ctx, server.Dial, &client.Options{Name: name, Journal: journal, Retry: once}))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
