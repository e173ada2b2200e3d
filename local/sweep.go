package local

import "time"

const (
	// Sweeps lag expiry by this much, so that each finds many tasks. Reads treat an expired task as gone.
	sweepLag = int64(time.Second)
	// sweepItems keeps one sweep from holding up its round.
	sweepItems = 512
)

func (t *table) nextSweep() int64 {
	next := never - sweepLag
	for _, from := range t.expiring[firstFinished:] {
		next = min(next, from.at)
	}
	return next + sweepLag
}

// sweep forgets finished tasks whose time is up.
func (t *table) sweep() error {
	if t.nextSweep() > t.now {
		return nil
	}
	for s := firstFinished; int(s) < len(statuses); s++ {
		from, left := t.expiring[s], sweepItems
		if from.at > t.now {
			continue
		}
		t.expiring[s] = place{at: never}
		err := t.scanIndex(s, from, func(p place, value []byte) bool {
			if left == 0 || p.at > t.now {
				t.expiring[s] = p
				return false
			}
			if t.items[p.key] != nil {
				return true // this round has put a new task in its place
			}
			t.deleteBody(p.key, shelfOf(value))
			t.delete(t.key(t.keyBuffer, headKind, p.key))
			t.delete(t.indexKey(t.keyBuffer, s, p))
			t.count(&item{status: s}, -1)
			left--
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
