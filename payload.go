package afresh

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
)

func encodePayload[T any](payload T) ([]byte, error) {
	switch raw := any(&payload).(type) {
	case *[]byte:
		return bytes.Clone(*raw), nil
	case *json.RawMessage:
		return bytes.Clone(*raw), nil
	case *string:
		return []byte(*raw), nil
	}
	body, err := json.Marshal(payload)
	if err == nil {
		err = validate(&payload, body)
	}
	if err != nil {
		return nil, fmt.Errorf("%w payload: %w", ErrInvalid, err)
	}
	return body, nil
}

func decodePayload[T any](body []byte) (payload T, err error) {
	switch raw := any(&payload).(type) {
	case *[]byte:
		*raw = bytes.Clone(body)
	case *json.RawMessage:
		*raw = bytes.Clone(body)
	case *string:
		*raw = string(body)
	default:
		if err = json.Unmarshal(body, &payload); err == nil {
			err = validate(&payload, body)
		}
	}
	if err != nil {
		return payload, fmt.Errorf("the payload is not a %T: %w", payload, err)
	}
	return payload, nil
}

// validate runs a payload's own check. It also catches JSON that was meant for some other type,
// which decodes without an error into an empty struct.
func validate[T any](payload *T, body []byte) error {
	value := reflect.ValueOf(payload).Elem()
	if inner := reflect.Indirect(value); !inner.IsValid() || inner.Kind() == reflect.Struct && inner.IsZero() {
		if string(bytes.TrimSpace(body)) == "null" {
			return errors.New("it is null")
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal(body, &fields) == nil && len(fields) > 0 && !hasAnyField[T](fields) {
			return errors.New("it has none of the type's fields")
		}
	}
	if value.Kind() != reflect.Pointer {
		value = value.Addr()
	}
	if checked, ok := reflect.TypeAssert[interface{ Validate() error }](value); ok {
		return checked.Validate()
	}
	return nil
}

// hasAnyField asks the decoder about each name, since only it knows its rules for tags, letter case and embedding.
func hasAnyField[T any](fields map[string]json.RawMessage) bool {
	for name := range fields {
		alone, _ := json.Marshal(map[string]*struct{}{name: nil}) // this cannot fail
		strict := json.NewDecoder(bytes.NewReader(alone))
		strict.DisallowUnknownFields()
		if strict.Decode(new(T)) == nil {
			return true
		}
	}
	return false
}
