package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/afresh-retry/afresh"
)

// A Code is a kind of error, for programs.
type Code string

// The codes.
const (
	CodeInvalid      Code = "invalid"
	CodeUnauthorized Code = "unauthorized"
	CodeForbidden    Code = "forbidden"
	CodeNoRoute      Code = "no_route"
	CodeUnknownJob   Code = "unknown_job"
	CodeNotFound     Code = "not_found"
	CodeMethod       Code = "method_not_allowed"
	CodeConflict     Code = "conflict"
	CodeTooLarge     Code = "too_large"
	CodeUnsupported  Code = "unsupported"
	// CodeUnavailable is a fault of the queue or the ledger. The call may or may not have taken effect.
	CodeUnavailable Code = "unavailable"
)

// An Error is the body of every refusal. It matches afresh's sentinel errors under [errors.Is].
type Error struct {
	Message string `json:"error"`
	Code    Code   `json:"code"`
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.Code.meaning().sentinel }

type meaning struct {
	code     Code
	status   int
	sentinel error
}

// meanings are tried in order. The last one is the default.
var meanings = []meaning{
	{CodeTooLarge, http.StatusRequestEntityTooLarge, afresh.ErrTooLarge},
	{CodeInvalid, http.StatusBadRequest, afresh.ErrInvalid},
	{CodeUnsupported, http.StatusUnprocessableEntity, errors.ErrUnsupported},
	{CodeConflict, http.StatusConflict, afresh.ErrConflict},
	{CodeNotFound, http.StatusNotFound, afresh.ErrNotFound},
	{CodeUnknownJob, http.StatusNotFound, nil},
	{CodeNoRoute, http.StatusNotFound, nil},
	{CodeMethod, http.StatusMethodNotAllowed, nil},
	{CodeUnauthorized, http.StatusUnauthorized, nil},
	{CodeForbidden, http.StatusForbidden, nil},
	{CodeUnavailable, http.StatusServiceUnavailable, nil},
}

func (c Code) meaning() meaning {
	for _, m := range meanings {
		if m.code == c {
			return m
		}
	}
	return meanings[len(meanings)-1]
}

func codeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	for _, m := range meanings {
		if m.sentinel != nil && errors.Is(err, m.sentinel) {
			return m.code
		}
	}
	return CodeUnavailable
}

func refusal(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
