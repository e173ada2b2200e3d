package awsconn

import (
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
)

func TestAnOwnersChoiceStands(t *testing.T) {
	t.Parallel()
	sdk := awshttp.NewBuildableClient()
	for name, client := range map[string]aws.HTTPClient{
		"another kind":    &http.Client{},
		"a pool per host": sdk.WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = 2 }),
		"a pool in all":   sdk.WithTransportOptions(func(t *http.Transport) { t.MaxIdleConns = 2 }),
	} {
		if widen(client) != client {
			t.Errorf("%s was replaced", name)
		}
	}
}

// A slow client takes a second for each request.
type slow struct{ requests atomic.Int64 }

func (s *slow) Do(*http.Request) (*http.Response, error) {
	s.requests.Add(1)
	time.Sleep(time.Second)
	return nil, http.ErrHandlerTimeout
}

func TestTheWidePoolServesOnlyABusySpell(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var own, wide slow
		client := widen(awshttp.NewBuildableClient()).(*elastic)
		if kept := client.wide.(*awshttp.BuildableClient).GetTransport().IdleConnTimeout; kept != calmAfter {
			t.Errorf("the wide pool keeps a connection for %v", kept)
		}
		client.own, client.wide = &own, &wide
		for i, step := range []struct {
			pause            time.Duration
			calls, own, wide int64
		}{{0, 10, 10, 0}, {0, 40, 10, 30}, {0, 3, 0, 3}, {calmAfter, 3, 3, 0}} {
			time.Sleep(step.pause)
			for range step.calls {
				go func() {
					if resp, err := client.Do(nil); err == nil {
						t.Error("the pool's error was dropped")
						_ = resp.Body.Close()
					}
				}()
				synctest.Wait()
			}
			time.Sleep(time.Second)
			synctest.Wait()
			if o, w := own.requests.Swap(0), wide.requests.Swap(0); o != step.own || w != step.wide {
				t.Errorf("step %d: %d calls took the owner's pool and %d the wide one", i, o, w)
			}
		}
	})
}
