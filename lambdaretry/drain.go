package lambdaretry

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// drain works what is due. Dead letters are renewed meanwhile, so that neither a backlog nor a long scan starves the other.
func (j *job) drain(ctx context.Context) error {
	return concurrently([]func(context.Context) error{j.Drain, j.renew}, func(do func(context.Context) error) error { return do(ctx) })
}

// renew renews the dead letters at a process's first drain, and then as often as a worker would.
func (j *job) renew(ctx context.Context) error {
	interval := 6 * time.Hour
	if j.traits.DeadRetention > 0 {
		interval = min(interval, j.traits.DeadRetention/8)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if time.Since(j.renewed) < interval {
		return nil
	}
	if deadline, ok := ctx.Deadline(); ok {
		// The rest of the time is for giving the letters back.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)*2/3)
		defer cancel()
	}
	err := j.RenewDeadLetters(ctx)
	switch {
	case err == nil:
		j.renewed = time.Now().Round(0) // the monotonic clock may stand still while the function is frozen
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%w: lengthen the function's timeout, or replay or drop some dead letters", err)
	}
	return err
}
