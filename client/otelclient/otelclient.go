// Package otelclient traces and measures a client's calls with OpenTelemetry,
// under the names of the semantic conventions for MCP.
//
// Each call is one span, with mcpretry.server, mcpretry.attempts and
// mcpretry.unknown, and carries its trace context in _meta. Each send adds an
// "attempt" event, with mcpretry.attempt and mcpretry.wait in seconds. Two metrics
// are recorded: mcp.client.operation.duration per call and mcpretry.attempts per send.
//
// All four have mcpretry.class and mcpretry.code, and on failure error.type and any
// rpc.response.status_code. Spans and metrics also have mcp.method.name, and
// gen_ai.tool.name or gen_ai.prompt.name. Servers choose codes and models choose
// names, so metrics keep the first 500 combinations, and after those say _OTHER.
//
// No argument, result, message, URI or key is recorded.
package otelclient

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
)

const scope = "github.com/mcpretry/mcpretry/client/otelclient"

// Options says where telemetry goes. Nil and the zero value give the defaults.
type Options struct {
	// TracerProvider gets the spans. Nil means the global one.
	TracerProvider trace.TracerProvider
	// MeterProvider gets the metrics. Nil means the global one.
	MeterProvider metric.MeterProvider
	// Propagator writes the context into _meta. Nil means W3C Trace Context
	// alone, so that no baggage goes to a server unless you choose so.
	Propagator propagation.TextMapPropagator
}

// Instrument returns a copy of base that records telemetry. Any hooks in base
// still run. Either argument may be nil.
func Instrument(base *client.Options, opts *Options) (*client.Options, error) {
	var instrumented client.Options
	if base != nil {
		instrumented = *base
	}
	r, err := newRecorder(opts)
	if err != nil {
		return nil, err
	}
	onCall, onAttempt := instrumented.OnCall, instrumented.OnAttempt
	instrumented.OnCall = func(ctx context.Context, method, name string) client.Trace {
		own := r.startCall(ctx, method, name)
		if onCall == nil {
			return own
		}
		inner := onCall(own.Context, method, name)
		maps.Copy(own.Meta, inner.Meta)
		return client.Trace{Context: cmp.Or(inner.Context, own.Context), Meta: own.Meta, End: func(outcome client.Outcome) {
			defer own.End(outcome)
			if inner.End != nil {
				inner.End(outcome)
			}
		}}
	}
	instrumented.OnAttempt = func(ctx context.Context, attempt client.Attempt) {
		r.recordAttempt(ctx, attempt)
		if onAttempt != nil {
			onAttempt(ctx, attempt)
		}
	}
	return &instrumented, nil
}

type recorder struct {
	tracer     trace.Tracer
	propagator propagation.TextMapPropagator
	duration   metric.Float64Histogram
	attempts   metric.Int64Counter
	series     seriesLimit
}

func newRecorder(opts *Options) (*recorder, error) {
	var o Options
	if opts != nil {
		o = *opts
	}
	if o.TracerProvider == nil {
		o.TracerProvider = otel.GetTracerProvider()
	}
	if o.MeterProvider == nil {
		o.MeterProvider = otel.GetMeterProvider()
	}
	if o.Propagator == nil {
		o.Propagator = propagation.TraceContext{}
	}
	meter := o.MeterProvider.Meter(scope)
	duration, durationErr := meter.Float64Histogram("mcp.client.operation.duration",
		metric.WithUnit("s"), metric.WithDescription("How long a call took, with its retries and waits."),
		metric.WithExplicitBucketBoundaries(0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300))
	attempts, attemptsErr := meter.Int64Counter("mcpretry.attempts",
		metric.WithUnit("{attempt}"), metric.WithDescription("How many times calls were sent."))
	return &recorder{tracer: o.TracerProvider.Tracer(scope), propagator: o.Propagator, duration: duration, attempts: attempts},
		errors.Join(durationErr, attemptsErr)
}

// spanKey finds a call's own span, whatever spans a hook has started since.
type spanKey struct{}

func (r *recorder) startCall(ctx context.Context, method, name string) client.Trace {
	start, name := time.Now(), safeName(name)
	spanName := method
	if name != "" {
		spanName += " " + name
	}
	ctx, span := r.tracer.Start(ctx, spanName, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(targetAttributes(method, name)...))
	ctx = context.WithValue(ctx, spanKey{}, span)

	carrier, meta := propagation.MapCarrier{}, mcp.Meta{}
	r.propagator.Inject(ctx, carrier)
	for key, value := range carrier {
		meta[key] = value
	}
	return client.Trace{Context: ctx, Meta: meta, End: func(outcome client.Outcome) {
		span.SetAttributes(outcomeAttributes(outcome)...)
		span.SetAttributes(attribute.Int("mcpretry.attempts", outcome.Attempts), attribute.Bool("mcpretry.unknown", outcome.Unknown))
		if server := outcome.Server(); server != "" {
			span.SetAttributes(serverKey.String(server))
		}
		if outcome.Class != classify.Success {
			span.SetStatus(codes.Error, outcome.Class.String())
		}
		r.duration.Record(ctx, time.Since(start).Seconds(), metric.WithAttributeSet(r.series.admit(method, name, outcome)))
		span.End()
	}}
}

func (r *recorder) recordAttempt(ctx context.Context, a client.Attempt) {
	if span, ok := ctx.Value(spanKey{}).(trace.Span); ok {
		span.AddEvent("attempt", trace.WithAttributes(append(outcomeAttributes(a.Outcome),
			attribute.Int("mcpretry.attempt", a.Outcome.Attempts), attribute.Float64("mcpretry.wait", a.Wait.Seconds()))...))
	}
	r.attempts.Add(ctx, 1, metric.WithAttributeSet(r.series.admit(a.Method, safeName(a.Name), a.Outcome)))
}
