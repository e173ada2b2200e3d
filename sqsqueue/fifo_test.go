package sqsqueue_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestFIFODropsNothingAsADuplicate(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), fifo, settings{"ContentBasedDeduplication": "true"})
	var j journal
	job := newJob(f, afresh.Retry[string]{Handle: j.handler(failing)})
	f.start(job.Engine)
	for _, key := range []string{"first", "second"} {
		check(t, job.Add(t.Context(), key, "same", afresh.WithGroup("g")))
	}
	f.awaitOnlyDead(2)
	must(job.Replay(t.Context(), afresh.Selection{All: true}))(t)
	j.await(t, 4)
	f.awaitOnlyDead(2)
}

// eachFIFO runs a test on fauxqs, which hands over one message of a group at a time, and on moto, which hands over several.
func eachFIFO(t *testing.T, s settings, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, emulator := range map[string]func(rig.TB) *rig.Emulator{"fauxqs": rig.Fauxqs, "moto": rig.Moto} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, emulator(t), fifo, s)
			f.pollBriefly()
			test(t, f)
		})
	}
}

func TestFIFOSlowGroupRunsOnceInOrder(t *testing.T) {
	eachFIFO(t, settings{"VisibilityTimeout": "5"}, slowGroupRunsOnceInOrder)
}

func slowGroupRunsOnceInOrder(t *testing.T, f *fixture) {
	var j journal
	var want []string
	for i := range 10 {
		want = append(want, strconv.Itoa(i))
		f.produce(f.url, want[i], nil)
	}
	for range 2 {
		f.start(newJob(f, afresh.Retry[string]{Handle: j.handler(func(afresh.Task[string]) error {
			time.Sleep(2 * time.Second)
			return nil
		})}).Engine)
	}
	j.await(t, 10)
	f.awaitOnlyDead(0)
	if got := j.payloads(); !slices.Equal(got, want) {
		t.Errorf("ran %q", got)
	}
}

func TestFIFOGroupWaitsBehindItsHead(t *testing.T) { eachFIFO(t, nil, groupWaitsBehindItsHead) }

func groupWaitsBehindItsHead(t *testing.T, f *fixture) {
	var j journal
	job := newJob(f, afresh.Retry[string]{Schedule: afresh.After(2*time.Second, 20*time.Hour), Handle: j.handler(func(task afresh.Task[string]) error {
		if task.Key == "A1" && task.Attempt == 1 || task.Key == "C1" {
			return errDown
		}
		return nil
	})})
	for _, key := range []string{"A1", "A2", "C1", "C2", "B1"} {
		check(t, job.Add(t.Context(), key, key, afresh.WithGroup(key[:1])))
	}
	stop := f.start(job.Engine)
	j.await(t, 6)
	rig.Eventually(t, "C1 waits as long as SQS allows", func() bool {
		return slices.ContainsFunc(f.entries("ChangeMessageVisibilityBatch"), func(e rig.Entry) bool { return e.VisibilityTimeout > 11*3600 })
	})
	stop()
	ran, last := map[byte]string{}, map[string]time.Time{}
	for _, r := range j.all() {
		ran[r.Key[0]] += fmt.Sprintf("%s#%d ", r.Key, r.Attempt)
		if gap := r.at.Sub(last[r.Key]); gap < 2*time.Second {
			t.Errorf("%s was retried after %v", r.Key, gap)
		}
		last[r.Key] = r.at
	}
	if ran['A'] != "A1#1 A1#2 A2#1 " || ran['B'] != "B1#1 " || ran['C'] != "C1#1 C1#2 " {
		t.Errorf("the groups ran %q", ran)
	}
}

func TestGroupsAreMadeLegalWithoutMerging(t *testing.T) {
	t.Parallel()
	f := newFixture(t, rig.Fauxqs(t), fifo, nil)
	long := strings.Repeat("g", 128)
	groups := []string{"a_b", "!~", long, long + "1", long + "2", "a b", "a\tb", "é"}
	for _, group := range slices.Concat(groups, groups) {
		check(t, f.Send(t.Context(), afresh.Message{Body: []byte("x"), ID: "é " + afresh.NewKey(), Group: group}))
	}
	var sent []string
	for _, entry := range f.entries("SendMessageBatch") {
		sent = append(sent, *entry.Group)
	}
	first, second := sent[:len(groups)], sent[len(groups):]
	if wantEachOnce(t, first, len(groups)); !slices.Equal(first, second) || !slices.Equal(first[:3], groups[:3]) {
		t.Errorf("the groups became %q", sent)
	}
}
