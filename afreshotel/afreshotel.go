// Package afreshotel carries OpenTelemetry trace context across retries.
//
// Add stores the caller's W3C trace context with the task. Every attempt and callback then runs in a span
// of that trace, on whichever host and however many days later.
package afreshotel

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/afresh-retry/afresh"
)

// maxStored is as much as afresh keeps of what Hooks.Trace returns.
const maxStored = 1 << 10

// Hooks returns hooks that make a span for each attempt and callback, as a child of the span that added the task.
// Spans have the key and the result, but no payload, answer or error text.
func Hooks(provider trace.TracerProvider) afresh.Hooks {
	tracer := provider.Tracer("github.com/afresh-retry/afresh/afreshotel")
	return afresh.Hooks{
		Trace: store,
		Start: func(ctx context.Context, e afresh.Event) context.Context {
			name, attributes := "callback ", []attribute.KeyValue{
				attribute.String("afresh.job", e.Job),
				attribute.String("afresh.key", e.Key),
				attribute.Float64("afresh.lateness", max(e.Started.Sub(e.Due), 0).Round(time.Microsecond).Seconds()),
			}
			if !e.Callback {
				name, attributes = "attempt ", append(attributes, attribute.Int("afresh.attempt", e.Number))
			}
			ctx, span := tracer.Start(restore(ctx, e), name+e.Job, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(attributes...))
			return context.WithValue(ctx, spanKey{}, span)
		},
		End: func(ctx context.Context, e afresh.Event) {
			span := ctx.Value(spanKey{}).(trace.Span)
			span.SetAttributes(attribute.String("afresh.result", string(e.Result)))
			switch e.Result {
			case afresh.ResultError, afresh.ResultPermanent, afresh.ResultUnanswered, afresh.ResultRejected:
				span.SetStatus(codes.Error, string(e.Result))
			}
			span.End()
		},
	}
}

// spanKey finds the run's span even if a later hook has started one of its own.
type spanKey struct{}

// Relay returns hooks that make no spans. Handlers and callbacks get the trace context of the Add, to pass on.
func Relay() afresh.Hooks { return afresh.Hooks{Trace: store, Start: restore} }

// store returns the traceparent, which starts with its own version, and after a space the tracestate if that fits.
func store(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	if both := fields["traceparent"] + " " + fields["tracestate"]; len(both) <= maxStored {
		return strings.TrimSpace(both)
	}
	return fields["traceparent"]
}

func restore(ctx context.Context, e afresh.Event) context.Context {
	if e.Trace == "" {
		return ctx
	}
	parent, state, _ := strings.Cut(e.Trace, " ")
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent, "tracestate": state})
}
