package api

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/afresh-retry/afresh"
)

// The limits of one batch. It is read whole before any line is added, so a broken upload adds nothing.
const (
	MaxBatchLines = 100_000
	MaxBatchBytes = 64 << 20
)

// batchCalls is how many adds a batch has in flight, so that they share commits and requests.
const batchCalls = 512

type batch struct {
	*call
	options []afresh.AddOption
	// lines and payloads have the same indexes.
	lines    []Line
	payloads [][]byte
	// halted is set once the queue has failed, or a group's order cannot be kept.
	halted atomic.Bool
}

func addBatch(c *call) (err error) {
	b := &batch{call: c, lines: []Line{}}
	dryRun := c.flag("dry_run")
	if c.fault != nil {
		return c.fault
	}
	if b.options, err = c.addOptions(); err != nil {
		return err
	}
	if err := b.read(); err != nil {
		return err
	}
	if !dryRun {
		b.store(c.traced())
	}
	answer := Batch{DryRun: dryRun, Lines: b.lines}
	for _, line := range b.lines {
		switch {
		case line.Error != "":
			answer.Failed++
		case line.Created || dryRun:
			answer.Created++
		default:
			answer.Existing++
		}
	}
	return c.reply(http.StatusOK, answer)
}

// read splits the body into lines, and checks each.
func (b *batch) read() error {
	body, err := b.body("the batch", MaxBatchBytes)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(body, []byte("\xff\xfe")) || bytes.HasPrefix(body, []byte("\xfe\xff")) {
		return refusal(CodeInvalid, "the batch is in UTF-16: save it as UTF-8")
	}
	number := 0
	for text := range bytes.Lines(bytes.TrimPrefix(body, []byte(byteOrderMark))) {
		number++
		payload := bytes.TrimSpace(text)
		if len(payload) == 0 {
			continue
		}
		if len(b.lines) == MaxBatchLines {
			return refusal(CodeTooLarge, "the batch is too large: the limit is %d lines, so send it in parts", MaxBatchLines)
		}
		b.lines, b.payloads = append(b.lines, Line{Line: number}), append(b.payloads, payload)
	}
	b.checkAll()
	return nil
}

// checkAll uses every core, since a key expression costs more than storing its task.
func (b *batch) checkAll() {
	var checkers sync.WaitGroup
	cores := runtime.GOMAXPROCS(0)
	for first := range cores {
		checkers.Go(func() {
			for i := first; i < len(b.lines); i += cores {
				var err error
				if b.lines[i].Key, err = b.check(b.payloads[i]); err != nil {
					b.lines[i].fail(err)
				}
			}
		})
	}
	checkers.Wait()
}

// check returns a line's key, which is empty if it is to be generated.
func (b *batch) check(payload []byte) (key string, err error) {
	if !utf8.Valid(payload) {
		return "", refusal(CodeInvalid, "the line is not UTF-8: save the file as UTF-8")
	}
	if !json.Valid(payload) {
		if bytes.ContainsRune(payload, '\r') {
			return "", refusal(CodeInvalid, "lines end in a carriage return alone: save the file with LF or CRLF line ends")
		}
		err := json.Unmarshal(payload, new(json.RawMessage))
		return "", refusal(CodeInvalid, "the line is not JSON (%v): put one whole JSON value on each line", err)
	}
	if field := b.query.Get("key_field"); field != "" {
		if key, err = keyAt(payload, field); err != nil {
			return "", err
		}
	}
	return b.job.Check(key, payload, b.options...)
}

// keyAt returns the string or number at a dotted path. A number keeps all its digits.
func keyAt(value json.RawMessage, path string) (string, error) {
	for name := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &object) != nil || object[name] == nil {
			return "", refusal(CodeInvalid, "the line has no field %.80q to take its key from", path)
		}
		value = object[name]
	}
	var key string
	if json.Unmarshal(value, &key) != nil {
		var number json.Number
		_ = json.Unmarshal(value, &number) // anything else leaves it empty
		key = number.String()
	}
	if key == "" {
		return "", refusal(CodeInvalid, "field %.80q gives no key: it must be a number, or a string that is not empty", path)
	}
	return key, nil
}

func (l *Line) fail(err error) { l.Error, l.Code = err.Error(), codeOf(err) }

// store adds the good lines. Those with one key share a lane, so that the first wins, and so do those of a group.
func (b *batch) store(ctx context.Context) {
	grouped := b.query.Has("group")
	lanes := make([][]int, min(batchCalls, len(b.lines)))
	if grouped {
		lanes = make([][]int, 1)
	}
	laneOf := map[string]int{}
	for i, line := range b.lines {
		lane, seen := laneOf[line.Key]
		if !seen {
			if lane = i % len(lanes); line.Key != "" {
				laneOf[line.Key] = lane
			}
		}
		lanes[lane] = append(lanes[lane], i)
	}
	var adds sync.WaitGroup
	for _, lane := range lanes {
		adds.Go(func() {
			for _, i := range lane {
				line := &b.lines[i]
				b.add(ctx, line, b.payloads[i])
				if line.Code == CodeUnavailable || grouped && line.Error != "" {
					b.halted.Store(true)
				}
			}
		})
	}
	adds.Wait()
}

func (b *batch) add(ctx context.Context, line *Line, payload []byte) {
	if line.Error != "" {
		return
	}
	if b.halted.Load() || ctx.Err() != nil {
		line.fail(refusal(CodeUnavailable, "not tried, as another line failed: send it again"))
		return
	}
	// The answer names the key even if the add fails, so that the caller can look whether it was stored.
	if line.Key == "" {
		line.Key = afresh.NewKey()
	}
	var err error
	if _, line.Created, err = b.job.Add(ctx, line.Key, payload, b.options...); err != nil {
		line.fail(err)
	}
}
