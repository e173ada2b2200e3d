package main

import (
	"os"
	"strconv"
	"time"

	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/workload"
	"github.com/afresh-retry/afresh/rabbitqueue"
)

// rabbitWait is the wait of the churn, and the TTL of the loop's delay queue.
const rabbitWait = time.Second

func rabbitChurn(open func(*trial, *rig.RabbitNode) workload.System) func(*trial) {
	return func(t *trial) {
		node := rig.StartRabbitMQ(t, rig.RabbitMQ4)
		broker, err := strconv.Atoi(node.Eval(t, "list_to_integer(os:getpid())"))
		t.check(err)
		system := open(t, node)
		brokerBefore, clientBefore := t.cpuSeconds(broker), t.cpuSeconds(os.Getpid())
		result := t.run(system, workload.Churn(t.scaled(20_000), rabbitWait))
		t.report("tasks/s", result.PerSecond())
		t.report("elapsed, s", result.Elapsed.Seconds())
		t.report("broker CPU, s", t.cpuSeconds(broker)-brokerBefore)
		t.report("client CPU, s", t.cpuSeconds(os.Getpid())-clientBefore)
	}
}

func afreshOnRabbit(t *trial, node *rig.RabbitNode) workload.System {
	_, err := rabbitqueue.Create(t.ctx, node.URL(jobName), rabbitqueue.Options{})
	t.check(err)
	queue, err := rabbitqueue.Open(t.ctx, node.URL(jobName), rabbitqueue.Options{})
	t.check(err)
	t.Cleanup(func() { t.check(queue.Close()) })
	return on(queue)
}
