package local_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/local"
)

func TestSecondOpenNamesTheCause(t *testing.T) {
	dir := t.TempDir()
	openStore(t, dir)
	if _, err := local.Open(dir, nil); !errors.Is(err, local.ErrLocked) || !strings.Contains(err.Error(), dir) {
		t.Fatal(err)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	check(t, openStore(t, dir).Close())
	db, err := pebble.Open(filepath.Join(dir, "store"), &pebble.Options{})
	check(t, err)
	check(t, errors.Join(db.Set([]byte("\x00format"), []byte("3"), pebble.Sync), db.Close()))
	if _, err := local.Open(dir, nil); err == nil || !strings.Contains(err.Error(), "upgrade afresh") {
		t.Fatal(err)
	}
}

func TestReleasedStoreOpensWhole(t *testing.T) {
	t.Parallel()
	for _, sample := range []string{"format-1", "format-2"} {
		t.Run(sample, func(t *testing.T) { workSample(t, sample) })
	}
}

func workSample(t *testing.T, sample string) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", sample))))
	var ran []string
	store := openStore(t, dir)
	if names := store.Queues(); fmt.Sprint(names) != "[sample]" {
		t.Fatal(names)
	}
	job, err := afresh.NewJob(store.Queue("sample"), afresh.Retry[string]{
		Handle: func(_ context.Context, task afresh.Task[string]) error {
			ran = append(ran, fmt.Sprint(task.Key, " ", task.Attempt, " ", len(task.Payload), " ", task.Attributes["a"].Value))
			return nil
		},
		Options: afresh.Options{Concurrency: 1, Keep: time.Millisecond},
	})
	check(t, err)
	status, err := job.Status(t.Context())
	if check(t, err); !status.Paused || status.Waiting != 2 || status.Dead != 1 {
		t.Fatalf("%+v", status)
	}
	dead, err := job.Get(t.Context(), "dead")
	if check(t, err); dead.Error != "down" || len(dead.Attempts) != 2 {
		t.Fatalf("%+v", dead)
	}
	check(t, job.Add(t.Context(), "new", strings.Repeat("n", 3000)))
	_, err = job.Replay(t.Context(), afresh.Selection{All: true})
	check(t, errors.Join(err, job.Resume(t.Context()), job.Drain(t.Context())))
	if slices.Sort(ran); fmt.Sprint(ran) != "[dead 1 4 b held 1 4 b large 1 2000 b new 1 3000 ]" {
		t.Fatal(ran)
	}
	awaitSweep(t, job.Engine, store, dir)
}

func TestRunReturnsWhenTheStoreCloses(t *testing.T) {
	store := openStore(t, t.TempDir())
	job, err := afresh.NewJob(store.Queue("q"), afresh.Retry[string]{Handle: func(context.Context, afresh.Task[string]) error { return nil }})
	check(t, err)
	time.AfterFunc(20*time.Millisecond, func() { _ = store.Close() })
	if err := job.Run(t.Context()); !errors.Is(err, os.ErrClosed) {
		t.Fatal(err)
	}
}

func TestFinishedTasksAreSwept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := openStore(t, dir)
	job, err := afresh.NewJob(store.Queue("q"), afresh.Retry[[]byte]{
		Handle: func(context.Context, afresh.Task[[]byte]) error { return nil }, Options: afresh.Options{Keep: time.Millisecond},
	})
	check(t, err)
	var adders sync.WaitGroup
	for i := range 1200 {
		adders.Go(func() { check(t, job.Add(t.Context(), fmt.Sprint(i), make([]byte, i))) })
	}
	adders.Wait()
	check(t, job.Drain(t.Context()))
	// This takes the place of a task that has expired and is still on the disk.
	time.Sleep(2 * time.Millisecond)
	check(t, errors.Join(job.Add(t.Context(), "700", make([]byte, 500)), job.Drain(t.Context())))
	awaitSweep(t, job.Engine, store, dir)

	job, err = afresh.NewJob(openStore(t, dir).Queue("q"), afresh.Retry[[]byte]{})
	check(t, err)
	check(t, job.Add(t.Context(), "7", nil))
}

// awaitSweep waits until a job has no tasks, closes its store, and checks that the disk has nothing of them.
func awaitSweep(t *testing.T, job *afresh.Engine, store *local.Store, dir string) {
	eventually(t, "the sweep", func() bool {
		status, err := job.Status(t.Context())
		check(t, err)
		return status.Succeeded+status.Waiting == 0
	})
	check(t, store.Close())
	db, err := pebble.Open(filepath.Join(dir, "store"), &pebble.Options{ReadOnly: true})
	check(t, err)
	keys, err := db.NewIter(&pebble.IterOptions{LowerBound: []byte("q")})
	if check(t, err); keys.First() {
		t.Errorf("%q is left", keys.Key())
	}
	check(t, errors.Join(keys.Close(), db.Close()))
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !happened(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s did not happen", what)
		}
	}
}

