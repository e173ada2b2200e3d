package rabbitqueue

import (
	"bytes"
	"maps"
	"os"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
)

func storedHeader(t testing.TB) []byte {
	header, err := os.ReadFile("testdata/header-v1.bin")
	if err != nil {
		t.Fatal(err)
	}
	return header
}

func TestAStoredMessageOpens(t *testing.T) {
	m := decode("orders", &amqp.Delivery{Headers: amqp.Table{afresh.StateAttribute: storedHeader(t)}})
	want := afresh.Attributes{
		"retry_attempt": {Type: "Number", Value: "2"}, "type": {Type: "String", Value: `App\Order`},
		RoutingKeyAttribute: {Type: "String", Value: "retry_0"},
	}
	if m.ID != "step-1" || string(m.State) != "state" || !maps.Equal(m.Attributes, want) {
		t.Errorf("the message is %+v", m)
	}
	from := decodeOrigin(m.Native)
	p := from.properties
	if from.queue != "sns_retry_0" || from.exchange != "sns_retry" || from.routingKey != "retry_0" ||
		p.Headers["retry_attempt"] != int32(2) || p.ContentType != "application/json" || p.Priority != 4 || p.Timestamp.Unix() != 1700000000 {
		t.Errorf("its origin is %+v", from)
	}
}

// Whatever a header holds, the message can be sent on, and comes back the same.
func FuzzHeader(f *testing.F) {
	f.Add(storedHeader(f))
	f.Add(storedHeader(f)[:40])
	f.Add([]byte{headerFormat, 0, 0, 0, 2, originFormat})
	f.Fuzz(func(t *testing.T, header []byte) {
		m := decode("orders", &amqp.Delivery{Headers: amqp.Table{afresh.StateAttribute: header}})
		p, err := encode(m, 1<<30)
		if err == nil {
			err = p.Headers.Validate()
		}
		if err != nil {
			t.Fatal(err)
		}
		if again := decode("orders", &amqp.Delivery{Headers: p.Headers}); !bytes.Equal(again.State, m.State) || !maps.Equal(again.Attributes, m.Attributes) {
			t.Fatalf("%+v came back as %+v", m, again)
		}
	})
}

func TestUsualWaitsTakeOneHop(t *testing.T) {
	l := layout{work: "orders"}
	for _, wait := range afresh.MustParseSchedule("1s, 2s, 3s, 5s, 10s, 30s, 1m, 2m, 3m, 10m, 2h") {
		if got := l.parking(wait - 20*time.Millisecond); got != l.rung(wait) {
			t.Errorf("a wait of %v that began 20 ms ago goes to %s", wait, got)
		}
	}
	if got := l.parking(500 * time.Millisecond); got != l.work {
		t.Errorf("half a second goes to %s", got)
	}
}

func TestASocketIsStaleAfterAFreeze(t *testing.T) {
	var s socket
	s.expectEvery(time.Minute)
	for frozen, want := range map[time.Duration]bool{time.Second: false, time.Hour: true} {
		if s.lastRead.Store(time.Now().Add(-frozen).UnixNano()); s.stale() != want {
			t.Errorf("after %v, stale is %v", frozen, !want)
		}
	}
}
