package target

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/afresh-retry/afresh"
)

const (
	exitPermanent = 65 // EX_DATAERR
	maxArgument   = 100_000
)

// A Command is a program, run without a shell, with placeholders in its arguments.
type Command struct {
	program, dir string
	arguments    []template
}

// ParseCommand checks a program and its arguments. It runs in dir, which also anchors a relative path.
func ParseCommand(words []Text, dir string) (*Command, error) {
	if len(words) == 0 || words[0].String() == "" {
		return nil, errors.New("name a program and its arguments, such as [php, handle.php]")
	}
	templates := make([]template, len(words))
	reading := commandLine{isCode: true}
	for i, word := range words {
		t, err := parseTemplate(word)
		if err != nil {
			return nil, err
		}
		if reading.isCode && !t.fixed() {
			return nil, errors.New(`a placeholder here would let a task choose what runs: pass it as a later argument, or read "$AFRESH_KEY" and standard input`)
		}
		if t.placeAll(inArgument); len(t) > 0 && t[0].name != "" && !reading.afterOptions {
			t[0].escape = startOfArgument
		}
		templates[i] = t
		reading.pass(t.sample("x"))
	}
	program := templates[0].sample("")
	if filepath.Base(program) != program && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	return &Command{program: program, dir: dir, arguments: templates[1:]}, nil
}

func inArgument(value any) (string, error) {
	text, err := plainText(value)
	if strings.ContainsRune(text, 0) || len(text) > maxArgument {
		return "", fmt.Errorf("an argument cannot carry a NUL byte, or more than %d bytes", maxArgument)
	}
	return text, err
}

func startOfArgument(value any) (string, error) {
	text, err := inArgument(value)
	if strings.HasPrefix(text, "-") {
		return "", errors.New(`it starts with "-" and would be read as an option: put "--" before it in exec, or join it to one, as in --id={key}`)
	}
	return text, err
}

// Find returns an error if the program is not there to be run.
func (c *Command) Find() error {
	if _, err := exec.LookPath(c.program); err != nil {
		return fmt.Errorf("cannot run %s: %s: install it, or give its path, such as ./%[1]s", c.name(), lastPhrase(err.Error()))
	}
	return nil
}

func (c *Command) name() string { return filepath.Base(c.program) }

func (c *Command) fill(v *values) (arguments []string, err error) {
	arguments = make([]string, len(c.arguments))
	for i, t := range c.arguments {
		if arguments[i], err = t.fill(v); err != nil {
			return nil, err
		}
	}
	return arguments, nil
}

func (c *Command) run(ctx context.Context, in call) (reply, error) {
	arguments, err := c.fill(in.values)
	if err != nil {
		return reply{}, afresh.Reject(err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, c.program, arguments...)
	killWithChildren(cmd)
	// What a command prints is its own log. It stays out of errors, which must not vary or hold secrets.
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.dir, bytes.NewReader(in.input), os.Stderr, os.Stderr
	cmd.WaitDelay = time.Second // for a child that outlives the command and holds its pipes
	cmd.Env = append(cmd.Environ(), "AFRESH_IDEMPOTENCY_KEY="+in.idempotencyKey)
	for _, fact := range in.facts {
		cmd.Env = append(cmd.Env, "AFRESH_"+strings.ToUpper(fact.name)+"="+fact.value)
	}
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	for name, value := range trace {
		cmd.Env = append(cmd.Env, strings.ToUpper(name)+"="+value)
	}
	answer := limitedOutput{stop: cancel}
	if in.enquiry {
		cmd.Stdout = &answer
	}

	err = cmd.Run()
	switch state := cmd.ProcessState; {
	case answer.overflowed:
		return reply{}, fmt.Errorf("%s: %w", c.name(), errTooLong)
	case state != nil && state.Success():
		return reply{status: http.StatusOK, body: answer.kept, source: "the output of " + c.name()}, nil
	case ctx.Err() != nil:
		return reply{}, cutOff(ctx, c.name())
	case state == nil:
		return reply{}, fmt.Errorf("cannot run %s: %s", c.name(), lastPhrase(err.Error()))
	case state.ExitCode() == exitPermanent && !in.enquiry:
		return reply{}, afresh.Permanent(fmt.Errorf("%s from %s", state, c.name()))
	default:
		return reply{}, fmt.Errorf("%s from %s", state, c.name())
	}
}

// A limitedOutput stops a command that prints more than MaxAnswer.
type limitedOutput struct {
	kept       []byte
	overflowed bool
	stop       func()
}

func (o *limitedOutput) Write(p []byte) (int, error) {
	if len(o.kept)+len(p) > MaxAnswer {
		o.overflowed = true
		o.stop()
		return 0, errTooLong
	}
	o.kept = append(o.kept, p...)
	return len(p), nil
}
