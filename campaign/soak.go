//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
)

// A gauge is something that must not grow in a steady run.
type gauge struct {
	name, metric string
	unit         float64
	// slack is the growth that counts as noise, beyond tolerance.
	slack float64
}

// storeSize is measured on the disk, and the other gauges by the worker.
const storeSize = "store"

var gauges = []gauge{
	{"memory, MiB", "process_resident_memory_bytes", 1 << 20, 0},
	{"goroutines", "go_goroutines", 1, 32},
	{"open files", "process_open_fds", 1, 16},
	{"store, MiB", storeSize, 1 << 20, 0},
}

// tolerance is how much higher the last third of a run may be than the middle one. The first is for warming up.
// Something that grew steadily from nothing would be two thirds higher.
const tolerance = 0.15

// A usage is each gauge's readings, at even intervals.
type usage map[string][]float64

// soak keeps one worker on the embedded store busy, with no faults, and reads its gauges.
func soak(t rig.TB, seed uint64, rate int, length time.Duration) (*report, usage) {
	const readings = 300
	c := start(t, plan{backend: embedded, seed: seed, tasks: int(float64(rate) * length.Seconds()), rate: rate, keep: 30 * time.Second})
	for _, task := range c.partner.tasks {
		if task.plannedDead() {
			task.answer = afresh.Succeeded // a dead letter would be kept for ever
		}
	}
	u := usage{}
	var reader sync.WaitGroup
	reader.Go(func() {
		for i := range readings {
			time.Sleep(time.Until(c.began.Add(length / readings * time.Duration(i))))
			if err := u.read(c); err != nil {
				c.abort("read the gauges", err)
				return
			}
		}
	})
	c.add(c.partner.tasks)
	reader.Wait()
	return c.finish(), u
}

func (u usage) read(c *campaign) error {
	size := 0.0
	err := filepath.WalkDir(filepath.Join(c.dir, "afresh-data"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, err := entry.Info(); err == nil { // or else a compaction has just removed it
			size += float64(info.Size())
		}
		return nil
	})
	if u[storeSize] = append(u[storeSize], size); err != nil {
		return err
	}
	response, err := (&http.Client{Transport: c.workers[0].client.Transport}).Get(c.workers[0].client.URL + "/metrics")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		metric, text, _ := strings.Cut(lines.Text(), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			u[metric] = append(u[metric], value)
		}
	}
	return lines.Err()
}

// thirds returns a gauge's median in each third of the run.
func (u usage) thirds(g gauge) (medians [3]float64) {
	readings := u[g.metric]
	for i := range medians {
		if part := slices.Sorted(slices.Values(readings[i*len(readings)/3 : (i+1)*len(readings)/3])); len(part) > 0 {
			medians[i] = part[len(part)/2] / g.unit
		}
	}
	return medians
}

func (u usage) String() string {
	text := "the median in each third of the run, and the peak\n"
	for _, g := range gauges {
		m := u.thirds(g)
		text += fmt.Sprintf("  %-12s %7.1f %7.1f %7.1f %9.1f\n", g.name, m[0], m[1], m[2], slices.Max(append(u[g.metric], 0))/g.unit)
	}
	return text
}

func (u usage) err() (err error) {
	for _, g := range gauges {
		switch m := u.thirds(g); {
		case m[2] == 0:
			err = errors.Join(err, fmt.Errorf("%s: there are no readings", g.name))
		case m[2] > m[1]*(1+tolerance)+g.slack:
			err = errors.Join(err, fmt.Errorf("%s: it grew from %.1f to %.1f", g.name, m[1], m[2]))
		}
	}
	return err
}
