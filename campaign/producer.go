//go:build linux

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

// add offers tasks at the plan's rate, and returns when all are accepted. Their webhooks may come later.
func (c *campaign) add(tasks []*task) {
	var adds sync.WaitGroup
	for _, t := range tasks {
		c.adding <- struct{}{}
		if c.pace.Wait(c.ctx) != nil {
			break
		}
		adds.Go(func() {
			defer func() { <-c.adding }()
			c.addOne(t)
		})
	}
	adds.Wait()
}

func (c *campaign) addOne(t *task) {
	if t.webhook != "" && t.webhookAt == 0 {
		c.resolve(t)
	}
	t.update(func() { t.offered = time.Now() })
	c.insist("add task "+t.key, func(ctx context.Context, client *api.Client) error {
		_, err := client.Add(ctx, string(t.job), t.payload, api.AddOptions{Key: t.key, Delay: t.delay, Attributes: t.attributes()})
		if err == nil {
			t.update(func() { t.accepted = time.Now() })
		}
		return err
	})
	if t.webhookAt > 0 {
		c.webhooks.Go(func() {
			time.Sleep(t.webhookAt)
			c.resolve(t)
		})
	}
}

func (c *campaign) resolve(t *task) {
	resolution := api.Resolution{Outcome: "failure"}
	if t.webhook == afresh.Succeeded {
		resolution.Outcome = "success"
	}
	t.update(func() { t.grounds[t.webhook] = true })
	c.insist("resolve task "+t.key, func(ctx context.Context, client *api.Client) error {
		_, err := client.Resolve(ctx, string(t.job), t.key, resolution)
		switch {
		case err == nil:
			t.update(func() { t.told[t.webhook] = true })
		case errors.Is(err, afresh.ErrConflict):
			t.update(func() { t.told[opposite(t.webhook)] = true })
		default:
			return err
		}
		return nil
	})
}

// insist repeats a request, on any worker, until it is answered. The first success is the last try,
// so a repeat never covers up for a task that was accepted and then lost.
func (c *campaign) insist(what string, request func(context.Context, *api.Client) error) {
	ctx, cancel := context.WithTimeout(c.ctx, 2*rig.Patience)
	defer cancel()
	for pause := 10 * time.Millisecond; c.ctx.Err() == nil; pause = min(2*pause, 500*time.Millisecond) {
		w := c.workers[rand.IntN(len(c.workers))]
		if w.ready.Load() {
			err := request(ctx, w.client)
			if err == nil {
				return
			}
			if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code != api.CodeUnavailable {
				c.abort(what, err)
			}
		}
		if ctx.Err() != nil {
			c.abort(what, ctx.Err())
		}
		time.Sleep(pause)
	}
}
