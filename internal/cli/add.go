package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
)

func (a *app) addCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add JOB [PAYLOAD]",
		Short: "Add a task, or a file of them",
		Long: `Add a task, and return once it is durable. A key that exists adds nothing.

The payload is the argument, or else standard input, byte for byte. At a terminal
it is empty unless the argument is "-".

With --file, each line of JSON is one payload. The whole file is checked first,
and a bad line means that nothing is added.`,
		Example: `  afresh add payments --key txn-42 '{"amount": 4990}'
  afresh add orders --delay 10m < order.json
  afresh add orders --file orders.jsonl --key-field order.id`,
	}
	var (
		o       api.AddOptions
		file    string
		payload []byte
		lines   *os.File
	)
	textFlag(cmd, &o.Key, "key", "the task's `key`; by default the job's key expression, or a new one")
	durationFlag(cmd, &o.Delay, "delay", "hold the first attempt back for this `duration`")
	textFlag(cmd, &o.Group, "group", "the `group` whose order to keep, on a FIFO queue")
	cmd.Flags().Func("attribute", "a String attribute, as `NAME=VALUE`; repeat it for more", func(text string) error {
		return setAttribute(&o, text)
	})
	textFlag(cmd, &file, "file", "add each line of this JSON Lines `file`, or of standard input for -")
	textFlag(cmd, &o.KeyField, "key-field", "with --file, take each key from this `field`, such as order.id")
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "with --file, only check the lines")

	a.manages(cmd, func(ctx context.Context, m managed, _ []string) error {
		if lines != nil {
			return a.addFile(ctx, m, file, lines, o)
		}
		return a.addOne(ctx, m, payload, o)
	})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		err := asInUsage(cmd, args)
		if len(args) > 2 && o.Key == "" {
			err = fmt.Errorf("%w\nA key goes after --key", err)
		}
		return err
	}
	// Input is read first, so that a slow pipe does not keep the store from others, among them the command that feeds it.
	add := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if _, _, err := a.namedJob(args[0]); err != nil {
			return err
		}
		switch {
		case file == "" && (o.KeyField != "" || o.DryRun):
			err = errors.New("--key-field and --dry-run go with --file")
		case file == "":
			payload, err = a.readPayload(cmd.Context(), args[1:])
		case o.Key != "":
			err = errors.New("--key names one task: with --file, use --key-field or the job's key expression")
		case len(args) > 1:
			err = errors.New("give a payload or --file, not both")
		default:
			var release func()
			if lines, release, err = a.openToReread(cmd.Context(), file); err == nil {
				defer release()
			}
		}
		if err != nil {
			return withCode(exitInput, err)
		}
		return add(cmd, args)
	}
	return cmd
}

func setAttribute(o *api.AddOptions, text string) error {
	name, value, ok := strings.Cut(text, "=")
	if _, repeated := o.Attributes[name]; !ok || repeated {
		return errors.New("write NAME=VALUE, and each name once")
	}
	if o.Attributes == nil {
		o.Attributes = afresh.Attributes{}
	}
	o.Attributes[name] = afresh.Attribute{Type: "String", Value: value}
	return nil
}

func (a *app) readPayload(ctx context.Context, args []string) ([]byte, error) {
	if len(args) > 0 && args[0] != "-" {
		return []byte(args[0]), nil
	}
	if f, ok := a.stdin.(*os.File); ok && len(args) == 0 && term.IsTerminal(int(f.Fd())) {
		return nil, nil
	}
	payload, err := io.ReadAll(io.LimitReader(interruptible(ctx, a.stdin), afresh.MaxPayload+1))
	if len(payload) > afresh.MaxPayload {
		err = fmt.Errorf("the payload is too large: the limit is %d bytes (for a payload on each line, use --file -)", afresh.MaxPayload)
	}
	return payload, err
}

// interruptible returns a reader that fails once ctx ends, even while r blocks.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, r)
		writer.CloseWithError(err)
	}()
	return reader
}

func (a *app) addOne(ctx context.Context, m managed, payload []byte, o api.AddOptions) error {
	added, err := m.Add(ctx, m.job.Name, payload, o)
	switch {
	case err != nil:
		return err
	case a.json:
		return a.out.JSON(added)
	case !added.Created:
		a.out.Print(screen.Bold.Of(added.Key), screen.Plain.Sprintf(" exists in %s, so nothing was added.", m.job.Name))
		return nil
	}
	a.out.Print(screen.Plain.Of("Added "), screen.Bold.Of(added.Key), screen.Plain.Sprintf(" to %s.", m.job.Name))
	if o.Key == "" && m.job.Key == nil && m.job.Kind == config.Poll {
		a.hint("This key is generated. To poll for an id that the partner knows, give it with --key.")
	}
	if looksLikeBrokenJSON(payload) {
		a.hint(`The payload is not valid JSON, and is stored as it is. If the shell took its quotes, write it as in '{"a": 1}'.`)
	}
	a.hintIfIdle(m.idle)
	return nil
}

func looksLikeBrokenJSON(payload []byte) bool {
	// Windows's cmd keeps single quotes.
	return bytes.HasPrefix(bytes.TrimLeft(payload, "' "), []byte("{")) && !json.Valid(payload)
}
