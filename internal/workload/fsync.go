package workload

import (
	"os"
	"slices"
	"time"
)

// Fsync returns the median time to append 4 KiB to a file in dir and sync it. It takes about a second at most.
func Fsync(dir string) (time.Duration, error) {
	file, err := os.CreateTemp(dir, "fsync-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	var times []time.Duration
	for block, first := Noise(4096), time.Now(); len(times) == 0 || len(times) < 200 && time.Since(first) < time.Second; {
		began := time.Now()
		if _, err := file.Write(block); err != nil {
			return 0, err
		}
		if err := file.Sync(); err != nil {
			return 0, err
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

// Milliseconds returns d in milliseconds, to the microsecond.
func Milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
