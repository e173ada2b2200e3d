package main

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/workload"
	"github.com/afresh-retry/afresh/local"
)

func suites() []suite {
	return []suite{
		{"churn", "20,000 tasks, added one call each from 64 goroutines. Each fails twice, and waits 100 ms after each failure.",
			[]string{"postgresql", "redis"}, []row{
				newRow("afresh", churnOn(embedded)),
				newRow("NATS JetStream", churnOn(newJetStream)),
				newRow("River on PostgreSQL", churnOn(newRiver)),
				newRow("Asynq on Redis", churnOn(newAsynq)).atMost(2),
			}},
		{"clock", "2,000 tasks at 200 a second, each retried once after 2 s.", []string{"postgresql"}, []row{
			newRow("afresh", clockOn(embedded)),
			newRow("River on PostgreSQL", clockOn(newRiver)),
		}},
		{"idle", "A worker that has had some work, and now has none.", []string{"emulators"}, []row{
			newRow("afresh", idleEmbedded).atMost(1),
			newRow("afresh run", idleBinary).atMost(1),
			newRow("afresh on SQS", idleSQS(false)).atMost(1),
			newRow("afresh on SQS, DynamoDB ledger", idleSQS(true)).atMost(1),
		}},
		{"sqs", "Churn of 30,000 tasks (2,000 with the ledger) and waits of 1 s, on emulators with 10 ms added to each call.",
			[]string{"emulators"}, []row{
				newRow("afresh", sqsChurn(30_000, func(a *amazon) workload.System { return a.afresh(false) })),
				newRow("Go CDK", sqsChurn(30_000, newGoCDK)),
				newRow("only the needed calls", sqsChurn(30_000, newSQSCeiling)),
				newRow("afresh, DynamoDB ledger", sqsChurn(2_000, func(a *amazon) workload.System { return a.afresh(true) })).atMost(1),
			}},
		{"rabbit", "Churn of 20,000 tasks and waits of 1 s, on quorum queues of RabbitMQ 4.2.", []string{"rabbitmq"}, []row{
			newRow("afresh", rabbitChurn(afreshOnRabbit)),
			newRow("amqp091-go loop", rabbitChurn(newRabbitLoop)),
			newRow("only the needed frames", rabbitChurn(newRabbitCeiling)),
		}},
		{"scale", "The embedded store when it is large. Tasks a second are the churn's, or the burst's.", nil, []row{
			newRow("5,000,000 waiting", largeStore(5_000_000, false)...).atMost(1),
			newRow("5,000,000 waiting, random keys", largeStore(5_000_000, true)...).atMost(1),
			newRow("200,000 due at once", burst).atMost(1),
			newRow("1,000,000 waiting, 40,000 dead", fillWithDeadLetters, operate).atMost(1),
		}},
		{"binary", "Churn by HTTP add and HTTP delivery, and a file of 1,000,000 lines.", []string{"postgresql", "redis"}, []row{
			newRow("afresh run, 1,000 handlers", binaryChurn(1000, true)),
			newRow("afresh run, default concurrency", binaryChurn(32, true)),
			newRow("afresh run, 1,000 handlers, net/http around it", binaryChurn(1000, false)),
			newRow("NATS JetStream, as a library", churnOn(newJetStream)),
			newRow("Asynq on Redis, as a library", churnOn(newAsynq)),
			newRow("River on PostgreSQL, as a library", churnOn(newRiver)).atMost(1),
			newRow("add --file", addFile(false)).atMost(1),
			newRow("add --file, through afresh run", addFile(true)).atMost(1),
		}},
		{"other", "The embedded churn, with one thing changed.", nil, []row{
			newRow("no change", churnOn(embedded)),
			newRow("random keys", varied(func(s *workload.Spec) { s.RandomKeys = true })),
			newRow("polls with callbacks", varied(func(s *workload.Spec) { s.Poll = true })),
			newRow("64 KB payloads, 5,000 tasks", varied(func(s *workload.Spec) { s.Payload, s.Tasks = 64<<10, max(s.Tasks/4, 1) })),
			newRow("one producer, 5,000 tasks", varied(func(s *workload.Spec) { s.Producers, s.Tasks = 1, max(s.Tasks/4, 1) })),
			newRow("100 jobs of 10 handlers", manyJobs),
			newRow("handlers of 50 ms (at most 6,667/s)", varied(func(s *workload.Spec) { s.Work = 50 * time.Millisecond })),
			newRow("default concurrency", varied(func(s *workload.Spec) { s.Handlers = 0 })),
		}},
	}
}

// jobName is the job, and the queue, of every workload that has only one.
const jobName = "bench"

// openStore opens the run's store, and leaves it open: the step's process ends as in a crash.
func (t *trial) openStore() *local.Store {
	store, err := local.Open(filepath.Join(t.dir, "data"), nil)
	t.check(err)
	return store
}

func on(queues ...afresh.Queue) *workload.Afresh { return &workload.Afresh{Queues: queues} }

// headStart is how long a store puts off its compactions after it opens. Keep it equal to the one in package local.
const headStart = 5 * time.Second

func (t *trial) runningStore() *local.Store {
	store := t.openStore()
	t.sleep(headStart)
	return store
}

func embedded(t *trial) workload.System { return on(t.runningStore().Queue(jobName)) }

func churnOn(open func(*trial) workload.System) func(*trial) {
	return func(t *trial) { t.throughput(open(t), t.churn()) }
}

func clockOn(open func(*trial) workload.System) func(*trial) {
	return func(t *trial) {
		result := t.run(open(t), workload.Clock(t.scaled(2000)))
		t.report("p50 late, ms", workload.Milliseconds(result.P50))
		t.report("p99 late, ms", workload.Milliseconds(result.P99))
		t.report("max late, ms", workload.Milliseconds(result.Max))
		t.report("early", float64(result.Early))
	}
}

func varied(change func(*workload.Spec)) func(*trial) {
	return func(t *trial) {
		spec := t.churn()
		change(&spec)
		t.throughput(embedded(t), spec)
	}
}

func manyJobs(t *trial) {
	store, system := t.runningStore(), on()
	for i := range 100 {
		system.Queues = append(system.Queues, store.Queue(fmt.Sprint(jobName, i)))
	}
	t.throughput(system, t.churn())
}
