package afresh

import "time"

const (
	// Up to freeOverlap, the time that Receives take is not held against them: it varies too much on a real network.
	freeOverlap, maxOverlap = 16, 64
	// It takes this many well-filled Receives to allow one more at a time, and one thin one to take that back.
	// More of them than the queue can fill would only split its messages over more paid requests.
	filledPerStep = 4
)

// An overlap says how many Receives may be in flight. It grows while they come back well filled and no slower.
// Once they wait for each other, more of them bring no more messages, and only hold up Adds and results.
type overlap struct {
	extra  int           // beyond the first
	filled int           // how many came back more than half full
	usual  time.Duration // a moving average of their times
	free   time.Duration // a slower one, of those that came while the overlap was free
}

func (o *overlap) allowed() int { return 1 + o.extra }

func (o *overlap) answered(wanted, got int, took time.Duration) {
	switch {
	case got == 0:
		o.extra = 0
	case 2*got <= wanted:
		o.extra = max(o.extra-1, 0)
	default:
		took = min(took, 2*o.usual+10*time.Millisecond) // a long poll may have spent its time waiting for work
		if o.usual += (took - o.usual) / 16; o.allowed() <= freeOverlap {
			o.free += (took - o.free) / 128
		}
		if o.filled++; o.filled%filledPerStep != 0 {
			return
		}
		if o.allowed() > freeOverlap && o.usual > o.free+o.free/4 {
			o.extra--
		} else if o.allowed() < maxOverlap {
			o.extra++
		}
	}
}
