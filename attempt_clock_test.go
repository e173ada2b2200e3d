package afresh

import (
	"testing"
	"time"
	"unsafe"
)

func TestRunEndsWhenItReturnedThoughTheWallClockMovedMore(t *testing.T) {
	// This run began two hours ago by the wall clock, and one by the monotonic clock. Nothing public can set the two apart.
	start := time.Now().Add(-2 * time.Hour)
	(*struct{ wall, monotonic int64 })(unsafe.Pointer(&start)).monotonic += int64(time.Hour)
	if time.Since(start).Round(time.Hour) != time.Hour {
		t.Fatal("time.Time has another layout")
	}

	returned := time.Now()
	r := report{Attempt: Attempt{Started: start, Duration: longestSince(start)}}
	if end := r.ended(); end.UnixNano() < returned.UnixNano() || time.Until(end) > time.Minute {
		t.Errorf("a run that returned at %v ended at %v", returned, end)
	}
}
