package snsretry_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"
	"github.com/aws/smithy-go"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/snsretry"
)

const (
	ordersTopic  = "arn:aws:sns:eu-central-1:123456789012:orders"
	refundsTopic = "arn:aws:sns:ap-south-1:123456789012:refunds"
)

// fakeSNS records what it accepts. The body "spoils" fails its whole call, and "refused" fails its entry.
type fakeSNS struct {
	down func(region string) error

	mu        sync.Mutex
	published []published
}

type published struct {
	types.PublishBatchRequestEntry
	region string
	at     time.Time
}

func (f *fakeSNS) PublishBatch(_ context.Context, in *sns.PublishBatchInput, options ...func(*sns.Options)) (*sns.PublishBatchOutput, error) {
	var o sns.Options
	for _, option := range options {
		option(&o)
	}
	if f.down != nil && f.down(o.Region) != nil {
		return nil, f.down(o.Region)
	}
	if slices.ContainsFunc(in.PublishBatchRequestEntries, func(e types.PublishBatchRequestEntry) bool { return *e.Message == "spoils" }) {
		return nil, &smithy.GenericAPIError{Code: "ParameterValueInvalid", Message: "a bad attribute"}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var out sns.PublishBatchOutput
	for _, entry := range in.PublishBatchRequestEntries {
		if *entry.Message == "refused" {
			out.Failed = append(out.Failed, types.BatchResultErrorEntry{Id: entry.Id, Code: new("Unheard"), SenderFault: true})
			continue
		}
		out.Successful = append(out.Successful, types.PublishBatchResultEntry{Id: entry.Id})
		f.published = append(f.published, published{entry, o.Region, time.Now()})
	}
	return &out, nil
}

func (f *fakeSNS) byBody() map[string]published {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := map[string]published{}
	for _, p := range f.published {
		found[*p.Message] = p
	}
	return found
}

func newRepublisher(t *testing.T, queue afresh.Queue, client snsretry.Client, schedule string) *afresh.Job[[]byte] {
	t.Helper()
	job, err := snsretry.NewRepublisher(queue, snsretry.Republisher{
		Client: client, Topics: []string{ordersTopic, refundsTopic}, Schedule: afresh.MustParseSchedule(schedule), Options: options(t),
	})
	check(t, err)
	return job
}

// fail plays a consumer's first failure, with pairs of header names and values changed. An empty value removes the header.
func fail(t *testing.T, queue afresh.Broker, body string, changes ...string) {
	t.Helper()
	headers := afresh.Attributes{}
	for pair := range slices.Chunk(append([]string{"SnsTopicArn", ordersTopic, "application_id", "billing", "retry_attempt", "1"}, changes...), 2) {
		if headers[pair[0]] = (afresh.Attribute{Type: "String", Value: pair[1]}); pair[1] == "" {
			delete(headers, pair[0])
		}
	}
	check(t, queue.Send(t.Context(), afresh.Message{Body: []byte(body), Attributes: headers}))
}

// inMemory runs a test against a running republisher, on a clock that skips every wait.
func inMemory(t *testing.T, client *fakeSNS, schedule string, test func(*testing.T, afresh.Broker, *afresh.Engine)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		queue := afreshtest.NewBroker(afresh.Traits{Name: "sns_retry"})
		job := newRepublisher(t, queue, client, schedule)
		background(t, job.Run)
		test(t, queue, job.Engine)
	})
}

func TestAFailureWaitsTheLongerOfItsStepAndItsDelay(t *testing.T) {
	var client fakeSNS
	inMemory(t, &client, "10s x2, 10m x2, 2h x36", func(t *testing.T, queue afresh.Broker, _ *afresh.Engine) {
		began := time.Now()
		waits := map[string]time.Duration{
			"1 0": 10 * time.Second, "2 15000": 15 * time.Second, "2 -15000": 10 * time.Second,
			"3 15000": 10 * time.Minute, "5 15000": 2 * time.Hour, "40 15000": 2 * time.Hour,
		}
		for body := range waits {
			attempt, delay, _ := strings.Cut(body, " ")
			fail(t, queue, body, "retry_attempt", attempt, "x-delay", delay)
		}
		time.Sleep(3 * time.Hour)
		for body, want := range waits {
			p := client.byBody()[body]
			if late := p.at.Sub(began) - want; late < 0 || late > time.Second {
				t.Fatalf("failure and delay %q waited %v, want %v", body, p.at.Sub(began), want)
			}
			application, attempt := p.MessageAttributes["application_id"], p.MessageAttributes["retry_attempt"]
			if len(p.MessageAttributes) != 2 || *application.StringValue != "billing" || *attempt.DataType != "String" ||
				*attempt.StringValue != strings.Fields(body)[0] {
				t.Errorf("%q has the attributes %v", body, slices.Collect(maps.Keys(p.MessageAttributes)))
			}
		}
	})
}

