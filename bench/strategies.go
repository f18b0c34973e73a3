package main

import (
	"context"
	"errors"
	"fmt"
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

// withFailsafe waits 1 s, doubling to 30 s, for the given number of attempts; -1
// means no cap. Of the jitter factors 0.2, 0.5 and 1, it does best with 0.5.
func withFailsafe(attempts int) strategy {
	name := fmt.Sprintf("failsafe-go, %d attempts", attempts)
	if attempts < 0 {
		name = "failsafe-go, uncapped"
	}
	return strategy{name, func(session client.Session) callFunc {
		executor := failsafe.With(retrypolicy.NewBuilder[any]().
			WithMaxAttempts(attempts).
			WithBackoff(time.Second, 30*time.Second).
			WithJitterFactor(0.5).
			Build())
		return func(ctx context.Context, params *mcp.CallToolParams) bool {
			return executor.WithContext(ctx).Run(func() error { return attempt(ctx, session, params) }) == nil
		}
	}}
}

func withRetryGo() strategy {
	return strategy{"retry-go, defaults", func(session client.Session) callFunc {
		return func(ctx context.Context, params *mcp.CallToolParams) bool {
			return retrygo.Do(func() error { return attempt(ctx, session, params) }, retrygo.Context(ctx)) == nil
		}
	}}
}

var errTool = errors.New("tool error")

// attempt gives the other libraries the cheapest possible classifier: any
// failure is worth a retry.
func attempt(ctx context.Context, session client.Session, params *mcp.CallToolParams) error {
	result, err := session.CallTool(ctx, params)
	if err == nil && result.IsError {
		return errTool
	}
	return err
}
