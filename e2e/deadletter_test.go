//go:build unix

package e2e

import (
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/afresh-retry/afresh/internal/api"
	"github.com/afresh-retry/afresh/internal/rig"
)

func TestMessageFromTheAWSCLIIsRetriedAndDeadLettered(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(rig.TB) *rig.Emulator{"fauxqs": rig.Fauxqs, "moto": rig.Moto} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const body = `{"id": "order-7", "note": "naïve & <b>"}`
			aws, emulator, queue := rig.Tool(t, "aws"), start(t), rig.Name("work")
			s := newSite(t, oneJob("queue: sqs://"+queue, keyedByID, "schedule: 1s, 2s", delivers), emulator.Env()...)
			s.partner.always(http.StatusInternalServerError, "out of stock")
			s.refuses(1, words("run"), "afresh.yaml:", "afresh setup")
			contains(t, s.do("setup"), queue+"-dead", "created")
			w := s.start()

			sent := time.Now()
			send := exec.Command(aws, "sqs", "send-message", "--queue-url", queueURL(t, emulator, queue), "--message-body", body,
				"--message-attributes", `{"tenant": {"DataType": "String", "StringValue": "north"}}`)
			send.Env = emulator.Env()
			if err := rig.Start(t, send).Wait(); err != nil {
				t.Fatal(err)
			}
			w.awaitCounts(api.Counts{Dead: 1})
			visits := s.partner.saw("deliver", "order-7")
			neverEarly(t, sent, visits, 0, time.Second, 2*time.Second)
			for _, v := range visits {
				equal(t, "payload", v.body, body)
			}
			w.stop()

			dead := decoded[api.Page](s, "list", "work", "--payloads").Tasks
			if len(dead) != 1 {
				t.Fatalf("the dead letters are %+v, want one", dead)
			}
			equal(t, "payload", *dead[0].Payload, body)
			equal(t, "attribute", *dead[0].Attributes["tenant"].Value, "north")
			equal(t, "attempts", len(dead[0].Attempts), 3)
			contains(t, dead[0].Error, "500")
			contains(t, s.do("status"), "the broker deletes a dead letter in ")
			s.refuses(6, words("show work order-7"), "ledger")
			s.refuses(6, words("list work --state waiting"), "only dead letters")
		})
	}
}

func TestKillInMidReplayLosesNoDeadLetter(t *testing.T) {
	onEach(t, map[string]backend{"sqs": hastyFauxqs, "rabbitmq": rabbitMQ}, func(t *testing.T, name string, open backend) {
		const letters, size = 400, 2000
		s := open(t, "schedule: 1h", delivers)
		s.partner.always(http.StatusGone, "")
		keys := s.addMany(letters, `,"padding":"`+strings.Repeat("x", size)+`"`)
		w := s.start()
		w.Await("make dead letters of them", func() bool { return w.holdsOnlyDead(letters) })
		w.stop()
		if listed := s.deadKeys(); !slices.Equal(listed, keys) {
			t.Fatalf("%d dead letters are listed, want %d", len(listed), letters)
		}

		s.partner.always(http.StatusOK, "")
		mended := time.Now()
		w = s.start()
		replay := s.command("replay", "work", "--all")
		variable := map[string]string{"sqs": "AWS_ENDPOINT_URL=http://", "rabbitmq": "BROKER="}[name]
		address, stalled := stallAfter(t, s.lookUp(variable), letters*size/2)
		replay.Env = append(slices.Clone(s.env), variable+address)
		p := rig.Start(t, replay)
		p.Await("send half", stalled.Load)
		replayed := func() (n int) {
			for _, key := range keys {
				if visits := s.partner.saw("deliver", key); visits[len(visits)-1].at.After(mended) {
					n++
				}
			}
			return n
		}
		w.Await("get some", func() bool { return replayed() > 0 })
		p.Kill()
		if replayed() == letters {
			t.Fatal("the replay had finished")
		}

		// The letters that the killed process held come back by themselves.
		w.Await("get the rest", func() bool {
			s.do("replay", "work", "--all")
			return replayed() == letters && s.counts() == api.Counts{}
		})
	})
}

// lookUp returns the rest of the last variable that starts with prefix.
func (s *site) lookUp(prefix string) (value string) {
	for _, variable := range s.env {
		if rest, ok := strings.CutPrefix(variable, prefix); ok {
			value = rest
		}
	}
	return value
}

// stallAfter relays connections to target, and passes nothing on to it once clients have sent so many bytes.
func stallAfter(t *testing.T, target string, limit int64) (address string, stalled *atomic.Bool) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var sent atomic.Int64
	stalled = new(atomic.Bool)
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(client, server) }()
		for buffer := make([]byte, 32<<10); err == nil; {
			var n int
			if n, err = client.Read(buffer); sent.Add(int64(n)) > limit {
				stalled.Store(true)
			} else if err == nil {
				_, err = server.Write(buffer[:n])
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().String(), stalled
}
