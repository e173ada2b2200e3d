//go:build linux

package main

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/afresh-retry/afresh"
)

// A job is one of the three in the campaign's config.
type job string

const (
	polls   job = "polls"   // a poll, with callbacks and a ledger
	orders  job = "orders"  // a delivery, with callbacks and a ledger
	retries job = "retries" // a delivery, with dead letters and, on a broker, no ledger
)

var jobs = []job{polls, orders, retries}

const (
	// wait is every step of every schedule. It is more than a worker sits out with a task in hand,
	// and neither a whole number of seconds nor a rung of RabbitMQ's ladder.
	wait = 1500 * time.Millisecond
	// retryAfter is what the partner sometimes asks for in its place.
	retryAfter = 3 * time.Second
	// lastAttempt is the length of each schedule, in attempts.
	lastAttempt = 4
)

// A script is what the seed has in store for a task.
type script struct {
	job     job
	key     string
	payload []byte
	delay   time.Duration
	// The partner gives its answer at the attempt numbered decisive. If that is empty, it lets the schedule run out.
	decisive int
	answer   afresh.State
	// think is how long the partner takes over each call, so that faults find calls in flight.
	think time.Duration
	// patient tasks get a Retry-After. The first callback of a refused one fails.
	patient, refused bool
	// webhook, if set, is the verdict of a resolve. That comes webhookAt after the add or, for 0, before it.
	webhook   afresh.State
	webhookAt time.Duration
}

func newScript(r *rand.Rand, index int) script {
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	upTo := func(d time.Duration) time.Duration {
		return time.Duration(r.Int64N(int64(d))).Truncate(time.Millisecond)
	}
	s := script{
		job: jobs[index%len(jobs)], key: strconv.Itoa(index), decisive: 1 + r.IntN(3), answer: afresh.Succeeded,
		think: upTo(40 * time.Millisecond), patient: oneIn(10), refused: oneIn(10),
	}
	for range 1 + r.IntN(64) {
		s.payload = binary.BigEndian.AppendUint64(s.payload, r.Uint64())
	}
	if oneIn(16) {
		s.decisive, s.answer = lastAttempt, ""
	} else if oneIn(16) {
		s.answer = afresh.Failed
	}
	if oneIn(5) {
		s.delay = upTo(2 * wait)
	}
	if s.job != retries && oneIn(4) {
		// It aims at the decisive attempt, and mostly contradicts it.
		s.webhook, s.webhookAt = opposite(s.answer), max(s.firstWait()+time.Duration(s.decisive-1)*wait+upTo(wait)-wait/3, 1)
		if oneIn(4) {
			s.webhook = opposite(s.webhook)
		}
		if oneIn(8) {
			s.webhookAt = 0
		}
	}
	return s
}

func opposite(verdict afresh.State) afresh.State {
	if verdict == afresh.Succeeded {
		return afresh.Failed
	}
	return afresh.Succeeded
}

func (s *script) firstWait() time.Duration {
	if s.job == polls {
		return max(s.delay, wait)
	}
	return s.delay
}

// laterWait is the least time between two attempts that the partner answered.
func (s *script) laterWait() time.Duration {
	if s.patient {
		return retryAfter
	}
	return wait
}

// plannedDead reports whether the task is meant to end as a dead letter.
func (s *script) plannedDead() bool { return s.job == retries && s.answer != afresh.Succeeded }

// A task is a script, and all that was seen of it.
type task struct {
	script

	mu sync.Mutex
	// offered is when the first add began, and accepted when one was answered.
	offered, accepted   time.Time
	attempts, callbacks []call
	// told are the verdicts that afresh has stated, in a callback or in its answer to a resolve.
	told map[afresh.State]bool
	// grounds are the verdicts that the partner or a webhook has given it cause for.
	grounds map[afresh.State]bool
	altered bool
	over    bool   // the partner expects nothing more
	dead    bool   // it is among the dead letters
	cause   string // of that
}

// A call is a request from a worker to the partner.
type call struct {
	process int
	// number is afresh's for a delivery. An enquiry carries none, so it has the partner's count.
	number     int
	began, end time.Time
	// failed marks a callback that the partner refused.
	failed bool
}

func newTasks(r *rand.Rand, n int) []*task {
	tasks := make([]*task, n)
	for i := range tasks {
		tasks[i] = &task{script: newScript(r, i), told: map[afresh.State]bool{}, grounds: map[afresh.State]bool{}}
	}
	return tasks
}

func (t *task) update(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
}