// A model is what a queue should hold.
type model struct {
	t       *testing.T
	rand    *rand.Rand
	dir     string
	store   *local.Store
	entries map[string]afresh.Entry
	held    map[string]afresh.Delivery // by message id
	// interrupted are the messages that were held at the last restart.
	interrupted map[string]bool
}

func (m *model) put() {
	old := m.entries[fmt.Sprint("k", m.rand.IntN(700))]
	e := afresh.Entry{Key: old.Key, Revision: m.rand.Uint64() | 1}
	if e.Key == "" {
		e.Key = fmt.Sprint("k", len(m.entries))
	}
	e.Status = []afresh.State{afresh.Waiting, afresh.Waiting, afresh.Waiting, afresh.Dead, afresh.Failed}[m.rand.IntN(5)]
	e.ID, e.State = fmt.Sprint(e.Revision), []byte(e.Key)
	e.Body = bytes.Repeat([]byte(e.ID), m.rand.IntN(2)*100)
	// Many tasks share a due time, as when a clock is coarse.
	e.Due = time.Now().Truncate(time.Hour).Add(time.Duration(m.rand.IntN(3)*5-6) * time.Hour)
	if e.Status == afresh.Failed {
		e.Expires = time.Now().Add(time.Hour)
	}
	check(m.t, m.store.Queue("q").Put(m.t.Context(), "", e, old.Revision))
	m.entries[e.Key] = e
	delete(m.held, old.ID)
}

func (m *model) due() (due []afresh.Entry) {
	for _, e := range m.entries {
		if _, held := m.held[e.ID]; e.Status == afresh.Waiting && !held && e.Due.Before(time.Now()) {
			due = append(due, e)
		}
	}
	slices.SortFunc(due, func(a, b afresh.Entry) int { return a.Due.Compare(b.Due) })
	return due
}

func (m *model) receive() {
	due, limit := m.due(), 1+m.rand.IntN(2)*m.rand.IntN(400)
	got, err := m.store.Queue("q").Receive(m.t.Context(), limit, false)
	if check(m.t, err); len(got) != min(limit, len(due)) {
		m.t.Fatalf("received %d of %d, and %d are due", len(got), limit, len(due))
	}
	for i, d := range got {
		e := m.entries[string(d.State)]
		if _, held := m.held[d.ID]; held || d.ID != e.ID || !bytes.Equal(d.Body, e.Body) || !e.Due.Equal(due[i].Due) {
			m.t.Fatalf("received %s out of turn or changed", e.Key)
		}
		if d.Redeliveries > 0 != m.interrupted[d.ID] {
			m.t.Fatalf("%s has %d redeliveries", e.Key, d.Redeliveries)
		}
		m.held[d.ID] = d
		delete(m.interrupted, d.ID)
	}
}

func (m *model) release() {
	for id, d := range m.held {
		if m.entries[string(d.State)].Revision%8 < 6 {
			check(m.t, d.Release(m.t.Context(), 0))
			delete(m.held, id)
		}
	}
}

func (m *model) restart() {
	m.receive()
	check(m.t, m.store.Close())
	m.store = openStore(m.t, m.dir)
	clear(m.interrupted)
	for id := range m.held {
		m.interrupted[id] = true
	}
	clear(m.held)
}

func (m *model) compare() {
	q := m.store.Queue("q")
	want := map[afresh.State]int{afresh.Running: len(m.held)}
	for _, e := range m.entries {
		want[e.Status]++
	}
	stats, err := q.Stats(m.t.Context())
	check(m.t, err)
	byMinute := 0
	for _, minute := range stats.DueByMinute {
		byMinute += minute.Tasks
	}
	counted := map[afresh.State]int{afresh.Waiting: stats.Waiting + stats.Running, afresh.Running: stats.Running, afresh.Dead: stats.Dead, afresh.Failed: stats.Failed}
	for state, n := range counted {
		listed := 0
		for e, err := range q.List(m.t.Context(), state, "") {
			if check(m.t, err); string(e.State) == e.Key {
				listed++
			}
		}
		if n != want[state] || listed != n || byMinute != want[afresh.Waiting] {
			m.t.Fatalf("%s: %d counted, %d listed, want %d; %d by minute", state, n, listed, want[state], byMinute)
		}
	}
	if due := m.due(); len(due) > 0 && !stats.NextDue.Equal(due[0].Due) {
		m.t.Fatalf("the next is due at %v, want %v", stats.NextDue, due[0].Due)
	}
}

func TestQueueAgreesWithAModelAcrossRestarts(t *testing.T) {
	t.Parallel()
	m := &model{
		t: t, rand: rand.New(rand.NewPCG(1, 2)), dir: t.TempDir(),
		entries: map[string]afresh.Entry{}, held: map[string]afresh.Delivery{}, interrupted: map[string]bool{},
	}
	m.store = openStore(t, m.dir)
	for range 3000 {
		switch n := m.rand.IntN(300); {
		case n < 2:
			m.restart()
		case n < 8:
			m.compare()
		case n < 11:
			m.release()
		case n < 20:
			m.receive()
		default:
			m.put()
		}
	}
}
