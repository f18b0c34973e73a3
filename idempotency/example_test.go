package idempotency_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/mcpretry/mcpretry/idempotency"
)

func ExampleFreeze() {
	args, err := idempotency.Freeze(map[string]any{"account": uint64(9007199254740993)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", args.WithKey(idempotency.KeyArgument, "key-1"))
	// Output: {"account":9007199254740993,"idempotency_key":"key-1"}
}

func ExampleArguments_WithKey() {
	args, err := idempotency.Freeze(map[string]any{"request": map[string]any{"cents": 4200}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", args.WithKey("/request/idempotency_key", "key-1"))
	// Output: {"request":{"cents":4200,"idempotency_key":"key-1"}}
}

func ExampleNewKey() {
	first, second := idempotency.NewKey(), idempotency.NewKey()
	fmt.Println(len(first), first == second)
	// Output: 36 false
}

func ExampleJournal() {
	ctx := context.Background()
	var journal idempotency.Journal
	args, _ := idempotency.Freeze(map[string]any{"cents": 4200})
	for _, key := range []string{"before-the-crash", "after-the-crash"} {
		claim, err := journal.Begin(ctx, idempotency.Operation{
			ID: "charge/order-1042", Tool: "charge", Digest: args.Digest("charge", idempotency.KeyArgument), Key: key,
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("send under", claim.Entry.Key)
	}
	// Output:
	// send under before-the-crash
	// send under before-the-crash
}

func ExampleJournal_Resolve() {
	ctx := context.Background()
	var journal idempotency.Journal
	if _, err := journal.Begin(ctx, idempotency.Operation{ID: "mail/order-1042", Tool: "send_mail"}); err != nil {
		log.Fatal(err)
	}
	tookEffect := func(idempotency.Entry) bool { return true }

	for entry, err := range journal.List(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		if entry.State == idempotency.Pending && !entry.Running() && tookEffect(entry) {
			if err := journal.Resolve(ctx, entry.ID, idempotency.Done); err != nil {
				log.Fatal(err)
			}
		}
	}
	pruned, err := journal.Prune(ctx, time.Now().AddDate(0, -3, 0))

	entry, _ := journal.Get(ctx, "mail/order-1042")
	fmt.Println(entry.State, pruned, err)
	// Output: done 0 <nil>
}

func ExampleJournal_Record() {
	ctx := context.Background()
	var journal idempotency.Journal
	op := idempotency.Operation{ID: "render/clip-7", Tool: "render", Server: "studio"}
	claim, err := journal.Begin(ctx, op)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := journal.Record(ctx, claim, idempotency.Report{State: idempotency.Done, JobID: "job-81"}); err != nil {
		log.Fatal(err)
	}

	// After a restart, the job is still there to be collected.
	_, err = journal.Begin(ctx, op)
	fmt.Println(err)
	if entry, err := journal.Get(ctx, op.ID); err == nil && entry.BelongsTo(op.Server) {
		fmt.Println("wait for", entry.JobID)
	}
	// Output:
	// the operation has already finished
	// wait for job-81
}

func ExampleJournal_Hold() {
	ctx := context.Background()
	var journal idempotency.Journal
	claim, err := journal.Begin(ctx, idempotency.Operation{ID: "mail/order-1042", Tool: "send_mail", Lease: true})
	if err != nil {
		log.Fatal(err)
	}
	release := journal.Hold(ctx, claim)
	defer release()
	fmt.Println(errors.Is(journal.Resolve(ctx, "mail/order-1042", idempotency.Refused), idempotency.ErrRunning))

	entry, err := journal.Record(ctx, claim, idempotency.Report{State: idempotency.Pending, Code: "timeout"})
	fmt.Println(entry.State, entry.Code, entry.Running(), err)
	// Output:
	// true
	// pending timeout false <nil>
}
