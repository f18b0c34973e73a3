package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	retrygo "github.com/avast/retry-go/v4"
	"github.com/cenkalti/backoff/v4"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

// A callFunc makes one call, with its retries, and reports whether it succeeded.
type callFunc func(context.Context, *mcp.CallToolParams) bool

// A strategy is one way to retry. Each call of wrap makes an independent client.
type strategy struct {
	name string
	wrap func(client.Session) callFunc
}

func withMCPRetry(maxInFlight int) strategy {
	name := "mcpretry"
	if maxInFlight > 0 {
		name = fmt.Sprintf("mcpretry, MaxInFlight %d", maxInFlight)
	}
	return strategy{name, func(session client.Session) callFunc {
		c := client.Wrap(session, &client.Options{MaxInFlight: maxInFlight})
		return func(ctx context.Context, params *mcp.CallToolParams) bool {
			return c.Do(ctx, params).Class == classify.Success
		}
	}}
}

func withoutRetry() strategy {
	return strategy{"bare call", func(session client.Session) callFunc {
		return func(ctx context.Context, params *mcp.CallToolParams) bool {
			return attempt(ctx, session, params) == nil
		}
	}}
}

func withBackoff() strategy {
	return strategy{"backoff/v4, defaults", func(session client.Session) callFunc {
		return func(ctx context.Context, params *mcp.CallToolParams) bool {
			operation := func() error { return attempt(ctx, session, params) }
			return backoff.Retry(operation, backoff.WithContext(backoff.NewExponentialBackOff(), ctx)) == nil
		}
	}}
}

// withPlainLoop is what a careful programmer writes by hand, and so the main
// baseline. It sleeps for the server's wait, or a second, and up to a fifth more.
// It makes the given number of attempts, where -1 means no cap, and like mcpretry
// starts none after two minutes.
func withPlainLoop(attempts int) strategy {
	return strategy{"plain loop, " + describeAttempts(attempts), func(session client.Session) callFunc {
		return func(ctx context.Context, params *mcp.CallToolParams) bool {
			start := time.Now()
			for n := 1; ; n++ {
				err := attempt(ctx, session, params)
				if err == nil {
					return true
				}
				wait := max(serverWait(err), time.Second)
				left := 2*time.Minute - time.Since(start)
				if n == attempts || wait >= left {
					return false
				}
				time.Sleep(wait + rand.N(min(wait/5, left-wait)))
			}
		}
	}}
}

// withFailsafe waits 1 s, doubling to 30 s, or the server's wait if that is
// longer. Its jitter goes both ways, so the delay is centred to make it range
// from one to two times that.
func withFailsafe(attempts int) strategy {
	delay := func(exec failsafe.ExecutionAttempt[any]) time.Duration {
		scheduled := min(time.Second<<min(exec.Retries(), 5), 30*time.Second)
		return max(scheduled, serverWait(exec.LastError())) * 3 / 2
	}
	return strategy{"failsafe-go, " + describeAttempts(attempts), func(session client.Session) callFunc {
		executor := failsafe.With(retrypolicy.NewBuilder[any]().
			WithMaxAttempts(attempts).
			WithDelayFunc(delay).
			WithJitterFactor(1.0 / 3).
			Build())
		return func(ctx context.Context, params *mcp.CallToolParams) bool {
			return executor.WithContext(ctx).Run(func() error { return attempt(ctx, session, params) }) == nil
		}
	}}
}

func describeAttempts(attempts int) string {
	if attempts < 0 {
		return "uncapped"
	}
	return fmt.Sprintf("%d attempts", attempts)
}

func withRetryGo() strategy {
	return strategy{"retry-go, defaults", func(session client.Session) callFunc {
		return func(ctx context.Context, params *mcp.CallToolParams) bool {
			return retrygo.Do(func() error { return attempt(ctx, session, params) }, retrygo.Context(ctx)) == nil
		}
	}}
}

// A toolError is a failed call, with the wait that the server asked for.
type toolError struct{ wait time.Duration }

func (toolError) Error() string { return "tool error" }

func serverWait(err error) time.Duration {
	var failure toolError
	if !errors.As(err, &failure) {
		return 0
	}
	return failure.wait
}

// attempt gives the other strategies the cheapest possible classifier: any
// failure is worth a retry.
func attempt(ctx context.Context, session client.Session, params *mcp.CallToolParams) error {
	result, err := session.CallTool(ctx, params)
	if err != nil || !result.IsError {
		return err
	}
	content, _ := result.StructuredContent.(map[string]any)
	seconds, _ := content["retry_after"].(float64)
	return toolError{time.Duration(seconds * float64(time.Second))}
}
