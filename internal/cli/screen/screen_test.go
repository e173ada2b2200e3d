package screen

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"
)

func check(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%q\nwant:\n%q", got, want)
	}
}

func TestTableAlignsByColumnsOnTheScreen(t *testing.T) {
	var out strings.Builder
	table := Table{Fit: true, Columns: []Column{{Title: "KEY"}, {Title: "N", Right: true}, {Title: "ERROR"}}}
	table.Add(Plain.Of("注文"), Plain.Of(Number(1234567)), Plain.Of(strings.Repeat("x", 40)))
	table.Add(Plain.Of("e\u0301\n"), Plain.Of("7"), Plain.Of(""))
	(&Screen{out: &out, width: 42}).Table(table)
	check(t, out.String(), "KEY           N  ERROR\n"+
		"注文  1,234,567  "+strings.Repeat("x", 24)+"…\n"+
		"e\u0301\\n           7\n")
}

func TestOnlyATerminalGetsColourAndProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var piped, terminal strings.Builder
		for _, s := range []*Screen{New(&piped), {out: &terminal, width: 80, colour: true}} {
			bar := s.Progress("Adding")
			bar.Show(1, 0) // too soon to be worth a bar
			time.Sleep(2 * time.Second)
			bar.Show(3000, 0.5)
			bar.End()
			s.Print(Green.Of("done"))
		}
		check(t, piped.String(), "done\n")
		check(t, terminal.String(), "Adding \x1b[36m━━━━━━━━━━━━\x1b[0m\x1b[2m────────────\x1b[0m  50%  3,000\x1b[2m  1,500/s\x1b[0m\n"+
			"\x1b[1A\r\x1b[J\x1b[32mdone\x1b[0m\n")
	})
}

func FuzzNoTextSteersTheTerminal(f *testing.F) {
	for _, text := range []string{"plain é", "\x1b]0;title\a", "\u009b2J\x9b", "a\rb\x7f\b", "\u202e\u2066\u2028", "\xff\ufffd"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var out, encoded strings.Builder
		New(&out).Printf("%s", text)
		New(&out).Text("", text)
		if err := New(&encoded).JSON(text); err != nil {
			t.Fatal(err)
		}
		all := strings.ReplaceAll(out.String()+encoded.String(), "\n", "")
		if !utf8.ValidString(all) || strings.ContainsFunc(all, func(r rune) bool {
			return r < ' ' || 0x7f <= r && r <= 0x9f || 0x2028 <= r && r <= 0x202e || 0x2066 <= r && r <= 0x2069
		}) {
			t.Errorf("%q came out as %q", text, all)
		}
		var back string
		if err := json.Unmarshal([]byte(encoded.String()), &back); err != nil || utf8.ValidString(text) && back != text {
			t.Errorf("%q came back from JSON as %q: %v", text, back, err)
		}
	})
}
