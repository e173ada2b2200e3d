package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
)

func (a *app) setupCommand() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:   "setup",
		Short: "Create the queues and tables that the config names",
		Long: `Create the SQS queues, DynamoDB tables and RabbitMQ queues that the config needs.
What exists is left as it is, so this is safe to run at every deploy. AWS
settings come from the SDK's usual chain.`,
		Example: `  afresh setup
  AWS_PROFILE=staging afresh setup --config staging.yaml`,
		Args: asInUsage,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.loadConfig(config.LoadToManage)
			if err != nil {
				return err
			}
			resources, err := service.Setup(cmd.Context(), cfg)
			switch {
			case a.json:
				return errors.Join(err, a.out.JSON(map[string][]service.Resource{"resources": append([]service.Resource{}, resources...)}))
			case len(resources) > 0:
				a.out.Table(resourceTable(resources))
			case err == nil:
				a.out.Printf("Nothing to create: the embedded store needs no set-up.")
			}
			return err
		},
	})
}

// resourceTable folds a run of like resources, such as RabbitMQ's delay queues, into one row.
func resourceTable(resources []service.Resource) screen.Table {
	table := screen.Table{Columns: []screen.Column{{Title: "JOB"}, {Title: "KIND"}, {Title: "NAME"}, {Title: "STATUS"}}}
	for len(resources) > 0 {
		r, n := resources[0], 1
		for n < len(resources) && resources[n].Job == r.Job && resources[n].Kind == r.Kind && resources[n].Created == r.Created {
			n++
		}
		name, status := screen.Plain.Of(r.Name), screen.Faint.Of("exists")
		if n > 4 {
			name = screen.Plain.Sprintf("%s and %d more", r.Name, n-1)
		} else {
			n = 1
		}
		if r.Created {
			status = screen.Green.Of("created")
		}
		table.Add(screen.Plain.Of(r.Job), screen.Plain.Of(r.Kind), name, status)
		resources = resources[n:]
	}
	return table
}
