package retry_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpretry/mcpretry/retry"
)

func ExampleDo() {
	attempts := 0
	policy := retry.Policy{InitialWait: time.Millisecond}
	err := retry.Do(context.Background(), policy, func(context.Context) (retry.Answer, error) {
		if attempts++; attempts < 3 {
			return retry.Answer{Kind: retry.Busy}, errors.New("the oven is cold")
		}
		return retry.Answer{Kind: retry.Succeeded}, nil
	})
	fmt.Println(attempts, err)
	// Output: 3 <nil>
}

func ExampleLoop() {
	ctx := context.Background()
	answers := []retry.Answer{{Kind: retry.Fault}, {Kind: retry.Throttled, Wait: time.Hour}}

	loop := retry.Loop{Policy: retry.Policy{InitialWait: time.Millisecond}}
	defer loop.Release()
	for loop.Next(ctx) {
		loop.Record(ctx, answers[loop.Attempts()-1])
	}
	fmt.Println(loop.Attempts(), loop.Err(), loop.Wait())
	// Output: 2 retry: out of time 1h0m0s
}

// One job is told to wait an hour, and the next call in its lane still goes out.
func ExamplePacer() {
	ctx := context.Background()
	var pacer retry.Pacer

	for _, answer := range []retry.Answer{{Kind: retry.Throttled, Wait: time.Hour}, {Kind: retry.Succeeded}} {
		loop := retry.Loop{Pacer: &pacer, Lane: "render"}
		for loop.Next(ctx) {
			loop.Record(ctx, answer)
		}
		fmt.Println(loop.Attempts(), loop.Err())
	}
	// Output:
	// 1 retry: out of time
	// 1 <nil>
}

// In an outage, a thousand calls share the reserve of a hundred retries.
func ExampleBudget() {
	ctx := context.Background()
	var budget retry.Budget

	requests := 0
	for range 1000 {
		loop := retry.Loop{Policy: retry.Policy{MaxWait: time.Nanosecond}, Budget: &budget}
		for loop.Next(ctx) {
			requests++
			loop.Record(ctx, retry.Answer{Kind: retry.Fault})
		}
	}
	fmt.Println(requests)
	// Output: 1100
}

func ExampleNewLimit() {
	ctx := context.Background()
	limit := retry.NewLimit(1)

	first := retry.Loop{Limit: limit}
	defer first.Release()
	fmt.Println(first.Next(ctx))

	second := retry.Loop{Limit: limit, Policy: retry.Policy{MaxElapsed: time.Millisecond}}
	defer second.Release()
	fmt.Println(second.Next(ctx), second.Err())
	// Output:
	// true
	// false retry: out of time
}
