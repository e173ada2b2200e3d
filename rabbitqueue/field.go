package rabbitqueue

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// This file converts the values of AMQP headers, which the client gives as any of 17 types.

// maxNesting is more than the client lets through.
const maxNesting = 128

// attribute is a header as a handler sees it.
func attribute(value any) afresh.Attribute {
	switch v := value.(type) {
	case string:
		return afresh.Attribute{Type: "String", Value: v}
	case []byte:
		return afresh.Attribute{Type: "Binary", Value: string(v)}
	case time.Time:
		return afresh.Attribute{Type: "String", Value: v.UTC().Format(time.RFC3339)}
	case amqp.Decimal:
		scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(v.Scale)), nil)
		return afresh.Attribute{Type: "Number", Value: new(big.Rat).SetFrac(big.NewInt(int64(v.Value)), scale).FloatString(int(v.Scale))}
	case nil, bool, []any, amqp.Table:
		text, err := json.Marshal(v)
		if err != nil { // JSON has no NaN
			text = fmt.Append(nil, v)
		}
		return afresh.Attribute{Type: "String", Value: string(text)}
	}
	return afresh.Attribute{Type: "Number", Value: fmt.Sprint(value)}
}

func headerValue(attr afresh.Attribute) any {
	if strings.HasPrefix(attr.Type, "Binary") {
		return []byte(attr.Value)
	}
	return attr.Value
}

// fieldSize is the size of a value on the wire.
func fieldSize(value any) int {
	size := 5 // the type and a length
	switch v := value.(type) {
	case nil:
		return 1
	case bool, uint8, int8:
		return 2
	case int16, uint16:
		return 3
	case amqp.Decimal:
		return 6
	case int64, float64, time.Time:
		return 9
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case []any:
		for _, element := range v {
			size += fieldSize(element)
		}
	case amqp.Table:
		for name, element := range v {
			size += 1 + len(name) + fieldSize(element)
		}
	}
	return size
}

func appendTable(b []byte, table amqp.Table) []byte {
	b = wire.AppendInt(b, len(table))
	for _, name := range slices.Sorted(maps.Keys(table)) {
		b = appendField(wire.AppendBytes(b, name), table[name])
	}
	return b
}

// appendField stores a value behind the letter that AMQP has for its type.
func appendField(b []byte, value any) []byte {
	kind := func(letter byte) []byte { return wire.AppendInt(b, int(letter)) }
	number := func(letter byte, n int64) []byte { return wire.AppendInt(kind(letter), n) }
	switch v := value.(type) {
	case bool:
		if v {
			return number('t', 1)
		}
		return number('t', 0)
	case uint8:
		return number('B', int64(v))
	case int8:
		return number('b', int64(v))
	case uint16:
		return number('u', int64(v))
	case int16:
		return number('s', int64(v))
	case uint32:
		return number('i', int64(v))
	case int32:
		return number('I', int64(v))
	case int64:
		return number('l', v)
	case float32:
		return number('f', int64(math.Float32bits(v)))
	case float64:
		return number('d', int64(math.Float64bits(v)))
	case time.Time:
		return number('T', v.Unix())
	case amqp.Decimal:
		return wire.AppendInt(number('D', int64(v.Scale)), int64(v.Value))
	case string:
		return wire.AppendBytes(kind('S'), v)
	case []byte:
		return wire.AppendBytes(kind('x'), v)
	case amqp.Table:
		return appendTable(kind('F'), v)
	case []any:
		b = number('A', int64(len(v)))
		for _, element := range v {
			b = appendField(b, element)
		}
		return b
	}
	return kind('V')
}

func readTable(r *wire.Reader, depth int) amqp.Table {
	table := amqp.Table{}
	for n := r.Int(); n > 0 && r.Err() == nil; n-- {
		name := r.Text()
		// The client would close the connection over a longer name.
		table[name[:min(len(name), maxName)]] = readField(r, depth+1)
	}
	return table
}

func readField(r *wire.Reader, depth int) any {
	if depth > maxNesting {
		r.Count(-1) // no count is in that range, so the reader is now damaged
	}
	switch r.Int() {
	case 't':
		return r.Int() != 0
	case 'B':
		return uint8(r.Int())
	case 'b':
		return int8(r.Int())
	case 'u':
		return uint16(r.Int())
	case 's':
		return int16(r.Int())
	case 'i':
		return uint32(r.Int())
	case 'I':
		return int32(r.Int())
	case 'l':
		return r.Int()
	case 'f':
		return math.Float32frombits(uint32(r.Int()))
	case 'd':
		return math.Float64frombits(uint64(r.Int()))
	case 'T':
		return time.Unix(r.Int(), 0)
	case 'D':
		return amqp.Decimal{Scale: uint8(r.Int()), Value: int32(r.Int())}
	case 'S':
		return r.Text()
	case 'x':
		return r.Bytes()
	case 'F':
		return readTable(r, depth)
	case 'A':
		var array []any
		for n := r.Int(); n > 0 && r.Err() == nil; n-- {
			array = append(array, readField(r, depth+1))
		}
		return array
	}
	return nil
}
