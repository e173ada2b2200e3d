package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/rabbitqueue"
	"github.com/afresh-retry/afresh/snsretry"
)

func (a *app) filterPolicyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "filter-policy APPLICATION",
		Short: "Print an SNS filter policy that keeps out others' retries",
		Long: `Print a filter policy with which SNS does not invoke a subscriber for the retries
that are republished for other applications. The policy is optional.

Read the warning, on standard error, before you apply it: SNS then drops ordinary
messages that have no attributes at all.`,
		Example: `  afresh filter-policy billing
  afresh filter-policy billing --merge present-policy.json`,
		Args: asInUsage,
	}
	var merge string
	textFlag(cmd, &merge, "merge", "keep the conditions of the subscription's present policy, in this `file`")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		var present []byte
		if merge != "" {
			if present, err = os.ReadFile(merge); err != nil {
				return withCode(exitInput, err)
			}
		}
		filter, err := snsretry.FilterPolicy(args[0], string(present))
		if err != nil {
			return withCode(exitInput, err)
		}
		if a.json {
			return a.out.JSON(struct {
				Policy  json.RawMessage `json:"policy"`
				Warning string          `json:"warning"`
			}{json.RawMessage(filter.Policy), filter.Warning})
		}
		err = a.out.JSON(json.RawMessage(filter.Policy))
		if filter.Warning != "" {
			a.notes.Print(screen.Yellow.Of("Warning: "), screen.Plain.Of(filter.Warning))
		}
		return err
	}
	return a.withJSON(cmd)
}

func (a *app) handBackCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "handback JOB",
		Short: "Give a republish job's messages back to their first queues",
		Long: `Move the messages that wait in a republish job on RabbitMQ back to sns_retry_0,
sns_retry_1 and sns_retry_2, for another republisher to take over. Stop every
"afresh run" of the job first. Dead letters stay where they are.`,
		Example:           "  afresh handback sns-retry",
		Args:              asInUsage,
		ValidArgsFunction: a.completeJob,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			cfg, job, err := a.namedJob(args[0])
			if err != nil {
				return err
			}
			if job.Kind != config.Republish || job.Queue.Backend != config.RabbitMQ {
				return withCode(exitUnsupported, fmt.Errorf("%s is no republish job on RabbitMQ, so it has no queues to hand back to", job.Name))
			}
			svc, err := service.Open(cmd.Context(), cfg, service.Options{Logger: a.warnings(), Only: []string{job.Name}})
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, svc.Close()) }()
			moved, err := svc.Jobs[0].Describe().Queue.(*rabbitqueue.Queue).HandBack(cmd.Context())
			if a.json {
				return errors.Join(err, a.out.JSON(map[string]int{"moved": moved}))
			}
			a.out.Printf("Moved %s back.", screen.Count(moved, "message"))
			return err
		},
	})
}
