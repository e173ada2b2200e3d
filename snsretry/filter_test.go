package snsretry_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sns"
	"github.com/aws/aws-sdk-go-v2/service/sns/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/snsretry"
)

func TestAFilterWarnsOfWhatItDrops(t *testing.T) {
	t.Parallel()
	for existing, want := range map[string]struct {
		passed string
		warns  bool
	}{
		"":                                       {"order own refund", true},
		"\ufeff{\"kind\": [\"order\"]}\r\n":      {"order own", false},
		`{"kind": ["order", {"exists": false}]}`: {"order own", true},
	} {
		filter, err := snsretry.FilterPolicy("billing", existing)
		check(t, err)
		p := newTopic(t, rig.Fauxqs(t).Config())
		queue := p.subscribe(t, map[string]string{"FilterPolicy": filter.Policy})
		for body, pairs := range map[string][]string{
			"bare": nil, "order": {"kind", "order"}, "refund": {"kind", "refund"},
			"own": {"application_id", "billing"}, "other": {"application_id", "shipping", "kind", "order"},
		} {
			attributes := map[string]types.MessageAttributeValue{}
			for pair := range slices.Chunk(pairs, 2) {
				attributes[pair[0]] = types.MessageAttributeValue{DataType: new("String"), StringValue: &pair[1]}
			}
			_, err := p.sns.Publish(t.Context(), &sns.PublishInput{TopicArn: &p.arn, Message: &body, MessageAttributes: attributes})
			check(t, err)
		}
		deliveries, err := queue.Receive(t.Context(), 10, true)
		check(t, err)
		var passed []string
		for _, d := range deliveries {
			task, _ := afresh.OpenEnvelope(d.Body)
			passed = append(passed, string(task.Payload))
			check(t, d.Ack(t.Context()))
		}
		if slices.Sort(passed); strings.Join(passed, " ") != want.passed || (filter.Warning != "") != want.warns {
			t.Errorf("%s passed %q, with the warning %q", filter.Policy, passed, filter.Warning)
		}
	}
}

func TestPoliciesThatCannotBeMergedAreRefused(t *testing.T) {
	t.Parallel()
	for existing, want := range map[string]string{
		`{"kind": "order"}`:                         "not a JSON object of attributes and lists",
		`{"application_id": ["a"]}`:                 "already has",
		`{"$or": [{"a": [1]}, {"b": [1]}]}`:         "by hand",
		`{"a":[1],"b":[1],"c":[1],"d":[1],"e":[1]}`: "SNS allows 5",
	} {
		if _, err := snsretry.FilterPolicy("billing", existing); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", existing, err, want)
		}
	}
}
