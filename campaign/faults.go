//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/afresh-retry/afresh/internal/rig"
)

// A fault is a kind of mishap.
type fault struct {
	name string
	// inflict returns when the fault is over, and the worker serves again.
	inflict func(w *worker, length time.Duration)
	least   time.Duration
	// broker means that it hits every worker.
	broker bool
	// interrupts means that it can keep a run's result from being stored, and duplicates that it can double a message.
	interrupts, duplicates bool
	// freezes means that the worker's clock runs on while the worker does not.
	freezes bool
}

var (
	kill = fault{name: "kill -9", interrupts: true, duplicates: true, inflict: func(w *worker, _ time.Duration) {
		w.kill()
		w.start()
	}}
	terminate = fault{name: "SIGTERM", inflict: func(w *worker, _ time.Duration) {
		w.stop()
		w.start()
	}}
	freeze = fault{name: "SIGSTOP", interrupts: true, duplicates: true, freezes: true, inflict: (*worker).freeze}
	// A long freeze outlasts the worker's leases, so it wakes with tasks that others have taken over.
	longFreeze = fault{
		name: "long SIGSTOP", least: timeout + 11*time.Second, interrupts: true, duplicates: true, freezes: true, inflict: (*worker).freeze,
	}
	fullDisk = fault{name: "full disk", interrupts: true, inflict: (*worker).fillDisk}

	cutLink = fault{name: "cut link", interrupts: true, duplicates: true, inflict: func(w *worker, length time.Duration) {
		w.cutLinks()
		time.Sleep(length)
		w.reopenLinks(0)
	}}
	slowLink = fault{name: "slow link", least: 2 * time.Second, interrupts: true, duplicates: true, inflict: func(w *worker, length time.Duration) {
		w.reopenLinks(200 * time.Millisecond)
		time.Sleep(length)
		w.reopenLinks(0)
	}}
	brokerRestart = fault{name: "broker kill -9", broker: true, interrupts: true, duplicates: true, inflict: func(w *worker, _ time.Duration) {
		w.c.rabbit.Kill(w.c.t)
		// By default, a message that falls due while the node starts can wait three minutes more in its delay queue.
		w.c.rabbit.Restart(w.c.t, "dead_letter_worker_publisher_confirm_timeout 5000")
	}}

	lostReplies = tampering("lost replies", func(rig.Call) rig.Fault { return rig.Fault{DropReply: rand.IntN(3) == 0} })
	throttle    = tampering("throttling", func(rig.Call) rig.Fault { return rig.Fault{Throttle: rand.IntN(3) > 0} })

	partialBatches = tampering("partial batches", func(c rig.Call) (f rig.Fault) {
		for _, entry := range c.Entries {
			if rand.IntN(2) == 0 {
				f.FailEntries = append(f.FailEntries, entry.ID)
			}
		}
		return f
	})
	// This one finds out a worker that removes a message before it has sent the next.
	killWhileUnsent = fault{name: "kill -9 while sends hang", least: time.Second, interrupts: true, duplicates: true, inflict: func(w *worker, length time.Duration) {
		w.tamper(func(c rig.Call) (f rig.Fault) {
			if c.Action == sendBatch {
				f.Delay, f.Throttle = length+time.Second, true
			}
			return f
		})
		time.Sleep(length)
		w.kill()
		w.tamper(nil)
		w.start()
	}}

	duplicateOnSQS      = fault{name: "duplicates", broker: true, duplicates: true, inflict: (*worker).duplicateOnSQS}
	duplicateOnRabbitMQ = fault{name: "duplicates", broker: true, duplicates: true, inflict: (*worker).duplicateOnRabbitMQ}
)

const sendBatch = "SendMessageBatch"

// A strike is one fault that happened.
type strike struct {
	fault
	process    int
	began, end time.Time
}

