package sqsqueue_test

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/smithy-go/middleware"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest/conformance"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		emulator func(rig.TB) *rig.Emulator
		kind     string
		slowPoll bool
	}{
		"fauxqs":        {rig.Fauxqs, standard, false},
		"fauxqs FIFO":   {rig.Fauxqs, fifo, false},
		"moto":          {rig.Moto, standard, false},
		"moto FIFO":     {rig.Moto, fifo, true},
		"local-aws-sqs": {rig.LocalSQS, standard, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			conformance.Queue(t, func(t *testing.T) afresh.Queue {
				f := newFixture(t, c.emulator(t), c.kind, nil)
				if c.slowPoll {
					f.pollBriefly()
				}
				return f.Queue
			})
		})
	}
}

// pollBriefly is for emulators that, unlike SQS, can sit out a whole long poll although they have a message.
func (f *fixture) pollBriefly() {
	shorten := func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		if receive, ok := in.Parameters.(*sqs.ReceiveMessageInput); ok {
			receive.WaitTimeSeconds = 1
		}
		return next.HandleInitialize(ctx, in)
	}
	f.client = sqs.New(f.client.Options(), sqs.WithAPIOptions(func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("pollBriefly", shorten), middleware.Before)
	}))
	f.reopen()
}
