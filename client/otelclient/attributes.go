package otelclient

import (
	"strconv"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/mcpretry/mcpretry/classify"
	"github.com/mcpretry/mcpretry/client"
	"github.com/mcpretry/mcpretry/internal/untrusted"
)

const (
	// other stands for a value that is unsafe, or one too many.
	other = "_OTHER"

	maxSeries = 500

	classKey  = attribute.Key("mcpretry.class")
	codeKey   = attribute.Key("mcpretry.code")
	serverKey = attribute.Key("mcpretry.server")
)

// safeName guards against a model that puts prose or a secret in a tool's name.
func safeName(name string) string {
	if name != "" && !untrusted.IsIdentifier(name) {
		return other
	}
	return name
}

func targetAttributes(method, name string) []attribute.KeyValue {
	attrs := []attribute.KeyValue{semconv.McpMethodNameKey.String(method)}
	switch method {
	case "tools/call":
		attrs = append(attrs, semconv.GenAIOperationNameExecuteTool, semconv.GenAIToolName(name))
	case "prompts/get":
		attrs = append(attrs, semconv.GenAIPromptName(name))
	}
	return attrs
}

func outcomeAttributes(o client.Outcome) []attribute.KeyValue {
	attrs := []attribute.KeyValue{classKey.String(o.Class.String())}
	if o.Code != "" {
		attrs = append(attrs, codeKey.String(o.Code))
	}
	errorType := o.Code
	switch {
	case o.Class == classify.Success:
		return attrs
	case o.Result != nil:
		errorType = "tool_error"
	case o.RPCCode != 0:
		errorType = strconv.FormatInt(o.RPCCode, 10)
		attrs = append(attrs, semconv.RPCResponseStatusCode(errorType))
	case errorType == "":
		errorType = other
	}
	return append(attrs, semconv.ErrorTypeKey.String(errorType))
}

// A seriesLimit bounds the metrics' cardinality: servers choose the codes, and
// models the tool names. It is safe for concurrent use.
type seriesLimit struct {
	mu   sync.RWMutex
	seen map[attribute.Distinct]bool
}

// admit returns a measurement's attributes. After the first 500 combinations, a
// new one keeps only its method and class.
func (l *seriesLimit) admit(method, name string, o client.Outcome) attribute.Set {
	set := attribute.NewSet(append(targetAttributes(method, name), outcomeAttributes(o)...)...)
	if l.hasRoomFor(set.Equivalent()) {
		return set
	}
	folded := client.Outcome{Verdict: classify.Verdict{Class: o.Class, Code: other}}
	return attribute.NewSet(append(targetAttributes(method, other), outcomeAttributes(folded)...)...)
}

func (l *seriesLimit) hasRoomFor(series attribute.Distinct) bool {
	l.mu.RLock()
	known := l.seen[series]
	l.mu.RUnlock()
	if known {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.seen == nil {
		l.seen = map[attribute.Distinct]bool{}
	}
	if len(l.seen) < maxSeries {
		l.seen[series] = true
	}
	return l.seen[series]
}
