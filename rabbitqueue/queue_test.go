package rabbitqueue_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/afreshtest/conformance"
	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/rabbitqueue"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		conformance.Queue(t, func(t *testing.T) afresh.Queue {
			q, _ := openNew(t, node)
			return q
		})
	})
}

// RabbitMQ drops a message that comes back to a delay queue which its x-death header names.
func TestTheSameWaitSixTimes(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		q, name := openNew(t, node)
		w := newWorker(t, q, "3s x6", 6, afresh.Options{})
		start(t, w.Engine)
		publish(t, node.Channel(t), "", name, amqp.Publishing{Body: []byte("x")})
		w.awaitFinished(t, 1)
		awaitStats(t, q, 0, 0)
		if runs, _ := w.counts(); runs != 7 {
			t.Errorf("it ran %d times, want 7", runs)
		}
	})
}

func TestLongWaitsTakeTheLongestRungThatFits(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		q, name := openNew(t, node)
		ch := node.Channel(t)
		for wait, rung := range map[time.Duration]string{150 * time.Second: "2m", 13 * time.Minute: "10m", 20 * 24 * time.Hour: "2h"} {
			check(t, q.Send(t.Context(), afresh.Message{Due: time.Now().Add(wait)}))
			if depth(t, ch, name+".wait."+rung) != 1 {
				t.Errorf("a wait of %v is not in the rung of %s", wait, rung)
			}
		}
		awaitStats(t, q, 3, 0)
	})
}

func TestListingNeverUsesUpADeliveryLimit(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		limited := rig.Name("limited")
		_, err := node.Channel(t).QueueDeclare(limited, true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 20})
		check(t, err)
		q := open(t, node.URL(rig.Name("orders")), rabbitqueue.Options{Dead: limited})
		w := newWorker(t, q, "0", 2, afresh.Options{})
		add(t, w.Job, 3, []byte("x"))
		check(t, w.Drain(t.Context()))
		for range 30 {
			awaitStats(t, q, 0, 3)
			if n := len(deadLetters(t, w.Engine)); n != 3 {
				t.Fatalf("listed %d dead letters, want 3", n)
			}
		}
		awaitStats(t, q, 0, 3)
		n, err := w.Replay(t.Context(), afresh.Selection{All: true})
		check(t, err)
		check(t, w.Drain(t.Context()))
		if runs, _ := w.counts(); n != 3 || runs != 12 {
			t.Errorf("replayed %d, and there were %d runs in all", n, runs)
		}
	})
}

func TestAReadingOfDeadLettersEnds(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		q, _ := openNew(t, node)
		for _, body := range []string{"a", "b", "c"} {
			check(t, q.Send(t.Context(), afresh.Message{Body: []byte(body), Dead: true}))
		}
		var read string
		for d, err := range q.DeadLetters(t.Context()) {
			check(t, err)
			read += string(d.Body)
			check(t, d.Release(t.Context(), 0))
			check(t, q.Send(t.Context(), afresh.Message{Body: []byte("new"), Dead: true}))
		}
		if read != "abc" {
			t.Errorf("read %q, want abc", read)
		}
		awaitStats(t, q, 0, 6)
	})
}

func TestAnAckCoversNoOtherMessage(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		const tasks = 300
		q, name := openNew(t, node)
		add(t, newWorker(t, q, "0", 0, afresh.Options{}).Job, tasks, nil)
		var held []afresh.Delivery
		for len(held) < tasks {
			got, err := q.Receive(t.Context(), 7, true)
			check(t, err)
			held = append(held, got...)
		}
		acks := make(chan error, tasks)
		for i, d := range held {
			if i%50 != 49 {
				go func() { acks <- d.Ack(t.Context()) }()
			}
		}
		for range tasks - 6 {
			check(t, <-acks)
		}
		check(t, q.Close())
		ch := node.Channel(t)
		rig.Eventually(t, "the other six to come back", func() bool { return depth(t, ch, name) >= 6 })
		if n := depth(t, ch, name); n != 6 {
			t.Errorf("%d messages came back, want 6", n)
		}
		if _, err := q.Receive(t.Context(), 1, true); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("after Close, Receive gave %v", err)
		}
	})
}

