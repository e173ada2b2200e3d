//go:build linux

package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh/internal/rig"
)

// timeout limits each call to the partner. A lease in the ledger lasts ten seconds more.
const timeout = 10 * time.Second

// A backend is a place where tasks wait.
type backend struct {
	name    string
	broker  bool
	workers int
	// faults are dealt in turn, and then shuffled: a short campaign gets the first few.
	faults []fault
	// open starts the servers, and leads each worker to them.
	open func(*campaign) places
}

// places are the config's names for the queues and the ledger. The embedded store has none.
type places struct {
	queue func(job) string
	table string
}

var (
	embedded = backend{
		name: "embedded", workers: 1, open: func(*campaign) places { return places{} },
		faults: []fault{kill, fullDisk, terminate, freeze, kill, kill, kill, kill, kill, kill},
	}
	amazonSQS = backend{
		name: "sqs", broker: true, workers: 3, open: openSQS,
		faults: []fault{
			kill, lostReplies, duplicateOnSQS, partialBatches, throttle, cutLink, slowLink, terminate, freeze,
			killWhileUnsent, longFreeze, kill,
		},
	}
	rabbitMQ = backend{
		name: "rabbitmq", broker: true, workers: 3, open: openRabbitMQ,
		faults: []fault{
			kill, cutLink, duplicateOnRabbitMQ, slowLink, terminate, freeze, lostReplies, brokerRestart,
			throttle, longFreeze, cutLink, kill,
		},
	}
)

func openSQS(c *campaign) places {
	prefix := rig.Name("campaign")
	client := sqs.NewFromConfig(rig.Fauxqs(c.t).Config())
	for _, j := range jobs {
		for _, name := range []string{prefix + "-" + string(j), prefix + "-" + string(j) + "-dead"} {
			// A killed worker's messages return sooner than by default.
			in := &sqs.CreateQueueInput{QueueName: &name, Attributes: map[string]string{"VisibilityTimeout": "10"}}
			if _, err := client.CreateQueue(c.ctx, in); err != nil {
				c.t.Fatalf("create a queue: %v", err)
			}
		}
	}
	for _, w := range c.workers {
		w.reach("SQS", rig.Fauxqs(c.t))
	}
	return places{queue: func(j job) string { return "sqs://" + prefix + "-" + string(j) }, table: openLedger(c)}
}

func openRabbitMQ(c *campaign) places {
	c.rabbit = rig.StartRabbitMQ(c.t, rig.RabbitMQ4)
	for _, w := range c.workers {
		w.env = append(w.env, "BROKER="+w.link(c.rabbit.Addr))
	}
	queue := func(j job) string { return strings.Replace(c.rabbit.URL(string(j)), c.rabbit.Addr, "${BROKER}", 1) }
	return places{queue: queue, table: openLedger(c)}
}

func openLedger(c *campaign) (table string) {
	for _, w := range c.workers {
		w.reach("DYNAMODB", rig.Dynalite(c.t))
	}
	return rig.Name("campaign")
}

func (w *worker) reach(service string, door *rig.Emulator) {
	w.doors = append(w.doors, door)
	w.env = append(w.env, "AWS_ENDPOINT_URL_"+service+"=http://"+w.link(strings.TrimPrefix(door.URL, "http://")))
}

func config(at places, keep time.Duration) string {
	url := func(path string) string { return `url: "${PARTNER}/` + path + `/${PROCESS}/{key}"` }
	text := "jobs:\n"
	for _, j := range jobs {
		steps, handler := lastAttempt-1, "deliver: {"+url("deliver")+"}"
		if j == polls {
			steps, handler = lastAttempt, "poll: {"+url("enquire")+`, success: json.verdict == "succeeded", failure: json.verdict == "failed"}`
		}
		settings := []string{handler, fmt.Sprintf("schedule: %s x%d", wait, steps), "timeout: " + timeout.String()}
		if j != retries {
			settings = append(settings, "on_success: {"+url("verdict")+"}", "on_failure: {"+url("verdict")+"}")
		}
		if at.queue != nil {
			settings = append(settings, `queue: "`+at.queue(j)+`"`)
		}
		if at.queue != nil && j != retries {
			settings = append(settings, "ledger: dynamodb://"+at.table)
		}
		if at.queue == nil || j != retries {
			settings = append(settings, "keep: "+keep.String())
		}
		text += strings.Join(slices.Insert(settings, 0, "  "+string(j)+":"), "\n    ") + "\n"
	}
	return text
}
