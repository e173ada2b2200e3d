package lambdaretry

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/afresh-retry/afresh"
)

// A notification reads an SNS record and writes the envelope that SNS would have put in a queue, without the signature.
type notification struct {
	Type              string
	MessageID         string `json:"MessageId"`
	TopicARN          string `json:"TopicArn"`
	Subject           string `json:",omitempty"`
	Message           *string
	Timestamp         time.Time
	MessageAttributes afresh.Attributes `json:",omitempty"`
}

// A push is one notification on its way to a job.
type push struct {
	job *job
	afresh.Delivery
}

func (f *Function) serveSNS(ctx context.Context, records []record) error {
	pushes := make([]push, len(records))
	for i, r := range records {
		n := r.SNS
		if n == nil || n.Type != "Notification" || n.MessageID == "" || n.TopicARN == "" || n.Message == nil {
			return fmt.Errorf("%w: an SNS record is a Notification with a MessageId, a TopicArn and a Message", errUnknownEvent)
		}
		j, err := f.subscriber(n.TopicARN)
		if err != nil {
			return err
		}
		var envelope bytes.Buffer
		encoder := json.NewEncoder(&envelope)
		encoder.SetEscapeHTML(false) // or markup could grow sixfold
		if err := encoder.Encode(n); err != nil {
			return fmt.Errorf("encode notification %.80q: %w", n.MessageID, err)
		}
		m := afresh.Message{ID: n.MessageID, Body: bytes.TrimSpace(envelope.Bytes())}
		pushes[i] = push{j, afresh.Delivery{Message: m, Sent: n.Timestamp}}
	}
	return concurrently(pushes, func(p push) error { return p.deliver(ctx) })
}

func (f *Function) subscriber(topicARN string) (*job, error) {
	if len(f.jobs) == 1 {
		return f.jobs[0], nil
	}
	for _, name := range []string{topicARN, topicARN[strings.LastIndexByte(topicARN, ':')+1:]} {
		if j := f.byName[name]; j != nil {
			return j, nil
		}
	}
	return nil, fmt.Errorf("no job takes the topic %.300q: give one job its name, or list it in that job's Route.Names", topicARN)
}

// deliver fails unless the notification is finished with or stored, so that Lambda tries it again.
func (p push) deliver(ctx context.Context) error {
	if p.job.traits.Ordered {
		// A task on a FIFO queue waits in place, so it must be in the queue before it first runs.
		p.Urgent = true
		if err := p.job.queue.Send(ctx, p.Message); err != nil {
			return fmt.Errorf("job %s: store notification %.80q: %w", p.job.name, p.ID, err)
		}
		return nil
	}
	receipt := &watchedReceipt{Receipt: noReceipt{}}
	p.Receipt = receipt
	if err := p.job.Process(ctx, []afresh.Delivery{p.Delivery}); err != nil || receipt.removed {
		return err
	}
	return fmt.Errorf("job %s: notification %.80q could not be stored in the job's queue: the log has the cause", p.job.name, p.ID)
}

// noReceipt is a notification's, which only the invocation's result can settle.
type noReceipt struct{}

func (noReceipt) Ack(context.Context) error                    { return nil }
func (noReceipt) Release(context.Context, time.Duration) error { return nil }
