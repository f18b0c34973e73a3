package session

import (
	"crypto/rand"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpretry/mcpretry/internal/conn"
	"github.com/mcpretry/mcpretry/internal/delivery"
	"github.com/mcpretry/mcpretry/internal/resend"
)

// A refusal proves that a write had no effect only if the tool had not begun. This module's
// transports show when it has, but go-sdk's own hide its progress, its questions and the rounds of a call.
// This file makes up for that, and where it cannot know it assumes the worse.

const (
	// roundsEntry is where a call's _meta has its roundCounter.
	roundsEntry = "mcpretry/rounds"
	// sheddingRounds is how often go-sdk sends a call to a server that sheds load, before it says so.
	sheddingRounds = 3
	// quickestAnswer is about the least time in which a person or a model answers a tool's question.
	quickestAnswer = time.Second
)

// watchForWork returns a tool call as it is to be sent, so that the signs of its work come to light.
func (s *State) watchForWork(call mcp.Params, limits Limits) (mcp.Params, *roundCounter) {
	isSighted := s.wire.ShowsWork()
	if mayBeSighted := isSighted || s.answers.Load() == 0; limits.Idle > 0 && mayBeSighted {
		// A server reports progress only if it is given a token.
		call = conn.WithMeta(call, mcp.Meta{"progressToken": conn.OwnToken + rand.Text()})
	}
	if hasNoRounds := s.version != "" && !s.isStateless(); isSighted || hasNoRounds {
		return call, nil
	}
	rounds := new(roundCounter)
	return conn.WithMeta(call, mcp.Meta{roundsEntry: rounds}), rounds
}

// mayHideWork reports whether the tool may have begun before this failure, unseen. Rounds may be nil.
func (c *Conn) mayHideWork(call mcp.Params, rounds *roundCounter, failure *delivery.Report, took time.Duration) bool {
	if c.wire.ShowsWork() {
		return false
	}
	if rounds != nil {
		sent := rounds.sent()
		onlyShedLoad := failure.Verdict.Code == delivery.CodeLoadShedding && sent == sheddingRounds
		if sent > 1 && !onlyShedLoad {
			return true
		}
	}
	if reachedTool := failure.Fate != resend.NeverSent && failure.Fate != resend.TurnedAway; !reachedTool {
		return false
	}
	// Where a protocol has rounds, a question ends one.
	mayHaveAsked := rounds == nil && took >= quickestAnswer && answersQuestions(conn.SessionOf(c.RoundTripper))
	return call.GetMeta()["progressToken"] != nil || mayHaveAsked
}

// answersQuestions reports whether a session's client has a handler for elicitation or sampling.
// go-sdk keeps its options where only reflection can read them. Session may be nil.
func answersQuestions(session *mcp.ClientSession) bool {
	if session == nil {
		return false
	}
	client := reflect.Indirect(reflect.ValueOf(session).Elem().FieldByName("client"))
	if client.Kind() != reflect.Struct || client.FieldByName("opts").Kind() != reflect.Struct {
		// A change in go-sdk must make a doubt, and never a duplicate.
		return true
	}
	return slices.ContainsFunc([]string{"ElicitationHandler", "CreateMessageHandler", "CreateMessageWithToolsHandler"}, func(name string) bool {
		handler := client.FieldByName("opts").FieldByName(name)
		return !handler.IsValid() || !handler.IsZero()
	})
}

// A roundCounter travels in a call's _meta, and counts how often that is encoded. go-sdk does so
// once for each round.
type roundCounter struct{ all, bySDK atomic.Int32 }

func (r *roundCounter) MarshalJSON() ([]byte, error) {
	r.all.Add(1)
	if isCalledBySDK() {
		r.bySDK.Add(1)
	}
	return []byte("true"), nil
}

// sent leaves out the encodings that were made for a user's log. If none is recognised as go-sdk's
// they all count, so that a change there makes a doubt and never a duplicate.
func (r *roundCounter) sent() int32 {
	if bySDK := r.bySDK.Load(); bySDK > 0 {
		return bySDK
	}
	return r.all.Load()
}

// isCalledBySDK reports whether go-sdk's JSON-RPC layer is among the callers.
func isCalledBySDK() bool {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for {
		frame, more := frames.Next()
		if found := strings.HasSuffix(frame.Function, "/jsonrpc2.NewCall"); found || !more {
			return found
		}
	}
}
