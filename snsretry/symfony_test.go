package snsretry_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/snsretry"
)

func TestASymfonyConsumerIsRetriedAlone(t *testing.T) {
	t.Parallel()
	node, emulator := rig.RabbitMQ(t, rig.RabbitMQ3), rig.Fauxqs(t)
	p := newTopic(t, emulator.Config())
	dir, example := t.TempDir(), filepath.Join(rig.Root(), "examples", "symfony")
	invoices := filepath.Join(dir, "invoices")
	in := func(cmd *exec.Cmd) *exec.Cmd {
		cmd.Dir, cmd.Env = dir, append(emulator.Env(), "AMQP_URL="+node.URL(""), "TOPIC_ARN="+p.arn, "INVOICE_DIR="+invoices)
		return cmd
	}
	output := func(cmd *exec.Cmd) string {
		t.Helper()
		out, err := in(cmd).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
		return string(out)
	}
	consume := func(event []byte) string {
		t.Helper()
		cmd := rig.PHP(t, filepath.Join(example, "consume.php"))
		cmd.Stdin = bytes.NewReader(event)
		return output(cmd)
	}

	// The live system has its exchange and classic queues already.
	ch := node.Channel(t)
	check(t, ch.ExchangeDeclare(snsretry.Exchange, amqp.ExchangeTopic, true, false, false, false, nil))
	for _, source := range snsretry.Sources() {
		_, err := ch.QueueDeclare(source.Queue, true, false, false, false, nil)
		check(t, err)
		check(t, ch.QueueBind(source.Queue, source.RoutingKey, source.Exchange, false, nil))
	}
	config, err := os.ReadFile(filepath.Join(example, "afresh.yaml"))
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "afresh.yaml"), append([]byte("listen: "+rig.Addr(rig.FreePort(t))+"\n"), config...), 0o600))
	output(exec.Command(rig.Binary(t), "setup"))
	daemon := rig.Start(t, in(exec.Command(rig.Binary(t), "run")))

	var shipping application
	var seen atomic.Int32
	o := options(t)
	o.Hooks = []afresh.Hooks{{End: func(context.Context, afresh.Event) { seen.Add(1) }}}
	subscriber, err := snsretry.NewSubscriber(p.subscribe(t, nil), snsretry.Subscriber[string]{Handle: shipping.handle, Options: o})
	check(t, err)
	background(t, subscriber.Run)
	billing := p.subscribe(t, nil)
	output(rig.PHP(t, filepath.Join(example, "publish.php"), "é-17"))

	for i, want := range []string{"failure 1:", "failure 2:", "invoiced order é-17"} {
		var got []afresh.Delivery
		daemon.Await("republish", func() bool {
			got, err = billing.Receive(t.Context(), 1, false)
			check(t, err)
			return len(got) > 0
		})
		if i == 2 {
			check(t, os.Mkdir(invoices, 0o700))
		}
		if out := consume(snsEvent(got[0].Body)); !strings.Contains(out, want) {
			t.Fatalf("run %d printed %q, want %q", i+1, out, want)
		}
		check(t, got[0].Ack(t.Context()))
		first := shipping.await(t, 1)[0]
		task, _ := afresh.OpenEnvelope(got[0].Body)
		if string(task.Payload) != first.Payload || task.Attributes["Headers"] != first.Attributes["Headers"] ||
			!strings.Contains(task.Attributes["Headers"].Value, "BusNameStamp") {
			t.Errorf("run %d got %q with %q", i+1, task.Payload, task.Attributes)
		}
	}
	rig.Eventually(t, "the Go subscriber to see the order and both retries", func() bool { return seen.Load() == 3 })
	if n := len(shipping.all()); n != 1 {
		t.Errorf("the Go subscriber ran %d times, want 1", n)
	}
	if out := consume(snsEvent(envelope("junk", `"application_id": {"Type": "String", "Value": "shipping"}`))); out != "" {
		t.Errorf("another application's retry printed %q", out)
	}
	if strings.Contains(daemon.Output(), rig.RabbitPassword) {
		t.Error("the log has the broker's password")
	}

	// Switching back: a failure that afresh has parked for two hours returns to the queue that cron drains.
	late := envelope("late", `"application_id": {"Type": "String", "Value": "billing"}, "retry_attempt": {"Type": "String", "Value": "4"}`)
	consume(snsEvent(bytes.Replace(late, []byte(ordersTopic), []byte(p.arn), 1)))
	daemon.Await("park the failure", func() bool {
		parked, err := ch.QueueDeclarePassive("sns_retry.wait.2h", false, false, false, false, nil)
		check(t, err)
		return parked.Messages == 1
	})
	daemon.Signal(os.Interrupt)
	check(t, daemon.Wait())
	output(exec.Command(rig.Binary(t), "handback", "sns-retry"))
	d, found, err := ch.Get("sns_retry_2", true)
	if check(t, err); !found || string(d.Body) != "late" || d.Headers["application_id"] != "billing" || d.Headers[afresh.StateAttribute] != nil {
		t.Errorf("after the hand-back, the queue has %+v", d)
	}
}
