package target

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
	"github.com/expr-lang/expr/vm/runtime"
)

// A scope is what expressions see of one task or answer.
type scope struct {
	variables map[string]any
	// foreign means that the answer has a body which is not JSON, such as a proxy's page.
	foreign bool
	// These count the reads of the answer's fields.
	present, absent int
}

// A doubt says why an expression has no value. It quotes the config at most, never the data.
type doubt string

func (d doubt) Error() string { return string(d) }

// A field is one path in an expression, such as json.result.code.
type field struct {
	written  string
	optional bool // the expression allows for its absence
	ofAnswer bool
}

func newScope(variables map[string]any) *scope {
	s := &scope{variables: variables}
	variables["$read"], variables["$=="], variables["$in"] = s.read, equal, contains
	variables["$!="] = func(a, b any) (bool, error) {
		same, err := equal(a, b)
		return !same, err
	}
	return s
}

func (s *scope) run(program *vm.Program) (any, error) {
	value, err := expr.Run(program, s.variables)
	if d, ok := errors.AsType[doubt](err); ok {
		return nil, d
	} else if err != nil {
		return nil, doubt("an operator or function got a value of the wrong kind") // expr's own error quotes the value
	}
	return value, nil
}

func (s *scope) read(value any, path []any, f field) (any, error) {
	if f.ofAnswer && s.foreign && (len(path) > 0 || !f.optional) {
		return nil, doubt("the answer is not JSON")
	}
	found := true
	for _, step := range path {
		value, found = child(value, step)
	}
	if f.ofAnswer && len(path) > 0 {
		if found {
			s.present++
		} else {
			s.absent++
		}
	}
	if value == nil && !f.optional {
		return nil, doubt(f.written + " is missing or null")
	}
	return value, nil
}

// child returns an object's field or a list's item.
func child(parent, index any) (value any, found bool) {
	name, isName := index.(string)
	switch parent := parent.(type) {
	case map[string]any:
		value, found = parent[name]
		return value, found && isName
	case headerMap:
		value, found = parent[strings.ToLower(name)]
		return value, found
	}
	list := reflect.ValueOf(parent)
	i, isNumber := index.(int)
	if !isNumber || list.Kind() != reflect.Slice || i >= list.Len() || i < -list.Len() {
		return nil, false
	}
	return list.Index((i + list.Len()) % list.Len()).Interface(), true
}

// A headerMap has its names in lower case.
type headerMap map[string]any

func newHeaderMap(header http.Header) headerMap {
	m := make(headerMap, len(header))
	for name, values := range header {
		m[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return m
}

func equal(a, b any) (bool, error) {
	switch kind := kindOf(a); {
	case a == nil || b == nil:
		return a == nil && b == nil, nil
	case kind != kindOf(b):
		return false, doubt(fmt.Sprintf("it compares %s with %s", kind, kindOf(b)))
	case kind == aNumber:
		x, y := exactly(a), exactly(b)
		return x != nil && y != nil && x.Cmp(y) == 0, nil
	default:
		return runtime.Equal(a, b), nil
	}
}

func exactly(number any) *big.Rat {
	r, _ := new(big.Rat).SetString(fmt.Sprint(number))
	return r
}

// contains is "in". It is in doubt if the list has nothing of the item's kind.
func contains(item, container any) (bool, error) {
	list := reflect.ValueOf(container)
	switch list.Kind() {
	case reflect.Invalid:
		return false, nil
	case reflect.Map:
		_, found := child(container, item)
		return found, nil
	case reflect.Slice:
	default:
		return false, doubt(`"in" needs a list, and got ` + kindOf(container))
	}
	var mismatch error
	compared := false
	for _, element := range list.Seq2() {
		same, err := equal(item, element.Interface())
		if same {
			return true, nil
		}
		mismatch, compared = err, compared || err == nil
	}
	if compared {
		return false, nil
	}
	return false, mismatch
}

const aNumber = "a number"

func kindOf(value any) string {
	if _, ok := value.(json.Number); ok {
		return aNumber
	}
	switch v := reflect.ValueOf(value); {
	case !v.IsValid():
		return "null"
	case v.CanInt(), v.CanUint(), v.CanFloat():
		return aNumber
	case v.Kind() == reflect.String:
		return "text"
	case v.Kind() == reflect.Bool:
		return "true or false"
	case v.Kind() == reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}

// payloadValue is a payload's JSON or, if it has none, its text.
func payloadValue(payload []byte) any {
	if value, err := decodeForExpression(payload); err == nil {
		return value
	}
	return string(payload)
}

func decodeForExpression(text []byte) (any, error) {
	value, err := decodeJSON(text)
	return withNumbers(value), err
}

// withNumbers converts the numbers that an int or a float64 can stand for. Larger integers keep their digits.
func withNumbers(value any) any {
	const maxDigits = 400
	switch v := value.(type) {
	case map[string]any:
		for name, item := range v {
			v[name] = withNumbers(item)
		}
	case []any:
		for i, item := range v {
			v[i] = withNumbers(item)
		}
	case json.Number:
		if n, err := strconv.Atoi(v.String()); err == nil {
			return n
		}
		if len(v) > maxDigits || strings.ContainsAny(v.String(), ".eE") {
			f, _ := v.Float64() // infinite if out of range, and then equal to nothing
			return f
		}
	}
	return value
}
