package rabbitqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/afresh-retry/afresh"
)

// HandBack undoes a takeover of [Options].Sources. It moves each waiting task to the source from which it came,
// as its producer sent it, and returns how many it moved. Stop the job's workers first. Dead letters stay.
func (q *Queue) HandBack(ctx context.Context) (moved int, err error) {
	if len(q.sources) == 0 {
		return 0, q.failed("hand back", fmt.Errorf("%w: the job has no source queues", errors.ErrUnsupported))
	}
	work, err := administer(ctx, q.link, func(a *admin) (amqp.Queue, error) { return a.findQueue(q.work) })
	if err == nil && work.Consumers > 0 {
		err = fmt.Errorf("%w: a worker is running, and would take the tasks again: stop it first", afresh.ErrConflict)
	}
	if err != nil {
		return 0, q.failed("hand back", err)
	}
	// The broker moves tasks down to the work queue meanwhile, so only a round that finds nothing shows the end.
	for {
		before, left := moved, 0
		for _, queue := range append(q.rungs(), q.work) {
			n, strangers, err := q.handBackFrom(ctx, queue)
			if moved, left = moved+n, left+strangers; err != nil {
				return moved, q.failed("hand back", err)
			}
		}
		switch {
		case moved > before:
		case left > 0:
			return moved, q.failed("hand back", fmt.Errorf("%d tasks did not come from a source queue, and stay: run the job until they are done", left))
		default:
			return moved, nil
		}
	}
}

func (q *Queue) handBackFrom(ctx context.Context, queue string) (moved, left int, err error) {
	var moves errgroup.Group
	moves.SetLimit(256)
	var mu sync.Mutex
	err = q.scan(ctx, queue, func(d afresh.Delivery) bool {
		from := decodeOrigin(d.Native)
		if !slices.Contains(q.inputs()[1:], from.queue) {
			left++
			return d.Release(ctx, 0) == nil
		}
		moves.Go(func() error {
			if err := q.publisher.publish(ctx, "", from.queue, asProduced(d.Message)); err != nil {
				return errors.Join(err, d.Release(ctx, 0))
			}
			mu.Lock()
			moved++
			mu.Unlock()
			return d.Ack(ctx)
		})
		return true
	})
	err = errors.Join(err, moves.Wait())
	return moved, left, err
}
