package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/afresh-retry/afresh"
)

// A line is one payload of a JSON Lines file. Its bytes last until the next line is read.
type line struct {
	number  int
	payload []byte
}

// jsonLines yields the lines that are not blank, without the space around them. An error ends the sequence.
func jsonLines(r io.Reader) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(make([]byte, 64<<10), afresh.MaxPayload+len("\r\n"))
		number := 1
		for ; scanner.Scan(); number++ {
			// Files that were joined have a byte order mark at each seam.
			payload := bytes.TrimSpace(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff")))
			if len(payload) > 0 && !yield(line{number, payload}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(line{}, fmt.Errorf("line %d is %w: the limit of a payload is %d bytes", number, afresh.ErrTooLarge, afresh.MaxPayload))
		} else if err != nil {
			yield(line{}, err)
		}
	}
}