func deal(r *rand.Rand, kinds []fault, n int) []fault {
	faults := make([]fault, n)
	for i := range faults {
		faults[i] = kinds[i%len(kinds)]
	}
	r.Shuffle(n, func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func (f fault) length(r *rand.Rand) time.Duration {
	return f.least + 500*time.Millisecond + time.Duration(r.Int64N(int64(2*time.Second)))
}

// reserve waits until a fault's target has no other. Faults on different targets overlap.
func (c *campaign) reserve(f fault, w *worker) (release func()) {
	target := &w.use
	if f.broker {
		target = &c.brokerUse
	}
	target.Lock()
	return target.Unlock
}

func (c *campaign) inflict(f fault, w *worker, length time.Duration) {
	if c.ctx.Err() != nil {
		return
	}
	s := strike{fault: f, began: time.Now()}
	if !f.broker {
		s.process = w.serial
	}
	f.inflict(w, length)
	s.end = time.Now()
	for _, door := range w.doors {
		door.Reset() // or it would keep every request
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.strikes = append(c.strikes, s)
}

func (w *worker) freeze(length time.Duration) {
	w.signal(syscall.SIGSTOP)
	w.ready.Store(false)
	time.Sleep(length)
	w.signal(syscall.SIGCONT)
	w.ready.Store(true)
}

// fillDisk makes every write to a file fail. The worker must then end with an error, at its next write.
func (w *worker) fillDisk(time.Duration) {
	if err := unix.Prlimit(w.process.Pid(), unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil); err != nil {
		w.abort("limit the files of", err)
		return
	}
	// If no task is left to write, this does. It changes nothing.
	_ = w.client.SetPaused(w.c.ctx, string(retries), false)
	if w.process.Wait() == nil {
		w.abort("fill the disk of", errors.New("it ended as if all were well"))
	}
	w.ready.Store(false)
	w.process.Kill()
	w.start()
}

func tampering(name string, hook func(rig.Call) rig.Fault) fault {
	return fault{name: name, least: time.Second, interrupts: true, duplicates: true, inflict: func(w *worker, length time.Duration) {
		w.tamper(hook)
		time.Sleep(length)
		w.tamper(nil)
	}}
}

func (w *worker) tamper(hook func(rig.Call) rig.Fault) {
	for _, door := range w.doors {
		door.Inject(hook)
	}
}

// duplicateOnSQS sends again each message that any worker has sent meanwhile.
func (w *worker) duplicateOnSQS(length time.Duration) {
	began := time.Now()
	time.Sleep(length)
	for _, other := range w.c.workers {
		door := other.doors[0]
		for _, c := range door.Calls() {
			if c.Action == sendBatch && c.At.After(began) {
				if err := replay(w.c.ctx, door, c); err != nil {
					w.c.abort("duplicate a message", err)
				}
			}
		}
	}
}

func replay(ctx context.Context, door *rig.Emulator, c rig.Call) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, door.Direct, bytes.NewReader(c.Raw))
	if err != nil {
		return err
	}
	request.Header = http.Header{"X-Amz-Target": {"AmazonSQS." + c.Action}, "Content-Type": {"application/x-amz-json-1.0"}}
	request.Close = true
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// duplicateOnRabbitMQ takes a consumer's share of each work queue, publishes a copy of it, and gives the original back.
func (w *worker) duplicateOnRabbitMQ(length time.Duration) {
	var consumers sync.WaitGroup
	for _, j := range jobs {
		consumers.Go(func() {
			ctx, cancel := context.WithTimeout(w.c.ctx, length)
			defer cancel()
			if err := copyMessages(ctx, w.c.rabbit.URL(""), string(j)); err != nil {
				w.c.abort("duplicate a message", err)
			}
		})
	}
	consumers.Wait()
}

func copyMessages(ctx context.Context, url, queue string) error {
	connection, err := amqp.Dial(url)
	if err != nil {
		return err
	}
	defer connection.Close() // which gives the originals back
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	if err := channel.Qos(20, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case d := <-deliveries:
			delete(d.Headers, "x-delivery-count")
			err = channel.Publish("", queue, false, false, amqp.Publishing{
				Headers: d.Headers, Body: d.Body, DeliveryMode: d.DeliveryMode, MessageId: d.MessageId, Timestamp: d.Timestamp,
			})
		}
	}
	return err
}
