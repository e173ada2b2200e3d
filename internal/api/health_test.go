package api_test

import (
	"testing"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/local"
)

func TestHealthFailsWithTheEmbeddedStore(t *testing.T) {
	store, err := local.Open(t.TempDir(), nil)
	if err != nil {
		t.Fatal(err)
	}
	job, err := afresh.NewJob(store.Queue("orders"), afresh.Retry[[]byte]{})
	if err != nil {
		t.Fatal(err)
	}
	client := api.InProcess(api.New(api.Options{Jobs: []*service.Job{{Job: job, Name: "orders"}}}))
	before, closed := client.Health(t.Context()), store.Close()
	if after := client.Health(t.Context()); before != nil || closed != nil || after == nil {
		t.Fatalf("health was %v, and after Close (%v) it is %v", before, closed, after)
	}
}
