package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/afresh-retry/afresh/internal/rig"
)

// atTerminal runs a command on a pseudo-terminal, and returns what that received.
func (s *site) atTerminal(args ...string) string {
	s.t.Helper()
	must := func(err error) {
		if err != nil {
			s.t.Fatal(err)
		}
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)
	defer screen.Close()
	must(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	must(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(err)

	cmd := s.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	p := rig.Start(s.t, cmd)
	terminal.Close()
	received, _ := io.ReadAll(screen) // it ends with an error, once the command has exited
	must(p.Wait())
	return string(received)
}

func TestAtATerminal(t *testing.T) {
	t.Parallel()
	s := newSite(t, oneJob("schedule: 1h", polls), "TERM=xterm", "NO_COLOR=")
	s.atTerminal("add", "work", "--key", "bare") // and does not wait for a payload to be typed
	equal(t, "payload", *s.show("bare").Payload, "")
	contains(t, s.atTerminal("status"), "\x1b[1mwork\x1b[0m")

	s.env = append(s.env, "NO_COLOR=1")
	if plain := s.atTerminal("status"); strings.Contains(plain, "\x1b") {
		t.Errorf("with NO_COLOR: %q", plain)
	}
}
