package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh/internal/cli/screen"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/doctor"
	"github.com/afresh-retry/afresh/internal/service"
)

var principalPattern = regexp.MustCompile(`^arn:aws[a-z-]*:iam::\d{12}:(role|user)/\S+$`)

func (a *app) doctorCommand() *cobra.Command {
	cmd := a.withJSON(&cobra.Command{
		Use:   "doctor",
		Short: "Check the config against the live queues, topics, tables and function",
		Long: `Check the config against the queues, topics and tables that it names, and print
the fix for each finding. This only reads: it receives no message.

With --function, a ${VARIABLE} that is not set here is taken from the function.

The exit code is 7 for a problem, else 1 if a check could not be made, else 0.`,
		Example: `  afresh doctor
  afresh doctor --function payments-poller   # also its settings and permissions
  afresh doctor --role arn:aws:iam::123456789012:role/worker`,
		Args: asInUsage,
	})
	var function string
	var o doctor.Options
	textFlag(cmd, &function, "function", "also check the Lambda function with this `name` or ARN")
	textFlag(cmd, &o.Role, "role", "also check the permissions of the IAM role or user with this `ARN`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if o.Role != "" && !principalPattern.MatchString(o.Role) {
			return withCode(exitInput, errors.New("--role takes an ARN, such as arn:aws:iam::123456789012:role/worker"))
		}
		aws := new(service.AWS)
		if function != "" {
			o.Function = doctor.ReadFunction(cmd.Context(), aws, function)
			if err := borrowVariables(a.configFile, o.Function.Variables); err != nil {
				return err
			}
		}
		cfg, err := a.loadConfig(config.LoadToManage)
		if err != nil {
			if o.Function != nil && o.Function.Variables == nil {
				_ = a.report(o.Function.Findings()) // they may be why a variable is missing, and the config's fault gives the code
			}
			return err
		}
		return a.report(doctor.Examine(cmd.Context(), aws, cfg, o))
	}
	return cmd
}

// borrowVariables sets the unset variables that the config names. No other is taken, as it could redirect this process.
func borrowVariables(configFile string, variables map[string]string) error {
	text, _ := os.ReadFile(configFile) // loading the config reports why it cannot be read
	for name, value := range variables {
		if named := strings.Contains(string(text), "${"+name+"}") || strings.Contains(string(text), "${"+name+":-"); named && os.Getenv(name) == "" {
			if err := os.Setenv(name, value); err != nil {
				return fmt.Errorf("take %s from the function: %w", name, err)
			}
		}
	}
	return nil
}

// report prints findings, and returns the error that they amount to.
func (a *app) report(findings []doctor.Finding) error {
	counts := map[doctor.Level]int{}
	for _, f := range findings {
		counts[f.Level]++
	}
	summary := fmt.Sprintf("%s, %s, %d unchecked",
		screen.Count(counts[doctor.Problem], "problem"), screen.Count(counts[doctor.Warning], "warning"), counts[doctor.Unchecked])
	if a.json {
		if err := a.out.JSON(map[string][]doctor.Finding{"findings": findings}); err != nil {
			return err
		}
	} else {
		a.printFindings(findings)
	}
	switch {
	case counts[doctor.Problem] > 0:
		return withCode(exitUnwell, errors.New(summary))
	case counts[doctor.Unchecked] > 0:
		return withCode(exitFailed, errors.New(summary))
	}
	a.hint("%s", summary)
	return nil
}

func (a *app) printFindings(findings []doctor.Finding) {
	styles := map[doctor.Level]screen.Style{
		doctor.OK: screen.Green, doctor.Warning: screen.Yellow, doctor.Problem: screen.Red, doctor.Unchecked: screen.Cyan,
	}
	indent := screen.Plain.Of(strings.Repeat(" ", 13))
	for i, f := range findings {
		if i == 0 || f.Job != findings[i-1].Job {
			heading := "Lambda"
			if f.Job != "" {
				heading = "Job " + f.Job
			}
			a.out.Print(screen.Bold.Of(heading))
		}
		a.out.Print(styles[f.Level].Sprintf("  %-11s", f.Level), screen.Plain.Of(f.Subject))
		if f.Level != doctor.OK {
			a.out.Print(indent, screen.Plain.Of(f.Message))
			a.out.Print(indent, screen.Bold.Of("Fix: "), screen.Plain.Of(f.Fix))
		}
	}
}
