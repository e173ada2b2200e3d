package doctor

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/afresh-retry/afresh/internal/config"
)

var topicPattern = regexp.MustCompile(`"(arn:aws[a-z-]*:sns:[a-z0-9-]+:\d{12}:[\w.-]+)"`)

// A subscription is one subscriber's settings.
type subscription struct {
	*subject
	protocol string
	raw      bool
	filter   filter // nil unless it has a policy on attributes
}

// topics checks the topics that the job republishes to, and those that its queue's policy lets in.
func (e *exam) topics(ctx context.Context, exams []*exam) {
	for _, topic := range e.job.Topics {
		// A job's own queue is checked under that job.
		e.subscriptions(ctx, topic, func(endpoint string) bool { return jobOfQueue(exams, endpoint) == nil }, subscription.checkRetries)
	}
	if e.queue == nil {
		return
	}
	var feeds []string
	for _, match := range topicPattern.FindAllStringSubmatch(e.queue.policy, -1) {
		feeds = append(feeds, match[1])
	}
	slices.Sort(feeds)
	for _, topic := range slices.Compact(feeds) {
		republished := slices.ContainsFunc(exams, func(other *exam) bool { return slices.Contains(other.job.Topics, topic) })
		// A Go program's subscriber skips other applications' retries by itself.
		e.subscriptions(ctx, topic, e.hasQueue, func(s subscription) { s.checkFeed(republished && e.job.Kind != config.External) })
	}
}

// subscriptions checks each of a topic's confirmed subscriptions whose endpoint is wanted.
func (e *exam) subscriptions(ctx context.Context, topicARN string, wanted func(endpoint string) bool, check func(subscription)) {
	topic := e.subject("topic " + nameIn(topicARN))
	cfg, err := e.aws.Config(ctx, regionIn(topicARN))
	if err != nil {
		topic.failed(Unchecked, "sns:ListSubscriptionsByTopic", err)
		return
	}
	client := sns.NewFromConfig(cfg)
	for pages := sns.NewListSubscriptionsByTopicPaginator(client, &sns.ListSubscriptionsByTopicInput{TopicArn: &topicARN}); pages.HasMorePages(); {
		page, err := nextPage(ctx, pages.NextPage)
		if _, missing := errors.AsType[*types.NotFoundException](err); missing {
			topic.problem("missing", topicARN+" does not exist", "create the topic, or correct its ARN")
			return
		} else if err != nil {
			topic.failed(Unchecked, "sns:ListSubscriptionsByTopic", err)
			return
		}
		for _, listed := range page.Subscriptions {
			if !strings.HasPrefix(aws.ToString(listed.SubscriptionArn), "arn:") || !wanted(aws.ToString(listed.Endpoint)) {
				continue
			}
			s := subscription{protocol: aws.ToString(listed.Protocol)}
			s.subject = e.subject("subscription of " + subscriberName(listed) + " to " + nameIn(topicARN))
			if s.read(ctx, client, listed.SubscriptionArn) {
				check(s)
			}
		}
	}
}

// subscriberName leaves out what may be a secret or a person's address.
func subscriberName(s types.Subscription) string {
	protocol, endpoint := aws.ToString(s.Protocol), aws.ToString(s.Endpoint)
	if parsed, err := arn.Parse(endpoint); err == nil {
		return protocol + " " + strings.TrimPrefix(parsed.Resource, "function:")
	}
	id := nameIn(aws.ToString(s.SubscriptionArn))
	if u, err := url.Parse(endpoint); err == nil && u.Host != "" {
		return u.Scheme + "://" + u.Host + " (" + id + ")"
	}
	return protocol + " (" + id + ")"
}

func (s *subscription) read(ctx context.Context, client *sns.Client, subscriptionARN *string) bool {
	out, err := ask(ctx, client.GetSubscriptionAttributes, &sns.GetSubscriptionAttributesInput{SubscriptionArn: subscriptionARN})
	if err != nil {
		s.failed(Unchecked, "sns:GetSubscriptionAttributes", err)
		return false
	}
	s.raw = strings.EqualFold(out.Attributes["RawMessageDelivery"], "true")
	// A retry has the body of its original, so a filter on the body treats them alike.
	if policy := out.Attributes["FilterPolicy"]; policy != "" && out.Attributes["FilterPolicyScope"] != "MessageBody" {
		if s.filter, err = parseFilter(policy); err != nil {
			s.add(Unchecked, "filter", "its filter policy cannot be read: "+err.Error(), "make sure that it lets "+applicationAttribute+" through")
		}
	}
	return true
}

// checkRetries checks that a republished failure would reach the subscriber.
func (s subscription) checkRetries() {
	if s.filter != nil && !s.filter.mayMatch(bareRetry) {
		// Only these have no queue of their own to retry from.
		level := Warning
		if s.protocol == "lambda" || strings.HasPrefix(s.protocol, "http") {
			level = Problem
		}
		s.add(level, "filter", "its filter policy drops a retry that has only "+applicationAttribute+" and "+attemptAttribute+
			", as when the consumer forwards no attributes: SNS reports no error, and the retry is lost",
			"if this subscriber uses the republisher, apply what `afresh filter-policy APPLICATION --merge POLICY_FILE` prints")
	}
	s.checkBareMessages()
	switch {
	case s.raw && s.protocol == "sqs":
		s.warn("raw-delivery", "SNS discards a raw message with more than 10 attributes, and a retry has up to 3 more than its original",
			"turn RawMessageDelivery off, or publish at most 7 attributes")
	case s.raw && strings.HasPrefix(s.protocol, "http"):
		s.problem("raw-delivery", "a raw message has no attributes, so the subscriber can neither count its retries nor skip those of others",
			"turn RawMessageDelivery off")
	}
}

// checkFeed checks a subscription of the job's own queue.
func (s subscription) checkFeed(amongRetries bool) {
	s.checkBareMessages()
	if s.raw {
		s.warn("raw-delivery", "SNS discards a raw message with more than 10 attributes, and tells no one",
			"turn RawMessageDelivery off: afresh opens SNS envelopes itself")
	}
	if amongRetries && s.filter.mayMatch(bareRetry) {
		s.warn("foreign-retries", "the topic also carries other applications' retries, and the job takes each for a new task",
			"let the handler skip a task whose "+applicationAttribute+" attribute is set, or filter those out")
	}
}

func (s subscription) checkBareMessages() {
	if len(s.filter) > 0 && s.filter.mayMatch(nil) {
		s.warn("filter-exists", `its filter policy relies on "exists": false, which SNS does not match in a message that has no attributes at all`,
			"make every publisher set an attribute, or remove the filter policy")
	}
}
