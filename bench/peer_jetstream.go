package main

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/afresh-retry/afresh/internal/rig"
	"github.com/afresh-retry/afresh/internal/workload"
)

// A jetStream is a NATS server in this process that syncs every message. A retry is a delayed negative acknowledgement.
type jetStream struct {
	client   jetstream.JetStream
	consumer jetstream.Consumer
	stop     func()
}

func newJetStream(t *trial) workload.System {
	s, err := server.NewServer(&server.Options{JetStream: true, StoreDir: t.dir, SyncAlways: true, DontListen: true, NoSigs: true})
	t.check(err)
	s.Start()
	t.Cleanup(s.Shutdown)
	if !s.ReadyForConnections(rig.Patience) {
		t.Fatalf("the NATS server did not start")
	}
	conn, err := nats.Connect("", nats.InProcessServer(s))
	t.check(err)
	t.Cleanup(conn.Close)
	client, err := jetstream.New(conn, jetstream.WithDefaultTimeout(rig.Patience))
	t.check(err)
	return &jetStream{client: client}
}

func (j *jetStream) Start(ctx context.Context, s workload.Spec, t *workload.Tally) error {
	stream, err := j.client.CreateStream(ctx, jetstream.StreamConfig{Name: jobName, Storage: jetstream.FileStorage, Retention: jetstream.LimitsPolicy})
	if err != nil {
		return err
	}
	// A message that waits for its retry counts as pending, so any limit on those would stall the consumer.
	j.consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: jobName, AckPolicy: jetstream.AckExplicitPolicy, AckWait: rig.Patience, MaxAckPending: -1,
	})
	if err != nil {
		return err
	}
	var handlers sync.WaitGroup
	slots := make(chan struct{}, s.Handlers)
	consuming, err := j.consumer.Consume(func(m jetstream.Msg) {
		slots <- struct{}{}
		handlers.Go(func() {
			t.Fail(handleJetStream(m, s.Wait, t))
			<-slots
		})
	}, jetstream.PullMaxMessages(s.Handlers))
	if err != nil {
		return err
	}
	j.stop = func() {
		consuming.Stop()
		<-consuming.Closed()
		handlers.Wait()
	}
	return nil
}

func handleJetStream(m jetstream.Msg, wait time.Duration, t *workload.Tally) error {
	meta, err := m.Metadata()
	if err != nil {
		return err
	}
	if t.Attempt(m.Data(), int(meta.NumDelivered)) != nil {
		return m.NakWithDelay(wait)
	}
	return m.Ack()
}

func (j *jetStream) Add(ctx context.Context, _ string, payload []byte) error {
	_, err := j.client.Publish(ctx, jobName, payload)
	return err
}

func (j *jetStream) Unfinished(ctx context.Context) (int, error) {
	info, err := j.consumer.Info(ctx)
	if err != nil {
		return 0, err
	}
	return info.NumAckPending + int(info.NumPending), nil
}

func (j *jetStream) Stop() error {
	j.stop()
	return nil
}
