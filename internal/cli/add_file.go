package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/cli/screen"
)

const (
	// A part of a file goes to the API once it has this many lines or bytes.
	partLines, partBytes = 4096, 4 << 20
	// A check gives up after maxBadLines.
	maxBadLines = 20
)

// openToReread opens a file that is to be read twice. A pipe is copied to a temporary file for that.
func (a *app) openToReread(ctx context.Context, name string) (_ *os.File, release func(), err error) {
	source := a.stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, nil, err
		}
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, func() { file.Close() }, nil
		}
		defer file.Close()
		source = file
	}
	spool, err := os.CreateTemp("", "afresh-add-")
	if err != nil {
		return nil, nil, err
	}
	os.Remove(spool.Name()) // so that not even a kill leaves it; Windows removes it only once it is closed
	release = func() {
		spool.Close()
		os.Remove(spool.Name())
	}
	for _, err := range jsonLines(io.TeeReader(interruptible(ctx, source), spool)) {
		if err != nil {
			release()
			return nil, nil, fmt.Errorf("%w\nNothing was added", err)
		}
	}
	return spool, release, nil
}

// A pass sends a file to the API in parts, to check it or to add it.
type pass struct {
	managed
	options api.AddOptions
	name    string
	// total keeps only the first few lines that failed.
	total api.Batch
	// through is the number of the last line that the API has answered for.
	through int
}

func (a *app) addFile(ctx context.Context, m managed, name string, file *os.File, o api.AddOptions) error {
	if name == "-" {
		name = "standard input"
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	p := &pass{managed: m, options: o, name: name}
	p.options.DryRun = true
	if err = p.send(ctx, io.NewSectionReader(file, 0, info.Size()), a.notes.Progress("Checking")); err != nil {
		err = fmt.Errorf("%w\nNothing was added", err)
	} else if !o.DryRun {
		p.options.DryRun = false
		if err = p.send(ctx, io.NewSectionReader(file, 0, info.Size()), a.notes.Progress("Adding")); err != nil {
			err = fmt.Errorf("%w\n%s", err, p.whereItStopped())
		}
	}
	switch {
	case a.json && (err == nil || p.total.Failed > 0):
		return errors.Join(err, a.out.JSON(p.total))
	case err != nil:
		return err
	case o.DryRun:
		a.out.Printf("Checked %s: all are good. Nothing was added.", screen.Count(p.total.Created, "line"))
	case p.total.Existing > 0:
		a.out.Printf("Added %s to %s. Left out %s whose key exists.", screen.Count(p.total.Created, "task"), m.job.Name, screen.Count(p.total.Existing, "line"))
	default:
		a.out.Printf("Added %s to %s.", screen.Count(p.total.Created, "task"), m.job.Name)
	}
	if !o.DryRun && p.total.Created > 0 {
		a.hintIfIdle(m.idle)
	}
	return nil
}

func (p *pass) send(ctx context.Context, file *io.SectionReader, bar *screen.Progress) error {
	defer bar.End()
	p.total, p.through = api.Batch{DryRun: p.options.DryRun, Lines: []api.Line{}}, 0
	var part []byte
	var numbers []int
	for l, err := range jsonLines(file) {
		if err != nil {
			return errors.Join(p.badLines(), fmt.Errorf("%s: %w", p.name, err))
		}
		if len(numbers) == partLines || len(part) >= partBytes {
			if err := p.sendPart(ctx, part, numbers); err != nil {
				return err
			}
			read, _ := file.Seek(0, io.SeekCurrent)
			bar.Show(p.total.Created+p.total.Existing, float64(read)/float64(file.Size()))
			part, numbers = part[:0], numbers[:0]
		}
		part, numbers = append(append(part, l.payload...), '\n'), append(numbers, l.number)
	}
	if p.through == 0 && len(numbers) == 1 && bytes.HasPrefix(part, []byte("[")) && bytes.HasSuffix(part, []byte("]\n")) {
		return withCode(exitInput, fmt.Errorf("%s is one JSON array: split it into lines with jq -c '.[]' or, if it is one payload, add it without --file", p.name))
	}
	if err := p.sendPart(ctx, part, numbers); err != nil {
		return err
	}
	return p.badLines()
}

func (p *pass) sendPart(ctx context.Context, part []byte, numbers []int) error {
	if len(numbers) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	// A part that has begun is finished, so that an interruption can say exactly what was added.
	batch, err := p.AddBatch(context.WithoutCancel(ctx), p.job.Name, part, p.options)
	if err != nil {
		return fmt.Errorf("%s, lines %d to %d: %w", p.name, numbers[0], numbers[len(numbers)-1], err)
	}
	p.total.Created += batch.Created
	p.total.Existing += batch.Existing
	p.total.Failed += batch.Failed
	p.through = numbers[len(numbers)-1]
	for i, line := range batch.Lines {
		// After a check, every line that was not added is named: the caller must send just those again.
		if line.Error != "" && (len(p.total.Lines) < maxBadLines || !p.options.DryRun) {
			line.Line = numbers[i]
			p.total.Lines = append(p.total.Lines, line)
		}
	}
	if p.total.Failed > maxBadLines || p.total.Failed > 0 && !p.options.DryRun {
		return p.badLines()
	}
	return nil
}

// badLines is an error with a line for each line that failed, or nil.
func (p *pass) badLines() error {
	var faults []error
	for _, line := range p.total.Lines[:min(len(p.total.Lines), maxBadLines)] {
		faults = append(faults, fmt.Errorf("%s:%d: %w", p.name, line.Line, &api.Error{Message: line.Error, Code: line.Code}))
	}
	if p.total.Failed > maxBadLines {
		faults = append(faults, errors.New("and more"))
	}
	return errors.Join(faults...)
}

func (p *pass) whereItStopped() string {
	text := fmt.Sprintf("Added %s, up to line %d", screen.Count(p.total.Created, "task"), p.through)
	if len(p.total.Lines) > 0 {
		text += ", but not from lines " + ranges(p.total.Lines)
	}
	return text + ". With a ledger and a key for each line, running the file again adds nothing twice"
}

// ranges writes line numbers as "3, 7-9".
func ranges(lines []api.Line) string {
	var parts []string
	for len(lines) > 0 {
		n := 1
		for n < len(lines) && lines[n].Line == lines[0].Line+n {
			n++
		}
		part := fmt.Sprint(lines[0].Line)
		if n > 1 {
			part += fmt.Sprint("-", lines[n-1].Line)
		}
		parts, lines = append(parts, part), lines[n:]
	}
	return strings.Join(parts, ", ")
}
