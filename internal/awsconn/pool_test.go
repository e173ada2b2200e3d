package awsconn

import (
	"net/http"
	"runtime"
	"testing"
	"time"
	"weak"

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

func TestAClientHasOneCopyWhichGoesWithIt(t *testing.T) {
	t.Parallel()
	narrow := awshttp.NewBuildableClient().WithTimeout(time.Minute)
	wide := widen(narrow).(*awshttp.BuildableClient)
	if again := widen(narrow); again != wide || wide == narrow || wide.GetTimeout() != time.Minute {
		t.Fatalf("%p became %p and %p, with a time-out of %v", narrow, wide, again, wide.GetTimeout())
	}
	for kept, deadline := weak.Make(wide), time.Now().Add(time.Minute); kept.Value() != nil; time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatal("the copy outlives its client")
		}
	}
}
