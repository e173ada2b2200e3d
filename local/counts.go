package local

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// counts are stored with each commit, so that neither Stats nor a restart has to scan the tasks.
type counts struct {
	byStatus  [len(statuses)]int
	byMinute  map[int64]int
	paused    bool
	lastShelf shelf

	changed        bool
	changedMinutes map[int64]struct{}
}

func (t *table) count(it *item, delta int) {
	t.byStatus[it.status] += delta
	t.changed = true
	if it.status == waiting {
		minute := it.at / int64(time.Minute)
		t.byMinute[minute] += delta
		t.changedMinutes[minute] = struct{}{}
	}
}

func (t *table) writeCounts() {
	if !t.changed {
		return
	}
	summary := t.valueBuffer
	if summary = append(summary, 0); t.paused {
		summary[0] = 1
	}
	for _, n := range t.byStatus {
		summary = wire.AppendInt(summary, n)
	}
	t.set(append(append(t.keyBuffer, summarySpace...), t.prefix...), wire.AppendInt(summary, t.lastShelf))
	for minute := range t.changedMinutes {
		if key := t.numberedKey(t.keyBuffer, minuteKind, minute); t.byMinute[minute] > 0 {
			t.set(key, wire.AppendInt(t.valueBuffer, t.byMinute[minute]))
		} else {
			t.delete(key)
			delete(t.byMinute, minute)
		}
	}
	t.changed = false
	clear(t.changedMinutes)
}

// loadTables reads what each table keeps in memory, by prefix.
func loadTables(w *writer) (map[string]*table, error) {
	tables := map[string]*table{}
	var errs []error
	err := scan(w.db, []byte(summarySpace), []byte{summarySpace[0] + 1}, func(key, summary []byte) bool {
		t := newTable(w, string(key[len(summarySpace):]))
		tables[t.prefix] = t
		t.enlist()
		t.paused = summary[0] == 1
		r := wire.NewReader(summary[1:])
		for i := range t.byStatus {
			t.byStatus[i] = int(r.Int())
		}
		if r.More() {
			t.lastShelf = shelf(r.Int())
		}
		errs = append(errs, r.Err(), t.loadClaims(), t.scanKind(minuteKind, func(minute, count []byte) {
			r := wire.NewReader(count)
			t.byMinute[int64(binary.BigEndian.Uint64(minute))] = int(r.Int())
		}))
		return true
	})
	return tables, errors.Join(append(errs, err)...)
}

// Stats returns exact counts, in a time that does not depend on them.
func (q *Queue) Stats(ctx context.Context) (afresh.Stats, error) {
	t := q.table
	var stats afresh.Stats
	err := t.do(ctx, callFunc(func() error {
		n := t.byStatus
		stats = afresh.Stats{
			Waiting: n[waiting] - t.running, Running: t.running, Dead: n[dead],
			Succeeded: n[firstFinished], Failed: n[firstFinished+1], Cancelled: n[firstFinished+2], Exact: true,
		}
		for minute, tasks := range t.byMinute {
			if tasks > 0 {
				stats.DueByMinute = append(stats.DueByMinute, afresh.DueCount{Minute: time.Unix(minute*60, 0), Tasks: tasks})
			}
		}
		if err := t.load(0); err != nil {
			return err
		}
		next := t.cold.at
		if first := t.first(); first.item != nil {
			next = min(next, first.at)
		}
		if next != never {
			stats.NextDue = time.Unix(0, next)
		}
		return nil
	}), 0)
	if err != nil {
		return afresh.Stats{}, err
	}
	slices.SortFunc(stats.DueByMinute, func(a, b afresh.DueCount) int { return a.Minute.Compare(b.Minute) })
	return stats, nil
}
