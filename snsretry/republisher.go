package snsretry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"golang.org/x/time/rate"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/awsconn"
)

// A Client is the part of [sns.Client] that a republisher uses. Each call names its topic's region.
type Client interface {
	PublishBatch(ctx context.Context, input *sns.PublishBatchInput, options ...func(*sns.Options)) (*sns.PublishBatchOutput, error)
}

// Republisher describes the job that publishes subscribers' failures to their topics again.
type Republisher struct {
	// Client is left out by a program that only manages the job's tasks.
	Client Client
	// Topics are the ARNs of the only topics that it publishes to. They may be in several regions.
	Topics []string
	// Schedule times the retries: a message's nth failure waits the longer of step n and its x-delay header.
	Schedule afresh.Schedule
	// Options has a default Concurrency of 200, so that batches fill.
	Options afresh.Options
}

// NewRepublisher returns a job whose tasks are failures. On RabbitMQ, open its queue with [Sources].
//
// A failure past the last step, or one that cannot be published, becomes a dead letter, and a replay publishes it
// once more if its topic is listed. While SNS is down, failures wait and use no steps.
func NewRepublisher(queue afresh.Queue, r Republisher) (*afresh.Job[[]byte], error) {
	switch {
	case len(r.Topics) == 0:
		return nil, errors.New("snsretry: the republisher has no topics: list the ARN of each that it may publish to")
	case len(r.Schedule) == 0:
		return nil, errors.New(`snsretry: the republisher has no schedule: give it one such as "1m x2, 10m x2, 2h x36"`)
	case r.Options.Deadline != 0:
		return nil, errors.New("snsretry: a republisher cannot tell when a message first failed: leave out the deadline, and shorten the schedule")
	case r.Options.Breaker != afresh.Breaker{}:
		return nil, errors.New("snsretry: a republisher already waits while SNS is down: leave out the breaker")
	}
	if client, ok := r.Client.(*sns.Client); ok && client != nil {
		given := client.Options() // New would replace its protocol
		r.Client = sns.New(given, func(o *sns.Options) { o.HTTPClient, o.Protocol = awsconn.Fit(given.HTTPClient), given.Protocol })
	}
	p := &republisher{
		topics: map[string]*topic{}, schedule: slices.Clone(r.Schedule), jitter: r.Options.Jitter,
		warnings: rate.Sometimes{Interval: 5 * time.Second},
	}
	for _, arn := range r.Topics {
		if err := CheckTopic(arn); err != nil {
			return nil, fmt.Errorf("snsretry: %w", err)
		}
		p.topics[arn] = newTopic(r.Client, arn)
	}
	r.Options.Concurrency = cmp.Or(r.Options.Concurrency, 200)
	retry := afresh.Retry[[]byte]{
		Schedule: r.Schedule, Options: r.Options, FirstWait: p.wait, Raw: true,
		// A producer may give each failure of a message the same id, and a ledger would then drop all but the first.
		Key: func(afresh.Task[[]byte]) (string, error) { return afresh.NewKey(), nil },
	}
	if r.Client != nil {
		retry.Handle = p.publish
	}
	job, err := afresh.NewJob(queue, retry)
	if err != nil {
		return nil, err
	}
	p.logger = job.Describe().Options.Logger
	return job, nil
}

var topicPattern = regexp.MustCompile(`^arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w-]{1,256}$`)

// CheckTopic returns an error unless arn names a topic that a republisher can serve.
func CheckTopic(arn string) error {
	switch {
	case strings.HasSuffix(arn, ".fifo"):
		return fmt.Errorf("%.120q is a FIFO topic, where a republished message would lose its place: retry from each subscriber's queue", arn)
	case !topicPattern.MatchString(arn):
		return fmt.Errorf("%.120q is not a topic's ARN, such as arn:aws:sns:eu-central-1:123456789012:orders", arn)
	}
	return nil
}

type republisher struct {
	topics   map[string]*topic
	schedule afresh.Schedule
	jitter   float64
	logger   *slog.Logger
	warnings rate.Sometimes
}

// wait times a failure. Its errors are those that a person may overrule with a replay, and those that publish would give.
func (p *republisher) wait(t afresh.Task[[]byte]) (time.Duration, error) {
	_, r, err := p.prepare(t)
	if err != nil {
		return 0, err
	}
	application, n := t.Attributes[applicationName].Value, failures(t.Attributes)
	delay, err := readDelay(t.Attributes)
	switch {
	case application == "":
		return 0, errors.New("the message has no " + applicationName + " header: a replay would publish it to every subscriber")
	case n == 0:
		return 0, fmt.Errorf("the %s header is %.40q, and not a whole number from 1", attemptName, t.Attributes[attemptName].Value)
	case err != nil:
		return 0, err
	case r.Permanent:
		return 0, r.because(fmt.Sprintf("%.80s failed the message for good", application))
	case n > len(p.schedule):
		return 0, r.because(fmt.Sprintf("%.80s failed the message %d times, and the schedule has %d steps", application, n, len(p.schedule)))
	}
	wait := max(p.schedule[n-1], delay)
	return wait + time.Duration(float64(wait)*p.jitter*rand.Float64()), nil
}

func (d detail) because(what string) error {
	if d.Error == "" {
		return errors.New(what)
	}
	return errors.New(what + ": " + d.Error)
}

// readDelay reads x-delay. The delayed-message plugin makes it negative once it has been waited for.
func readDelay(headers afresh.Attributes) (time.Duration, error) {
	header, ok := headers[delayHeader]
	if !ok {
		return 0, nil
	}
	ms, err := strconv.ParseFloat(strings.TrimSpace(header.Value), 64)
	if err != nil || !(ms <= float64(afresh.MaxWait.Milliseconds())) {
		return 0, fmt.Errorf("the %s header is %.40q, and not a number of milliseconds up to %s",
			delayHeader, header.Value, afresh.FormatDuration(afresh.MaxWait))
	}
	return time.Duration(max(ms, 0) * float64(time.Millisecond)), nil
}

func (p *republisher) prepare(t afresh.Task[[]byte]) (*topic, retry, error) {
	arn := t.Attributes[topicHeader].Value
	to, listed := p.topics[arn]
	switch {
	case arn == "":
		return nil, retry{}, errors.New("the message has no " + topicHeader + " header")
	case !listed:
		return nil, retry{}, fmt.Errorf("topic %.160q is not listed: add it to the republisher's topics, then replay", arn)
	}
	r, err := newRetry(t.Payload, t.Attributes)
	return to, r, err
}

func (p *republisher) publish(ctx context.Context, t afresh.Task[[]byte]) error {
	to, r, err := p.prepare(t)
	if err != nil {
		return afresh.Reject(err)
	}
	if err = to.publish(ctx, r); err == nil {
		return nil
	}
	if refused(err) {
		return afresh.Reject(fmt.Errorf("SNS refused the message: %w", err))
	}
	p.warnings.Do(func() { p.logger.Warn("cannot publish; the messages wait", "topic", to.arn, "error", err) })
	// Only throttling holds the whole job: one region's outage must not stop the others.
	if throttled(err) {
		return afresh.Throttle(err, time.Second)
	}
	return afresh.Postpone(err, time.Second)
}
