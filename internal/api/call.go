package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/service"
)

const (
	maxJSON       = 16 << 20
	byteOrderMark = "\ufeff"
	// keyInQuery stands for the key in a path when ?key= has it. Browsers cannot put "." or ".." in a path.
	keyInQuery = "-"
)

// A call is one request on its way through a route.
type call struct {
	w     http.ResponseWriter
	r     *http.Request
	job   *service.Job
	key   string
	query url.Values
	// fault is the first bad value that flag or number has met.
	fault error
}

func (c *call) parseQuery(known []string) (err error) {
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return refusal(CodeInvalid, "the query is malformed (%v): percent-encode its values", err)
	}
	for name, values := range c.query {
		switch {
		case len(known) == 0:
			return refusal(CodeInvalid, "unknown query parameter %.40q: this route takes none", name)
		case !slices.Contains(known, name):
			return refusal(CodeInvalid, "unknown query parameter %.40q: this route takes %s", name, strings.Join(known, ", "))
		case len(values) > 1 && name != "attribute":
			return refusal(CodeInvalid, "the query has %s twice: give it once", name)
		case values[0] == "":
			// Most often an unset variable, and an empty key would add a task that nobody can find.
			return refusal(CodeInvalid, "the query's %s is empty: give it a value, or leave it out", name)
		}
	}
	return nil
}

func (c *call) pathKey(segment string) (string, error) {
	switch {
	case !c.query.Has("key"):
		return segment, nil
	case segment != keyInQuery:
		return "", refusal(CodeInvalid, "both the path and the query have a key: with ?key=, write %s in the path", keyInQuery)
	}
	return c.query.Get("key"), nil
}

func (c *call) flag(name string) bool {
	on, err := strconv.ParseBool(c.query.Get(name))
	if err != nil && c.query.Has(name) {
		c.fault = refusal(CodeInvalid, "%s is %.40q: use true or false", name, c.query.Get(name))
	}
	return on
}

func (c *call) number(name string, usual, most int) int {
	if !c.query.Has(name) {
		return usual
	}
	n, err := strconv.Atoi(c.query.Get(name))
	if err != nil || n < 1 || n > most {
		c.fault = refusal(CodeInvalid, "%s is %.40q: use a number from 1 to %d", name, c.query.Get(name), most)
	}
	return n
}

func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := afresh.ParseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	since, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return since, refusal(CodeInvalid, "since is %.40q: use a duration such as 2h, or a time such as 2026-01-02T15:04:05Z", text)
	}
	return since, nil
}

// body reads the request's body, which its errors call what.
func (c *call) body(what string, limit int64) ([]byte, error) {
	if encoding := c.r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, refusal(CodeInvalid, "the Content-Encoding is %.40q: send %s uncompressed", encoding, what)
	}
	if c.r.ContentLength > limit {
		return nil, refusal(CodeTooLarge, "%s is too large: %d bytes, and the limit is %d", what, c.r.ContentLength, limit)
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, refusal(CodeTooLarge, "%s is too large: the limit is %d bytes", what, limit)
	} else if err != nil {
		return nil, refusal(CodeInvalid, "cannot read %s (%v): send it again", what, err)
	}
	return body, nil
}

// decode reads a JSON body, whatever its Content-Type. Its errors show the example.
func decode[T any](c *call, example string) (value T, err error) {
	body, err := c.body("the body", maxJSON)
	if err != nil {
		return value, err
	}
	if err := decodeStrictly(body, &value); err != nil {
		return value, refusal(CodeInvalid, "cannot use the body: %v: send JSON such as %s", err, example)
	}
	return value, nil
}

func decodeStrictly[T any](text []byte, value *T) error {
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte(byteOrderMark))))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(value)
	mistyped, isMistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("it is empty")
	case isMistyped && mistyped.Field == "":
		return errors.New("it is a JSON " + mistyped.Value)
	case isMistyped:
		return errors.New(mistyped.Field + " cannot be a JSON " + mistyped.Value)
	case err != nil:
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("text follows the JSON")
	}
	return nil
}

// reply sends the answer. It returns nil for a route to return: nobody is left to hear of a failed write.
func (c *call) reply(status int, answer any) error {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	c.writeLine(answer)
	return nil
}

func (c *call) writeLine(answer any) {
	// The time limit is for the client. It starts anew here, so that a long replay does not use it up.
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(slowClient))
	_ = json.NewEncoder(c.w).Encode(answer)
}
