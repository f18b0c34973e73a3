package otelclient_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/client/clienttest"
	"github.com/mcpretry/mcpretry/client/otelclient"
)

type rig struct {
	server  *clienttest.Server
	client  *client.Client
	spans   *tracetest.InMemoryExporter
	metrics *sdkmetric.ManualReader
}

func newRig(t *testing.T, base *client.Options) rig {
	r := rig{server: clienttest.NewServer(nil), spans: tracetest.NewInMemoryExporter(), metrics: sdkmetric.NewManualReader()}
	t.Cleanup(r.server.Close)
	r.server.AddTool(clienttest.Tool{Name: "pay", TakesKey: true})
	opts, err := otelclient.Instrument(base, &otelclient.Options{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSyncer(r.spans)),
		MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.metrics)),
	})
	session, dialErr := r.server.Dial(t.Context())
	if err != nil || dialErr != nil {
		t.Fatal(err, dialErr)
	}
	r.client = client.Wrap(session, opts)
	return r
}

func (r rig) collect(t *testing.T) (calls metricdata.Histogram[float64], attempts metricdata.Sum[int64]) {
	var data metricdata.ResourceMetrics
	if err := r.metrics.Collect(t.Context(), &data); err != nil {
		t.Fatal(err)
	}
	byName := map[string]metricdata.Aggregation{}
	for _, m := range data.ScopeMetrics[0].Metrics {
		byName[m.Name] = m.Data
	}
	return byName["mcp.client.operation.duration"].(metricdata.Histogram[float64]), byName["mcpretry.attempts"].(metricdata.Sum[int64])
}

func TestOneSpanPerCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hooks := 0
		r := newRig(t, &client.Options{
			OnAttempt: func(context.Context, client.Attempt) { hooks++ },
			OnCall: func(context.Context, string, string) client.Trace {
				return client.Trace{End: func(client.Outcome) { hooks++ }}
			},
		})
		var parents []any
		r.server.MCP().AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
			return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
				if method == "tools/call" {
					parents = append(parents, req.GetParams().GetMeta()["traceparent"])
				}
				return next(ctx, method, req)
			}
		})
		r.server.Script("pay", clienttest.Fail("wait_busy"), clienttest.Fail("insufficient_scope"))
		params := &mcp.CallToolParams{Name: "pay", Meta: mcp.Meta{"mine": 1}}
		r.client.Do(t.Context(), params)

		spans := r.spans.GetSpans()
		if len(spans) != 1 || hooks != 3 || len(params.Meta) != 1 {
			t.Fatalf("%d spans, %d hook calls, the caller's _meta %v", len(spans), hooks, params.Meta)
		}
		span := spans[0]
		if span.Name != "tools/call pay" || span.SpanKind != trace.SpanKindClient || span.Status.Code != codes.Error || len(span.Events) != 2 {
			t.Errorf("span = %+v", span)
		}
		attrs := attribute.NewSet(span.Attributes...)
		const want = "error.type=tool_error,gen_ai.operation.name=execute_tool,gen_ai.tool.name=pay,mcp.method.name=tools/call," +
			"mcpretry.attempts=2,mcpretry.class=stop,mcpretry.code=insufficient_scope,mcpretry.server=clienttest,mcpretry.unknown=false"
		if got := attrs.Encoded(attribute.DefaultEncoder()); got != want {
			t.Errorf("attributes = %s", got)
		}
		parent := fmt.Sprintf("00-%s-%s-01", span.SpanContext.TraceID(), span.SpanContext.SpanID())
		if len(parents) != 2 || parents[0] != parent || parents[1] != parent {
			t.Errorf("the server saw %v; want %s twice", parents, parent)
		}
		if calls, attempts := r.collect(t); len(calls.DataPoints) != 1 || calls.DataPoints[0].Sum < 1 || len(attempts.DataPoints) != 2 {
			t.Errorf("calls = %+v, attempts = %+v", calls, attempts)
		}
	})
}

func TestNoPayload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const secret = "sk_live_" + "51Hq8xTZbW3vN7cYd2LmKp9R"
		r := newRig(t, nil)
		r.server.Script("pay", clienttest.Fail(secret), clienttest.Reply(&mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: secret}}}))
		for _, name := range []string{"pay", "pay", "pay", secret} {
			r.client.Do(t.Context(), &mcp.CallToolParams{Name: name, Arguments: map[string]any{"card": secret}})
		}
		_, _ = r.client.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: "test://" + secret})
		calls, attempts := r.collect(t)
		everything, err := json.Marshal([]any{r.spans.GetSpans(), calls, attempts})
		if err != nil || !strings.Contains(string(everything), "resources/read") {
			t.Fatalf("nothing was recorded: %v", err)
		}
		for _, forbidden := range append(r.server.Keys("pay"), secret) {
			if strings.Contains(string(everything), forbidden) {
				t.Errorf("%s was recorded", forbidden)
			}
		}
	})
}

func TestCardinalityIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nil)
		for i := range 600 {
			r.server.Script("pay", clienttest.Fail(fmt.Sprint("odd_", i)))
			r.client.Do(t.Context(), &mcp.CallToolParams{Name: "pay"})
		}
		if calls, attempts := r.collect(t); len(calls.DataPoints) != 501 || len(attempts.DataPoints) != 501 {
			t.Errorf("%d and %d series; want 501", len(calls.DataPoints), len(attempts.DataPoints))
		}
	})
}

func ExampleInstrument() {
	ctx, server := context.Background(), clienttest.NewServer(nil)
	defer server.Close()
	server.AddTool(clienttest.Tool{Name: "search"})
	session, _ := server.Dial(ctx)
	spans := tracetest.NewInMemoryExporter()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(spans))

	opts, err := otelclient.Instrument(nil, &otelclient.Options{TracerProvider: provider})
	if err != nil {
		log.Print(err)
		return
	}
	c := client.Wrap(session, opts)

	c.Do(ctx, &mcp.CallToolParams{Name: "search"})
	fmt.Println(spans.GetSpans()[0].Name)
	// Output: tools/call search
}
