package config

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"
)

func TestSchemaHasTheRealKeys(t *testing.T) {
	type object struct {
		Properties map[string]json.RawMessage
		Defs       map[string]object `json:"$defs"`
	}
	text, err := os.ReadFile("../../afresh.schema.json")
	if err != nil {
		t.Fatal(err)
	}
	var schema object
	if err := json.Unmarshal(text, &schema); err != nil {
		t.Fatal(err)
	}
	schema.Defs["top"] = object{Properties: schema.Properties}
	keys := map[string][]string{
		"top": topKeys, "job": jobKeys, "poll": pollKeys, "deliver": deliverKeys, "callback": callbackKeys,
		"oauth2": oauth2Keys, "breaker": breakerKeys, "republish": republishKeys, "duration": nil, "scalar": nil,
	}
	if len(keys) != len(schema.Defs) {
		t.Errorf("the schema defines %v", slices.Sorted(maps.Keys(schema.Defs)))
	}
	for name, want := range keys {
		if got := slices.Sorted(maps.Keys(schema.Defs[name].Properties)); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("%s: the schema has %v, and the reader %v", name, got, want)
		}
	}
}
