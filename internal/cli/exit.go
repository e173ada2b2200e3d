package cli

import (
	"errors"
	"strings"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
)

// The exit codes, which docs/cli.md documents.
const (
	exitFailed      = 1
	exitInput       = 2
	exitConfig      = 3
	exitNotFound    = 4
	exitConflict    = 5
	exitUnsupported = 6
	exitUnwell      = 7
	exitInterrupted = 130
)

type codedError struct {
	error
	code int
}

func (e codedError) Unwrap() error { return e.error }

// withCode gives an error, if there is one, its exit code.
func withCode(code int, err error) error {
	if err == nil {
		return nil
	}
	return codedError{err, code}
}

func exitCode(err error) int {
	if coded, ok := errors.AsType[codedError](err); ok {
		return coded.code
	}
	refusal, _ := errors.AsType[*api.Error](err)
	switch {
	case refusal != nil && (refusal.Code == api.CodeUnauthorized || refusal.Code == api.CodeForbidden):
		return exitConfig
	case refusal != nil && refusal.Code == api.CodeUnknownJob:
		return exitInput
	case err == nil:
		return 0
	case errors.Is(err, afresh.ErrInvalid), errors.Is(err, afresh.ErrTooLarge):
		return exitInput
	case errors.Is(err, afresh.ErrNotFound):
		return exitNotFound
	case errors.Is(err, afresh.ErrConflict):
		return exitConflict
	case errors.Is(err, errors.ErrUnsupported):
		return exitUnsupported
	}
	return exitFailed
}

// trimmed drops the blank lines that end cobra's suggestions.
type trimmed struct{ error }

func (e trimmed) Error() string { return strings.TrimSpace(e.error.Error()) }
