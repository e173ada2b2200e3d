//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

// maxAdds in flight cannot outrun the workers. In a long backlog every task is late, even if its wait was cut short.
const maxAdds = 16

// A plan describes one campaign.
type plan struct {
	backend             backend
	seed                uint64
	tasks, faults, rate int

	// The rest have defaults.
	binary string
	env    []string
	keep   time.Duration
	// silence is how long the partner waits for a call before it gives up on tasks that no queue shows.
	silence time.Duration
}

// A campaign is a plan under way.
type campaign struct {
	plan
	t       rig.TB
	ctx     context.Context
	cancel  context.CancelCauseFunc
	dir     string
	began   time.Time
	random  *rand.Rand
	partner *partner
	workers []*worker
	rabbit  *rig.RabbitNode

	pace      *rate.Limiter
	adding    chan struct{} // one for each add in flight
	webhooks  sync.WaitGroup
	processes atomic.Int64
	brokerUse sync.Mutex // held by a fault that hits the broker

	mu      sync.Mutex
	strikes []strike
}

// run carries out a plan. Its first tenth has no faults, so there every repeat is unexplained.
func run(t rig.TB, p plan) *report {
	c := start(t, p)
	tasks := c.partner.tasks
	calm := len(tasks) / 10
	if p.faults == 0 {
		calm = len(tasks)
	}
	c.add(tasks[:calm])
	c.awaitPartner(calm)

	var faults sync.WaitGroup
	for i, f := range deal(c.random, p.backend.faults, p.faults) {
		share := func(i int) int { return calm + (len(tasks)-calm)*i/p.faults }
		batch := tasks[share(i):share(i+1)]
		before, w, length := c.random.IntN(len(batch)+1), c.workers[c.random.IntN(len(c.workers))], f.length(c.random)
		release := c.reserve(f, w)
		struck := make(chan struct{})
		faults.Go(func() {
			defer release()
			time.Sleep(time.Duration(before) * time.Second / time.Duration(p.rate))
			close(struck)
			c.inflict(f, w, length)
		})
		c.add(batch)
		<-struck
		if done := i + 1; done%10 == 0 {
			t.Logf("%d faults, %d tasks accepted, %d over", done, share(done), c.partner.over.Load())
		}
	}
	faults.Wait()
	return c.finish()
}

func start(t rig.TB, p plan) *campaign {
	t.Logf("%s: seed %d, %d tasks, %d faults", p.backend.name, p.seed, p.tasks, p.faults)
	if p.binary == "" {
		p.binary = rig.Binary(t)
	}
	p.keep, p.silence = cmp.Or(p.keep, 24*time.Hour), cmp.Or(p.silence, rig.Patience)
	c := &campaign{
		plan: p, t: t, dir: workDir(t), random: rand.New(rand.NewPCG(p.seed, 0)),
		pace: rate.NewLimiter(rate.Limit(p.rate), 1+p.rate/50), adding: make(chan struct{}, maxAdds),
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.partner = &partner{tasks: newTasks(c.random, p.tasks)}
	server := httptest.NewServer(c.partner.handler())
	t.Cleanup(server.Close)

	// The copy stays the same, even if the checkout is built again meanwhile.
	c.binary = filepath.Join(c.dir, "afresh")
	if out, err := exec.Command("cp", p.binary, c.binary).CombinedOutput(); err != nil {
		t.Fatalf("copy the binary: %v: %s", err, out)
	}
	for range p.backend.workers {
		c.workers = append(c.workers, newWorker(c, server.URL))
	}
	if err := os.WriteFile(filepath.Join(c.dir, "afresh.yaml"), []byte(config(p.backend.open(c), p.keep)), 0o600); err != nil {
		t.Fatalf("write the config: %v", err)
	}
	if out, err := c.workers[0].command("setup").CombinedOutput(); err != nil {
		t.Fatalf("afresh setup: %v\n%s", err, out)
	}
	for _, w := range c.workers {
		w.start()
	}
	c.began = time.Now()
	return c
}

// workDir is for the config, the store and the workers' logs. It is kept after a failure.
func workDir(t rig.TB) string {
	dir, err := os.MkdirTemp("", "afresh-campaign-")
	if err != nil {
		t.Fatalf("make a folder: %v", err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the workers' logs are in %s", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Errorf("remove the campaign's folder: %v", err)
		}
	})
	return dir
}

// abort ends a campaign that cannot go on.
func (c *campaign) abort(what string, err error) { c.cancel(fmt.Errorf("%s: %w", what, err)) }

// await waits for a condition for as long as the partner keeps getting calls.
func (c *campaign) await(silence time.Duration, done func() bool) bool {
	for calls, heard := int64(-1), time.Now(); !done(); time.Sleep(100 * time.Millisecond) {
		if now := c.partner.calls.Load(); now != calls {
			calls, heard = now, time.Now()
		}
		if c.ctx.Err() != nil || time.Since(heard) > silence {
			return false
		}
	}
	return true
}

func (c *campaign) awaitPartner(tasks int) {
	c.await(c.silence, func() bool { return c.partner.over.Load() >= int64(tasks) })
}

// finish lets the queues run dry, so that late repeats are counted too, and then judges.
func (c *campaign) finish() *report {
	c.webhooks.Wait()
	c.awaitPartner(c.tasks)
	drained := c.await(rig.Patience, c.queuesEmpty)
	// A broker does not count the messages that other workers hold.
	for _, w := range c.workers[1:] {
		w.stop()
	}
	drained = drained && c.await(rig.Patience, c.queuesEmpty)
	for _, j := range jobs {
		c.findDeadLetters(j)
	}
	c.workers[0].stop()
	if err := context.Cause(c.ctx); err != nil {
		c.t.Fatalf("%v", err)
	}
	r := check(c.partner.tasks, c.strikes, c.backend.broker)
	r.plan, r.took, r.undrained = c.plan, time.Since(c.began), !drained
	return r
}

func (c *campaign) queuesEmpty() bool {
	all, err := c.workers[0].client.Jobs(c.ctx, false)
	for _, j := range all {
		if j.Error != "" || j.Counts.Waiting+j.Counts.Running > 0 {
			return false
		}
	}
	return err == nil
}

func (c *campaign) findDeadLetters(j job) {
	byKey := map[string]*task{}
	for _, t := range c.partner.tasks {
		byKey[t.key] = t
	}
	query := api.Query{State: afresh.Dead, Limit: api.MaxPage, Payloads: true}
	for {
		page, err := c.workers[0].client.List(c.ctx, string(j), query)
		if err != nil {
			c.abort("list the dead letters", err)
		}
		for _, letter := range page.Tasks {
			t := byKey[letter.Key]
			if t == nil {
				c.abort("list the dead letters", fmt.Errorf("nobody added %q: %s", letter.Key, letter.Error))
				return
			}
			payload := *cmp.Or(letter.Payload, new(string(letter.PayloadBase64)))
			t.update(func() { t.dead, t.cause, t.altered = true, letter.Error, t.altered || payload != string(t.payload) })
		}
		if query.Cursor = page.Cursor; query.Cursor == "" {
			return
		}
	}
}
