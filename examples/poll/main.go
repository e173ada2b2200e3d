// Command poll asks a partner about one payment until the answer is final.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/local"
)

type payment struct{ Cents int }

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	store, err := local.Open("afresh-data", nil)
	if err != nil {
		return err
	}
	defer store.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	record := func(_ context.Context, t afresh.Task[payment], o afresh.Outcome) error {
		fmt.Println(t.Payload.Cents, "cents", o.Verdict, "at enquiry", t.Attempt)
		stop() // a service would keep running
		return nil
	}
	payments, err := afresh.NewPoll(store.Queue("payments"), afresh.Poll[payment]{
		Schedule: afresh.MustParseSchedule("1s, 2s, 3s"),
		Check: func(_ context.Context, t afresh.Task[payment]) (afresh.Answer, error) {
			if t.Attempt < 2 { // ask your partner here
				return afresh.Pending("processing"), nil
			}
			return afresh.Success("paid"), nil
		},
		OnSuccess: record,
		OnFailure: record,
	})
	if err != nil {
		return err
	}
	if err := payments.Add(ctx, afresh.NewKey(), payment{Cents: 4200}); err != nil { // durable on return
		return err
	}
	return payments.Run(ctx)
}
