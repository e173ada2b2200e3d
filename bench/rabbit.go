package main

import (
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
		t.throughputBeside(broker, open(t, node), workload.Churn(t.scaled(20_000), rabbitWait))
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
