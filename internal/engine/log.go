package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"strings"
	"time"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/internal/rpc"
	"github.com/mcpretry/mcpretry/internal/session"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const (
	keyPrefixLength = 8
	idLength        = 12
	maxServerName   = 64
)

func (c *call) log(ctx context.Context, o *Outcome, wait time.Duration, again bool) {
	level, message := slog.LevelWarn, "mcp call stopped"
	switch {
	case o.Class == classify.Success:
		level, message = slog.LevelDebug, "mcp call succeeded"
	case again:
		level, message = slog.LevelInfo, "mcp call will be retried"
	case o.Class == classify.FixAndRetry:
		level, message = slog.LevelInfo, "mcp call needs a fix"
	case o.Class == classify.RetrySameCall:
		message = "mcp call gave up"
	}
	c.logAs(ctx, level, message, o, wait)
}

func (c *call) logNotRecorded(ctx context.Context, o Outcome) {
	o.Verdict = classify.Verdict{Class: o.Class, Code: CodeJournalFailed}
	c.logAs(ctx, slog.LevelWarn, "mcp call was not recorded", &o, 0)
}

func (c *call) logAs(ctx context.Context, level slog.Level, message string, o *Outcome, wait time.Duration) {
	logger := c.opts.Logger
	if logger == nil || !logger.Enabled(ctx, level) {
		return
	}
	attrs := VerdictAttrs(o.Verdict)
	if o.Unknown {
		attrs = append(attrs, slog.Bool("unknown", true))
	}
	if c.opts.Audit {
		attrs = append(attrs, c.auditAttrs(o, wait)...)
	}
	logger.LogAttrs(ctx, level, message, attrs...)
}

// VerdictAttrs returns all of a verdict that is logged.
func VerdictAttrs(v classify.Verdict) []slog.Attr {
	attrs := []slog.Attr{slog.String("class", v.Class.String()), slog.String("code", v.Code)}
	if v.RPCCode != 0 {
		attrs = append(attrs, slog.Int64("rpc_code", v.RPCCode))
	}
	return attrs
}

func (c *call) auditAttrs(o *Outcome, wait time.Duration) []slog.Attr {
	attrs := []slog.Attr{slog.String("server", o.Server())}
	// A model can put anything in a tool's name.
	if c.method == rpc.CallTool && untrusted.IsIdentifier(c.name) {
		attrs = append(attrs, slog.String("tool", c.name))
	} else {
		attrs = append(attrs, slog.String("method", c.method))
	}
	attrs = append(attrs, slog.String("call", c.id))
	// The IDs of runs and operations are the user's, and may name a customer.
	if c.scope.inRun() {
		attrs = append(attrs, slog.String("run", digestOf(c.scope.run)))
	}
	if c.scope.inOperation {
		attrs = append(attrs, slog.String("operation", digestOf(c.scope.operation)))
	}
	attrs = append(attrs, slog.Int("attempt", o.Attempts), slog.Duration("duration", time.Since(c.began)))
	if lacksRule(o.Verdict) {
		attrs = append(attrs, slog.Bool("no_rule", true))
	}
	if wait > 0 {
		attrs = append(attrs, slog.Duration("wait", wait))
	}
	if o.GaveUp != nil {
		attrs = append(attrs, slog.String("gave_up", o.GaveUp.Error()))
	}
	if id := o.jobIDToLog(); id != "" {
		attrs = append(attrs, slog.String("job_id", id))
	}
	if o.Key != "" {
		// A caller's own key may be short enough for 8 characters to give it away.
		attrs = append(attrs, slog.String("key_prefix", o.Key[:min(keyPrefixLength, len(o.Key)/2)]))
	}
	return attrs
}

func newID() string { return strings.ToLower(rand.Text()[:idLength]) }

func digestOf(id string) string {
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])[:idLength]
}

// PrintableName makes the name that a server gives itself fit for one line of a log.
func PrintableName(name string) string {
	return strings.Join(strings.Fields(untrusted.Clean(name, maxServerName)), " ")
}

// A healthReporter tells the logger and the hook of a dialer's events.
type healthReporter struct {
	opts *Options
	ctx  context.Context
	// isUp is what the hook was last told, or nil before it has been told anything.
	isUp *bool
}

func (h *healthReporter) observe(event session.Event) {
	switch event.Kind {
	case session.Connected:
		h.tell(nil)
	case session.Lost:
		h.log(slog.LevelWarn, "mcp session lost", event, nil)
	case session.Regained:
		h.log(slog.LevelInfo, "mcp session regained", event, nil)
		h.tell(nil)
	case session.DialFailed:
		level := slog.LevelWarn
		if event.Again {
			level = slog.LevelInfo
		}
		h.log(level, "mcp dial failed", event, VerdictAttrs(event.Failure.Verdict))
		h.tell(h.opts.NewError(Unsent(event.Failure)))
	}
}

func (h *healthReporter) tell(err error) {
	isUp := err == nil
	isNews := h.isUp == nil || *h.isUp != isUp
	if h.isUp = &isUp; isNews && h.opts.OnHealth != nil {
		h.opts.OnHealth(err)
	}
}

func (h *healthReporter) log(level slog.Level, message string, event session.Event, attrs []slog.Attr) {
	if h.opts.Logger == nil {
		return
	}
	if h.opts.Audit {
		attrs = append(attrs, slog.String("server", PrintableName(cmp.Or(h.opts.Name, event.Server))))
	}
	h.opts.Logger.LogAttrs(h.ctx, level, message, attrs...)
}