func TestOpenRefusesAMissingQueue(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		_, err := rabbitqueue.Open(t.Context(), node.URL(rig.Name("missing")), rabbitqueue.Options{})
		if !errors.Is(err, rabbitqueue.ErrMissing) || !strings.Contains(err.Error(), "afresh setup") {
			t.Errorf("Open gave %v", err)
		}
		_, err = rabbitqueue.OpenExchange(t.Context(), node.URL(""), rig.Name("missing"), rabbitqueue.Options{})
		if !errors.Is(err, rabbitqueue.ErrMissing) {
			t.Errorf("OpenExchange gave %v", err)
		}
		wrong := strings.Replace(node.URL("orders"), rig.RabbitPassword, "hunter2", 1)
		_, err = rabbitqueue.Open(t.Context(), wrong, rabbitqueue.Options{})
		if err == nil || !strings.Contains(err.Error(), "password") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with a wrong password, Open gave %v", err)
		}
	})
}

func TestBadSettingsAreRefusedWithoutThePassword(t *testing.T) {
	t.Parallel()
	const broker = "amqp://me:hunter2@127.0.0.1:1/"
	for _, c := range []struct {
		url, want string
		o         rabbitqueue.Options
	}{
		{url: broker, want: "?queue=NAME"},
		{url: "http://me:hunter2@127.0.0.1:1/?queue=a", want: "amqp://"},
		{url: "amqp://me:hunter2%zz@127.0.0.1:1/?queue=a", want: "percent-encode"},
		{url: "amqp://127.0.0.1:1/hunter2@127.0.0.1/?queue=a", want: "percent-encode"},
		{url: "amqp://127.0.0.1:1?hunter2@127.0.0.1/?queue=a", want: "percent-encode"},
		{url: "amqp://me:hunter2#x@127.0.0.1:1/?queue=a", want: "percent-encode"},
		{url: broker + "?queue=a&hunter2=1", want: "unknown parameter"},
		{url: broker + "?queue=a&cacertfile=ca.pem", want: "amqps://"},
		{url: broker + "?queue=" + strings.Repeat("a", 250), want: "255 bytes"},
		{url: broker + "?queue=a", o: rabbitqueue.Options{Dead: "a"}, want: "two roles"},
		{url: broker + "?queue=a", o: rabbitqueue.Options{Prefetch: -1}, want: "prefetch"},
	} {
		_, err := rabbitqueue.Open(t.Context(), c.url, c.o)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60s gave %v, want %q", c.url, err, c.want)
		}
	}
}

func TestAMQPS(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		secure := strings.NewReplacer("amqp:", "amqps:", node.Addr, node.TLSAddr).Replace(node.URL(rig.Name("orders")))
		_, err := rabbitqueue.Open(t.Context(), secure, rabbitqueue.Options{})
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted {
			t.Errorf("with an unknown certificate, Open gave %v", err)
		}
		authority, err := os.ReadFile(node.CAFile)
		check(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(authority)
		sender := open(t, secure, rabbitqueue.Options{TLS: &tls.Config{RootCAs: roots}})
		add(t, newWorker(t, sender, "0", 0, afresh.Options{}).Job, 20, nil)
		w := newWorker(t, open(t, secure+"&cacertfile="+url.QueryEscape(node.CAFile), rabbitqueue.Options{Prefetch: 2}), "0", 1, afresh.Options{})
		start(t, w.Engine)
		w.awaitFinished(t, 20)
	})
}

func TestListedDeadLettersAreBackAtOnce(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, node *rig.RabbitNode) {
		const tasks = 600
		q, _ := openNew(t, node)
		job, err := afresh.NewJob(q, afresh.Retry[[]byte]{
			Handle:  func(context.Context, afresh.Task[[]byte]) error { return errDown },
			Options: afresh.Options{Logger: slog.New(slog.DiscardHandler)},
		})
		check(t, err)
		add(t, job, tasks, nil)
		check(t, job.Drain(t.Context()))
		for _, dry := range []bool{true, true, false} {
			n, err := job.Replay(t.Context(), afresh.Selection{All: true, DryRun: dry})
			if check(t, err); n != tasks {
				t.Errorf("found %d dead letters, want %d", n, tasks)
			}
		}
	})
}
