package afresh_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/afresh-retry/afresh"
)

var schedules = map[string]string{
	"1m, 2m, 3m":              "1m, 2m, 3m",
	"60,120,180":              "1m, 2m, 3m",
	" 1M X2 ,10 m x 2,2Hx36,": "1m x2, 10m x2, 2h x36",
	"1s..10s x6":              "1s, 2s, 4s, 8s, 10s x2",
	"1s .. 1h x1":             "1s",
	"250ms,\r\n\t5m, 1d":      "250ms, 5m, 1d",
	"1d12h, 1.5d, 90.5, 0":    "1d12h x2, 1m30.5s, 0s",
}

var badSchedules = map[string]string{
	" ":                        "empty",
	"1m 2m 3m":                 "commas",
	"60 120":                   "commas",
	"1m,,2m":                   "missing",
	"-1m":                      "not a duration",
	"5 minutes":                "not a duration",
	"1m x0":                    "count",
	"1m x99999999999999999999": "count",
	"1m x9999, 1s x2":          "at most 10000",
	"1s..1h":                   "count",
	"1h..1s x3":                "range",
	"3651d":                    "limit is 3650d",
	"99999999999999999999h":    "limit is 3650d",
}

func TestScheduleText(t *testing.T) {
	for text, want := range schedules {
		s, err := afresh.ParseSchedule(text)
		check(t, err)
		wantEqual(t, text, s.String(), want)
	}
	for text, want := range badSchedules {
		if _, err := afresh.ParseSchedule(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error that says %q", text, err, want)
		}
	}
}

func FuzzParseSchedule(f *testing.F) {
	for text := range schedules {
		f.Add(text)
	}
	for text := range badSchedules {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := afresh.ParseSchedule(text)
		if err != nil {
			return
		}
		again, err := afresh.ParseSchedule(s.String())
		if err != nil || !slices.Equal(s, again) || len(s) == 0 || slices.Min(s) < 0 || slices.Max(s) > afresh.MaxWait {
			t.Fatalf("%q gave %v, which reads back as %v, %v", text, s, again, err)
		}
	})
}

func FuzzOpenEnvelope(f *testing.F) {
	f.Add([]byte(envelope))
	f.Add([]byte(`{"TopicArn":"a","Type":"Notification","Message":null}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if task, ok := afresh.OpenEnvelope(body); ok != (task.SNS != nil) || ok && task.SNS.TopicARN == "" {
			t.Fatalf("%q gave %+v, %v", body, task, ok)
		}
	})
}
