package afresh

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

// receive asks the queue for work whenever there is room for it, until the worker stops or has drained the queue.
func (w *worker) receive() {
	var fetches sync.WaitGroup
	var drained atomic.Bool
	defer w.unfetch()
	defer fetches.Wait()
	w.refreshPause()
	for w.stop.Err() == nil && !drained.Load() {
		brakes := w.brakes.state()
		if wait := time.Until(brakes.until); brakes.paused || wait > 0 {
			if w.mode == untilEmpty {
				return
			}
			w.unfetch()
			if brakes.paused {
				wait = time.Second
			}
			sleep(w.stop, min(wait, time.Second))
			w.refreshPause()
			continue
		}
		limit := math.MaxInt
		if brakes.open {
			limit = 1
		}
		n, idle := w.load.ask(limit, w.mode == untilEmpty)
		if n == 0 {
			select {
			case <-w.load.changed:
			case <-w.stop.Done():
			}
			continue
		}
		fetch := func() {
			began := time.Now()
			got := w.fetch(n)
			if got == 0 && idle && w.mode == untilEmpty {
				drained.Store(true)
			}
			w.load.answered(n, got, time.Since(began))
		}
		if w.traits.Batch == 0 {
			fetch()
		} else {
			fetches.Go(fetch)
		}
	}
}

func (w *worker) fetch(limit int) int {
	var deliveries []Delivery
	// An error is already logged or reported, and leaves nothing to dispatch.
	_ = w.stubbornly().try("receive", func() (err error) {
		deliveries, err = w.queue.Receive(w.stop, limit, w.mode == forever)
		if w.stop.Err() != nil {
			return nil
		}
		return err
	})
	w.dispatch(deliveries)
	return len(deliveries)
}

func (w *worker) unfetch() {
	if queue, ok := w.queue.(Prefetcher); ok {
		w.dispatch(queue.Unfetch(w.storing))
	}
}

// refreshPause runs only when there is work or a brake, so an idle job costs no ledger reads.
func (w *worker) refreshPause() {
	// An error is already logged or reported, and has stopped the worker.
	_ = w.stubbornly().try("read the ledger", func() error { return w.brakes.refresh(w.stop, pauseRefresh) })
}

// dispatch starts work on deliveries: each by itself or, on an ordered queue, each group's in turn.
func (w *worker) dispatch(deliveries []Delivery) {
	if len(deliveries) == 0 {
		return
	}
	w.refreshPause()
	chains := make([][]Delivery, 0, len(deliveries))
	groups, largest := map[string]int{}, 0
	for i := range deliveries {
		d := &deliveries[i]
		largest = max(largest, len(d.Body))
		if at, ok := groups[d.Group]; ok {
			chains[at] = append(chains[at], *d)
			continue
		}
		if w.traits.Ordered {
			groups[d.Group] = len(chains)
		}
		chains = append(chains, deliveries[i:i+1:i+1])
	}
	w.load.arrived(len(chains), largest)
	for _, chain := range chains {
		select {
		case w.idle <- chain:
		default:
			// The goroutine stays for more, because growing a new one's stack costs as much as a quick task.
			w.tasks.Go(func() {
				h := &holding{worker: w}
				for chain, more := chain, true; more; chain, more = <-w.idle {
					h.workChain(chain)
				}
			})
		}
	}
}

// workChain works deliveries in order. Once one stays in the queue, those behind it are given back unopened.
func (h *holding) workChain(chain []Delivery) {
	h.stage = queued
	blocked := false
	for i := range chain {
		if h.Delivery = &chain[i]; blocked {
			h.release(0)
			continue
		}
		h.reach(queued)
		blocked = h.work() != removed
	}
	h.reach(gone)
	*h = holding{worker: h.worker, done: h.done, timer: h.timer} // an idle goroutine must not keep a payload alive
}
