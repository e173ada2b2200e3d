//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	const first, second = `{"id": "a", "city": "Malmö"}`, `{"id": "b"}`
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + first + "\r\n" + second + "\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"no last newline": first + "\n" + second,
		"BOM and CRLF":    "\ufeff" + first + "\r\n" + second + "\r\n",
		"blanks":          "\n  " + first + " \t\n \n\n" + second + "\n\n",
		"joined":          "\ufeff" + first + "\n\ufeff" + second + "\n",
		"UTF-16":          string(wide),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := embedded(t, keyedByID, "schedule: 1h", polls)
			s.write("tasks.jsonl", text)
			contains(t, s.do("add", "work", "--file", "tasks.jsonl"), "Added 2 tasks")
			equal(t, "first payload", *s.show("a").Payload, first)
			equal(t, "second payload", *s.show("b").Payload, second)
		})
	}
}

func TestBadLinesAreNamedAndNothingIsAdded(t *testing.T) {
	withAndWithoutRun(t, func(t *testing.T, resume func(*site)) {
		const lines = 10_000 // several parts
		s := embedded(t, keyedByID, "schedule: 1h", polls)
		resume(s)
		var good strings.Builder
		for i := range lines {
			fmt.Fprintf(&good, "{\"id\": %d}\n", i)
		}
		add := words("add work --file tasks.jsonl")
		for bad, says := range map[string][]string{
			"\n{\"id\": \n{\"name\": \"no id\"}\n":   {"tasks.jsonl:10002: ", "not JSON", "tasks.jsonl:10003: "},
			"{\"id\": \"Malm\xf6\"}\n":               {"tasks.jsonl:10001: ", "UTF-8"},
			strings.Repeat("x\n", 1000):              {"tasks.jsonl:10020: ", "and more"},
			"{\"id\": -1}\r{\"id\": -2}\r":           {"tasks.jsonl:10001: ", "carriage return"},
			strings.Repeat("1", afresh.MaxPayload+9): {"line 10001", "4194304 bytes"},
		} {
			s.write("tasks.jsonl", good.String()+bad)
			s.refuses(2, add, append(says, "Nothing was added")...)
		}
		s.write("tasks.jsonl", `[{"id": 1}, {"id": 2}]`)
		s.refuses(2, add, "one JSON array", "jq")
		s.write("tasks.jsonl", good.String())
		contains(t, s.do(append(add, "--dry-run")...), "10,000 lines")
		equal(t, "counts", s.counts(), api.Counts{})

		contains(t, s.do(add...), "Added 10,000 tasks")
		s.write("tasks.jsonl", good.String()+`{"id": "new"}`)
		again := decoded[api.Batch](s, add...)
		equal(t, "created and existing", [2]int{again.Created, again.Existing}, [2]int{1, lines})
		equal(t, "counts", s.counts(), api.Counts{Waiting: lines + 1})
	})
}

func TestFileWithoutKeysIsCheckedWhole(t *testing.T) {
	t.Parallel()
	s := embedded(t, "schedule: 1h", `deliver: {url: "${PARTNER}/deliver/{payload.shop}"}`)
	good := strings.Repeat("{\"shop\": 7}\n", 5000)
	r := s.try(good+"{}\n", "add", "work", "--file", "-")
	equal(t, "exit code", r.code, 2)
	contains(t, r.stderr, "standard input:5001: ", "shop")
	s.pipe(good, "add", "work", "--file", "-")
	equal(t, "counts", s.counts(), api.Counts{Waiting: 5000})
}

func TestInterruptedFileSaysHowFarItCame(t *testing.T) {
	t.Parallel()
	const lines = 200_000
	s := embedded(t, "schedule: 1h", polls)
	s.write("tasks.jsonl", strings.Repeat("{}\n", lines))
	w := s.start()
	add := rig.Start(t, s.command("add", "work", "--file", "tasks.jsonl"))
	add.Await("begin", func() bool {
		job, err := w.Job(t.Context(), "work", false)
		return err == nil && job.Counts.Waiting > 0
	})
	add.Signal(os.Interrupt)
	if add.Wait() == nil {
		t.Skip("the whole file was added before the signal came")
	}
	contains(t, add.Output(), fmt.Sprintf("up to line %d.", s.counts().Waiting))
}
