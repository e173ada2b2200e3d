package local_test

import (
	"path/filepath"
	"testing"
)

// reopen does what a short command does, so many times. Each leaves a file in level 0.
func reopen(t *testing.T, dir string, times int) {
	for range times {
		store := openStore(t, dir)
		check(t, store.Queue("q").SetPaused(t.Context(), "", true))
		check(t, store.Close())
	}
}

func tableFiles(t *testing.T, dir string) int {
	files, err := filepath.Glob(filepath.Join(dir, "store", "*.sst"))
	check(t, err)
	return len(files)
}

func TestCompactionsFollowTheHeadStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	reopen(t, dir, 15)
	if n := tableFiles(t, dir); n < 14 {
		t.Fatalf("%d files are left of 15 openings, so one of those has compacted", n)
	}
	openStore(t, dir)
	eventually(t, "a compaction", func() bool { return tableFiles(t, dir) < 5 })
}

func TestShortOpeningsAloneCompactToo(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if reopen(t, dir, 60); tableFiles(t, dir) > 26 {
		t.Fatalf("60 openings left %d files", tableFiles(t, dir))
	}
}
