package cli

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/config"
)

// asInUsage checks a command's arguments against its usage line, where [NAME] is optional and NAME... repeats.
func asInUsage(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	usage := cmd.Parent().CommandPath() + " " + cmd.Use
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing: %s", strings.TrimSuffix(names[len(args)], "..."), usage)
	case len(args) > len(names) && !strings.Contains(cmd.Use, "..."):
		return fmt.Errorf("too many arguments (put quotes around text with spaces): %s", usage)
	}
	return nil
}

// completeJob offers the config's jobs for a command's first argument.
func (a *app) completeJob(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var jobs []cobra.Completion
	if cfg, err := config.LoadToManage(a.configFile); err == nil && len(args) == 0 {
		for _, job := range cfg.Jobs {
			jobs = append(jobs, cobra.CompletionWithDesc(job.Name, string(job.Kind)+", "+job.Queue.Label))
		}
	}
	return jobs, cobra.ShellCompDirectiveNoFileComp
}

// A choice is a flag that takes one of a few words, in any letter case.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "word" }

func (c *choice) Set(text string) error {
	for _, word := range c.allowed {
		if strings.EqualFold(strings.TrimSpace(text), word) {
			c.value = word
			return nil
		}
	}
	return fmt.Errorf("use %s", c.words())
}

func (c *choice) words() string {
	last := len(c.allowed) - 1
	return strings.Join(c.allowed[:last], ", ") + " or " + c.allowed[last]
}

func choiceFlag(cmd *cobra.Command, name, value, usage string, allowed ...string) *choice {
	c := &choice{value, allowed}
	cmd.Flags().Var(c, name, usage+": "+c.words())
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
	return c
}

func durationFlag(cmd *cobra.Command, d *time.Duration, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) (err error) {
		*d, err = afresh.ParseDuration(text)
		return err
	})
}

// textFlag refuses an empty value, which is what an unset shell variable gives, and would mean "any".
func textFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().Func(name, usage, func(text string) error {
		if *value = text; text == "" {
			return fmt.Errorf("it is empty: give a value, or leave --%s out", name)
		}
		return nil
	})
}

// A filter is the flags that pick tasks by their error and their age.
type filter struct{ error, cause, since string }

func filterFlags(cmd *cobra.Command) *filter {
	f := new(filter)
	textFlag(cmd, &f.error, "error", "only tasks whose latest error contains this `text`")
	textFlag(cmd, &f.cause, "cause", "only the `group` that \"list --by-error\" names so")
	textFlag(cmd, &f.since, "since", "only tasks that changed since this `time`: an age such as 2h, or RFC 3339")
	return f
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellWords joins words so that a POSIX shell reads them back as they are.
func shellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