func TestBadFailuresBecomeDeadLettersAndBlockNothing(t *testing.T) {
	var client fakeSNS
	inMemory(t, &client, "1m x2", func(t *testing.T, queue afresh.Broker, job *afresh.Engine) {
		type bad struct {
			reason   string
			changes  []string
			replayed bool
		}
		cases := map[string]bad{
			"no topic":                 {reason: "no SnsTopicArn", changes: []string{"SnsTopicArn", ""}},
			"unlisted":                 {reason: "is not listed", changes: []string{"SnsTopicArn", ordersTopic + "2"}},
			"no application":           {"no application_id", []string{"application_id", ""}, true},
			"junk attempt":             {`retry_attempt header is "two"`, []string{"retry_attempt", "two"}, true},
			"no attempt":               {"retry_attempt header", []string{"retry_attempt", ""}, true},
			"negative attempt":         {"retry_attempt header", []string{"retry_attempt", "-1"}, true},
			"huge attempt":             {"retry_attempt header", []string{"retry_attempt", "99999999999999999999"}, true},
			"junk delay":               {"x-delay header", []string{"x-delay", "NaN"}, true},
			"exhausted":                {"failed the message 3 times", []string{"retry_attempt", "3"}, true},
			"newer":                    {reason: "upgrade afresh", changes: []string{"afresh_sns", `{"version": 2}`}},
			"":                         {reason: "empty"},
			"\xff":                     {reason: "not UTF-8"},
			strings.Repeat("x", 1<<20): {reason: "SNS takes at most"},
			"spoils":                   {reason: "SNS refused the message: api error ParameterValueInvalid"},
			"refused":                  {reason: "SNS refused the message: api error Unheard"},
		}
		for body, c := range cases {
			fail(t, queue, body, c.changes...)
		}
		for i := range 7 {
			fail(t, queue, "good"+strconv.Itoa(i))
		}
		time.Sleep(time.Hour)
		for _, letter := range awaitDead(t, job, len(cases)) {
			if c, ok := cases[string(letter.Payload)]; !ok || !strings.Contains(letter.Error, c.reason) {
				t.Errorf("%.20q died of %q, want %q", letter.Payload, letter.Error, c.reason)
			}
		}
		if n := len(client.byBody()); n != 7 {
			t.Errorf("%d messages were published, want the 7 good ones", n)
		}

		replayAll(t, job, len(cases))
		time.Sleep(time.Second)
		for body, c := range cases {
			if _, ok := client.byBody()[body]; ok != c.replayed {
				t.Errorf("after a replay, %.20q was published: %v", body, ok)
			}
		}
		awaitDead(t, job, len(cases)-7)
	})
}

func TestAnOutageUsesNoStepsAndSparesOtherRegions(t *testing.T) {
	var until time.Time
	client := fakeSNS{down: func(region string) error {
		if region == "eu-central-1" && time.Now().Before(until) {
			return errors.New("connection refused")
		}
		return nil
	}}
	inMemory(t, &client, "1m", func(t *testing.T, queue afresh.Broker, job *afresh.Engine) {
		until = time.Now().Add(12 * time.Hour)
		fail(t, queue, "order")
		time.Sleep(time.Hour)
		fail(t, queue, "refund", "SnsTopicArn", refundsTopic)
		time.Sleep(time.Minute + time.Second)
		if got := client.byBody(); len(got) != 1 || got["refund"].region != "ap-south-1" {
			t.Errorf("during the outage it published %+v", got)
		}
		time.Sleep(12 * time.Hour)
		if p, ok := client.byBody()["order"]; !ok || *p.MessageAttributes["retry_attempt"].StringValue != "1" {
			t.Errorf("after the outage it published %+v", p)
		}
		awaitDead(t, job, 0)
	})
}

func TestBodiesAndHeadersPassThrough(t *testing.T) {
	var client fakeSNS
	inMemory(t, &client, "1m", func(t *testing.T, queue afresh.Broker, _ *afresh.Engine) {
		stored, err := os.ReadFile("testdata/detail-v1.json")
		check(t, err)
		const serialized = `O:36:\"Symfony\\Component\\Messenger\\Envelope\":2:{s:44:\"\0Symfony\";}`
		forwarded := string(envelope("inner", ""))
		fail(t, queue, serialized, "Headers", "[]")
		fail(t, queue, "stamped", "type", `App\Order`, `X-Message-Stamp-App\Stamp`, `[{"n":1}]`, "unrelated", "x")
		fail(t, queue, forwarded)
		fail(t, queue, "detailed", "afresh_sns", string(stored))
		time.Sleep(time.Hour)
		for body, want := range map[string]string{
			serialized: "Headers=[]",
			"stamped":  `Headers={"X-Message-Stamp-App\\Stamp":"[{\"n\":1}]","type":"App\\Order"}`,
			forwarded:  "",
			"detailed": "kind=order original_message_id=m-1 seal=[0 255] subject=placed",
		} {
			p, ok := client.byBody()[body]
			var got []string
			for name, attr := range p.MessageAttributes {
				if attr.StringValue == nil {
					got = append(got, fmt.Sprintf("%s=%d", name, attr.BinaryValue))
				} else if name != "application_id" && name != "retry_attempt" {
					got = append(got, name+"="+*attr.StringValue)
				}
			}
			if p.Subject != nil {
				got = append(got, "subject="+*p.Subject)
			}
			if slices.Sort(got); !ok || strings.Join(got, " ") != want {
				t.Errorf("%.30q was published (%v) with %q, want %q", body, ok, got, want)
			}
		}
	})
}

