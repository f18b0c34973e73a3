// This program wrote the journals in this directory; see README.md.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"

	"github.com/mcpretry/mcpretry/idempotency"
	"github.com/mcpretry/mcpretry/idempotency/sqlstore"
)

func main() {
	ctx := context.Background()
	open := map[string]func(context.Context, string) (*sqlstore.Store, error){"sqlite": sqlstore.OpenSQLite, "postgres": sqlstore.OpenPostgres}
	store, err := open[os.Args[1]](ctx, os.Args[2])
	check(err)
	journal := &idempotency.Journal{Store: store}
	args, err := idempotency.Freeze(json.RawMessage(`{"to": "Zo\u00eb", "cents": 4200.0, "lines": [{"b": 1, "a": null}]}`))
	check(err)

	for _, state := range []idempotency.State{idempotency.Pending, idempotency.Done, idempotency.Refused} {
		for tool, key := range map[string]string{"charge": idempotency.NewKey(), "mail": ""} {
			id := tool + "/" + string(state) + " 'заказ'"
			claim, err := journal.Begin(ctx, idempotency.Operation{ID: id, Tool: tool, Digest: args.Digest(tool, idempotency.KeyArgument), Key: key})
			check(errors.Join(err, journal.Finish(ctx, claim, state)))
		}
	}
	type everyField struct {
		idempotency.Entry
		Key string
	}
	for entry, err := range journal.List(ctx) {
		check(errors.Join(err, json.NewEncoder(os.Stdout).Encode(everyField{entry, entry.Key})))
	}
	check(store.Close())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
