package afreshotel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshotel"
	"github.com/afresh-retry/afresh/afreshtest"
)

// work adds a task to a broker within a trace context. It fails once, succeeds a day later and has its callback.
// work returns the context that each of those three runs would pass on.
func work(t *testing.T, hooks afresh.Hooks, incoming propagation.MapCarrier) (outgoing []propagation.MapCarrier) {
	synctest.Test(t, func(t *testing.T) {
		note := func(ctx context.Context) {
			fields := propagation.MapCarrier{}
			propagation.TraceContext{}.Inject(ctx, fields)
			outgoing = append(outgoing, fields)
		}
		job, err := afresh.NewJob(afreshtest.NewBroker(afresh.Traits{Name: "orders"}), afresh.Retry[string]{
			Schedule: afresh.After(24 * time.Hour),
			Handle: func(ctx context.Context, task afresh.Task[string]) error {
				if note(ctx); task.Attempt == 1 {
					return errors.New("cannot ship " + task.Payload)
				}
				return nil
			},
			OnSuccess: func(ctx context.Context, _ afresh.Task[string], _ afresh.Outcome) error { note(ctx); return nil },
			Options:   afresh.Options{Hooks: []afresh.Hooks{hooks}},
		})
		if err != nil {
			t.Fatal(err)
		}
		if err := job.Add(propagation.TraceContext{}.Extract(t.Context(), incoming), "order-1", "a secret"); err != nil {
			t.Fatal(err)
		}
		ctx, stop := context.WithCancel(t.Context())
		time.AfterFunc(25*time.Hour, stop)
		if err := job.Run(ctx); err != nil {
			t.Fatal(err)
		}
	})
	if len(outgoing) != 3 {
		t.Fatalf("%d runs, want 3", len(outgoing))
	}
	return outgoing
}

const traceID, parentID = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
const traceparent = "00-" + traceID + "-" + parentID + "-01"

func TestEachRunIsASpanOfTheTraceThatAdded(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	outgoing := work(t, afreshotel.Hooks(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))), propagation.MapCarrier{"traceparent": traceparent})

	var got []string
	for i, span := range recorder.Ended() {
		attributes := attribute.NewSet(span.Attributes()...)
		got = append(got, fmt.Sprintf("%s %s%s %s", span.Name(), span.Status().Code, span.Status().Description, attributes.Encoded(attribute.DefaultEncoder())))
		if parent := span.Parent().SpanID().String(); parent != parentID {
			t.Errorf("the parent of span %d is %s", i, parent)
		}
		if want := "00-" + traceID + "-" + span.SpanContext().SpanID().String() + "-01"; outgoing[i]["traceparent"] != want {
			t.Errorf("run %d passes on %v, want %s", i, outgoing[i], want)
		}
	}
	const task = "afresh.job=orders,afresh.key=order-1,afresh.lateness=0,afresh.result="
	want := []string{
		"attempt orders Errorerror afresh.attempt=1," + task + "error",
		"attempt orders Unset afresh.attempt=2," + task + "success",
		"callback orders Unset " + task + "success",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func TestRelay(t *testing.T) {
	var huge []string
	for i := range 6 {
		huge = append(huge, fmt.Sprintf("v%d=%s", i, strings.Repeat("x", 200)))
	}
	for name, c := range map[string]struct{ parent, state, wantParent, wantState string }{
		"none":                     {},
		"malformed":                {parent: "00-zz"},
		"with a state":             {traceparent, "a=1 2,b=3", traceparent, "a=1 2,b=3"},
		"a state too long to keep": {traceparent, strings.Join(huge, ","), traceparent, ""},
	} {
		for _, fields := range work(t, afreshotel.Relay(), propagation.MapCarrier{"traceparent": c.parent, "tracestate": c.state}) {
			if fields["traceparent"] != c.wantParent || fields["tracestate"] != c.wantState {
				t.Errorf("%s: a run passes on %v", name, fields)
			}
		}
	}
}