func TestPublishesAreBatchedAndEachEntryCounts(t *testing.T) {
	t.Parallel()
	const failures = 60
	emulator := rig.Fauxqs(t)
	p := newTopic(t, emulator.Config())
	var app application
	subscriber, err := snsretry.NewSubscriber(p.subscribe(t, nil), snsretry.Subscriber[string]{Application: "billing", Handle: app.handle, Options: options(t)})
	check(t, err)
	var once sync.Once
	emulator.Inject(func(c rig.Call) (f rig.Fault) {
		if c.Action == "PublishBatch" && len(c.Entries) > 1 {
			once.Do(func() { f.FailEntries = []string{c.Entries[1].ID} })
		}
		return f
	})
	queue := afreshtest.NewBroker(afresh.Traits{Name: "sns_retry"})
	for i := range failures {
		fail(t, queue, strconv.Itoa(i)+strings.Repeat("x", 100_000*(i%10/7)), "SnsTopicArn", p.arn)
	}
	job, err := snsretry.NewRepublisher(queue, snsretry.Republisher{Client: p.sns, Topics: []string{p.arn}, Schedule: afresh.After(0), Options: options(t)})
	check(t, err)
	background(t, job.Run)
	background(t, subscriber.Run)
	bodies := map[string]bool{}
	for _, r := range app.await(t, failures) {
		bodies[r.Payload] = true
	}
	if calls := emulator.Counts()["PublishBatch"]; len(bodies) != failures || calls >= failures {
		t.Errorf("%d different messages arrived, from %d calls", len(bodies), calls)
	}
}

func TestTopicsInSeveralRegions(t *testing.T) {
	t.Parallel()
	home := rig.Moto(t).Config() // it keeps regions apart
	away := home.Copy()
	away.Region = "eu-central-1"
	topics := []topic{newTopic(t, home), newTopic(t, away)}
	queue := afreshtest.NewBroker(afresh.Traits{Name: "sns_retry"})
	job, err := snsretry.NewRepublisher(queue, snsretry.Republisher{
		Client: topics[0].sns, Topics: []string{topics[0].arn, topics[1].arn}, Schedule: afresh.After(0), Options: options(t),
	})
	check(t, err)
	background(t, job.Run)
	for _, p := range topics {
		var app application
		subscriber, err := snsretry.NewSubscriber(p.subscribe(t, nil), snsretry.Subscriber[string]{Application: "billing", Handle: app.handle, Options: options(t)})
		check(t, err)
		fail(t, queue, "order", "SnsTopicArn", p.arn)
		background(t, subscriber.Run)
		if r := app.await(t, 1)[0]; r.SNS.TopicARN != p.arn || r.Attempt != 2 {
			t.Errorf("the subscriber got attempt %d from %s", r.Attempt, r.SNS.TopicARN)
		}
	}
}

func TestWhatCannotBeHonouredIsRefused(t *testing.T) {
	t.Parallel()
	queue, topics, schedule := afreshtest.NewBroker(afresh.Traits{Name: "q"}), []string{ordersTopic}, afresh.After(time.Minute)
	for want, r := range map[string]snsretry.Republisher{
		"no topics":         {Schedule: schedule},
		"no schedule":       {Topics: topics},
		"not a topic's ARN": {Topics: []string{"orders"}, Schedule: schedule},
		"FIFO":              {Topics: []string{ordersTopic + ".fifo"}, Schedule: schedule},
		"deadline":          {Topics: topics, Schedule: schedule, Options: afresh.Options{Deadline: time.Hour}},
	} {
		if _, err := snsretry.NewRepublisher(queue, r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, s := range map[string]snsretry.Subscriber[string]{
		"no name":            {},
		"no space":           {Application: "billing "},
		"leave out Schedule": {Application: "billing", Schedule: schedule},
	} {
		if _, err := snsretry.NewRepublishingSubscriber(outboxFunc(nil), s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
