//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh/internal/rig"
)

// A backend makes a site that is ready to run one job with these settings.
type backend func(t *testing.T, settings ...string) *site

func embedded(t *testing.T, settings ...string) *site { return newSite(t, oneJob(settings...)) }

func fauxqs(t *testing.T, settings ...string) *site { return onSQS(t, "30", settings) }

// hastyFauxqs soon returns a killed process's messages. On a busy machine it may also duplicate some.
func hastyFauxqs(t *testing.T, settings ...string) *site { return onSQS(t, "4", settings) }

func onSQS(t *testing.T, visibility string, settings []string) *site {
	emulator, name := rig.Fauxqs(t), rig.Name("work")
	for _, name := range []string{name, name + "-dead"} {
		_, err := sqs.NewFromConfig(emulator.Config()).CreateQueue(t.Context(), &sqs.CreateQueueInput{
			QueueName: &name, Attributes: map[string]string{"VisibilityTimeout": visibility},
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return newSite(t, oneJob(append(settings, "queue: sqs://"+name)...), emulator.Env()...)
}

func rabbitMQ(t *testing.T, settings ...string) *site {
	node := rig.RabbitMQ(t, rig.RabbitMQ4)
	url := strings.Replace(node.URL(rig.Name("work")), node.Addr, "${BROKER}", 1)
	s := newSite(t, oneJob(append(settings, `queue: "`+url+`"`)...), "BROKER="+node.Addr)
	s.do("setup")
	return s
}

func onEach(t *testing.T, backends map[string]backend, test func(t *testing.T, name string, open backend)) {
	t.Parallel()
	for name, open := range backends {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name, open)
		})
	}
}

func queueURL(t *testing.T, emulator *rig.Emulator, name string) string {
	queue, err := sqs.NewFromConfig(emulator.Config()).GetQueueUrl(t.Context(), &sqs.GetQueueUrlInput{QueueName: &name})
	if err != nil {
		t.Fatal(err)
	}
	return *queue.QueueUrl
}
