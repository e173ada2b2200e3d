package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/service"
)

// A slowStore takes 30 ms to read each task.
type slowStore struct{ afresh.Store }

func (s slowStore) List(ctx context.Context, state afresh.State, after string) iter.Seq2[afresh.Listed, error] {
	return func(yield func(afresh.Listed, error) bool) {
		for listed := range s.Store.List(ctx, state, after) { //nolint:errcheck // it is in memory
			if time.Sleep(30 * time.Millisecond); !yield(listed, ctx.Err()) {
				return
			}
		}
	}
}

func TestQuickSearchFindsEveryMatchOverSeveralPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		job, err := afresh.NewJob(slowStore{afreshtest.NewQueue("orders")}, afresh.Retry[[]byte]{})
		for i := 0; i < 30 && err == nil; i++ {
			err = job.Add(t.Context(), fmt.Sprintf("k%02d", i), nil)
		}
		if err != nil {
			t.Fatal(err)
		}
		handler := api.New(api.Options{Jobs: []*service.Job{{Job: job, Name: "orders"}}})
		var found []string
		pages := 0
		for page := (api.Page{More: true}); page.More; pages++ {
			reply := httptest.NewRecorder()
			target := "http://localhost/v1/jobs/orders/tasks?quick=true&key=7"
			if page.Cursor != "" {
				target += "&cursor=" + url.QueryEscape(page.Cursor)
			}
			handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, target, nil))
			page = api.Page{}
			if err := json.Unmarshal(reply.Body.Bytes(), &page); err != nil || reply.Code != http.StatusOK {
				t.Fatal(reply.Body, err)
			}
			for _, task := range page.Tasks {
				found = append(found, task.Key)
			}
		}
		if got := fmt.Sprint(found, pages); got != "[k07 k17 k27] 8" {
			t.Fatal(got)
		}
	})
}
