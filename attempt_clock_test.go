package afresh

import (
	"testing"
	"time"
	"unsafe"
)

func TestRunEndsNoEarlierThanEitherClockSays(t *testing.T) {
	for _, skew := range []time.Duration{time.Hour, -time.Hour} {
		// Nothing public can set a time's two clocks apart.
		start := time.Now()
		(*struct{ wall, monotonic int64 })(unsafe.Pointer(&start)).monotonic += int64(skew)
		if time.Until(start).Round(time.Hour) != skew {
			t.Fatal("time.Time has another layout")
		}
		start = start.Add(-2 * time.Hour)

		returned := time.Now()
		if end := start.Add(longestSince(start)); end.Before(returned) || end.UnixNano() < returned.UnixNano() {
			t.Errorf("with a skew of %v, a run that returned at %v ended at %v", skew, returned, end)
		}
	}
}
