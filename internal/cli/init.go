package cli

import (
	_ "embed" // for the starter config
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/cli/screen"
)

//go:embed starter.yaml
var starterConfig string

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write an afresh.yaml to start from",
		Long:  "Write a short, commented config with a poll and a plain job. A file that exists is never changed.",
		Example: `  afresh init
  afresh init --config staging.yaml`,
		Args: asInUsage,
		RunE: func(*cobra.Command, []string) error {
			file, err := os.OpenFile(a.configFile, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
			if errors.Is(err, fs.ErrExist) {
				return withCode(exitConflict, fmt.Errorf("%s exists, and stays as it is: edit it, or name a new file with --config", a.configFile))
			}
			if err != nil {
				return fmt.Errorf("write the config: %w", err)
			}
			_, err = file.WriteString(starterConfig)
			if err = errors.Join(err, file.Close()); err != nil {
				return errors.Join(fmt.Errorf("write the config: %w", err), os.Remove(a.configFile))
			}
			a.printNextSteps()
			return nil
		},
	}
}

func (a *app) printNextSteps() {
	a.out.Print(screen.Plain.Of("Wrote "), screen.Bold.Of(a.configFile), screen.Plain.Of(". Put your own URLs in it, and then:"))
	a.out.Print()
	steps := screen.Table{Indent: "  "}
	steps.Add(screen.Cyan.Of(a.invocation("run")), screen.Faint.Of("# work the jobs; serve the dashboard"))
	steps.Add(screen.Cyan.Of(a.invocation("add", "payments", "--key", "txn-1", "{}")), screen.Faint.Of("# in another terminal"))
	steps.Add(screen.Cyan.Of(a.invocation("retry", "payments", "txn-1")), screen.Faint.Of("# ask now, not in a minute"))
	steps.Add(screen.Cyan.Of(a.invocation("show", "payments", "txn-1")), screen.Faint.Of("# see the answer"))
	a.out.Table(steps)
}
