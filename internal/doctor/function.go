package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/config"
	"github.com/afresh-retry/afresh/internal/service"
	"github.com/afresh-retry/afresh/lambdaretry"
)

const (
	reportFailures = string(types.FunctionResponseTypeReportBatchItemFailures)
	maxTimeout     = 15 * time.Minute
)

// A Function is what could be read of a Lambda function's settings.
type Function struct {
	// Variables is the function's environment, or nil if that could not be read. It may hold secrets.
	Variables map[string]string

	chart
	self     *subject
	role     string
	timeout  time.Duration       // 0 if unknown
	loop     types.RecursiveLoop // empty if unknown
	triggers []types.EventSourceMappingConfiguration
	// listed is true if triggers has all of them.
	listed bool
}

// ReadFunction reads a function, given by name or ARN. What it cannot read becomes a finding of [Examine].
func ReadFunction(ctx context.Context, settings *service.AWS, name string) *Function {
	f := new(Function)
	f.self = f.subject("function " + name)
	cfg, err := settings.Config(ctx, regionIn(name))
	if err != nil {
		f.self.failed(Unchecked, "lambda:GetFunctionConfiguration", err)
		return f
	}
	client := lambda.NewFromConfig(cfg)
	out, err := ask(ctx, client.GetFunctionConfiguration, &lambda.GetFunctionConfigurationInput{FunctionName: &name})
	unqualified := name
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		f.self.problem("missing", "it does not exist in "+cfg.Region, "correct the name, or give the function's ARN")
		return f
	} else if err != nil {
		f.self.failed(Unchecked, "lambda:GetFunctionConfiguration", err)
	} else {
		f.role, f.timeout = aws.ToString(out.Role), time.Duration(aws.ToInt32(out.Timeout))*time.Second
		unqualified = cmp.Or(aws.ToString(out.FunctionName), name)
		f.readVariables(out.Environment)
	}

	// All versions of a function share this setting, and the call takes no alias.
	if out, err := ask(ctx, client.GetFunctionRecursionConfig, &lambda.GetFunctionRecursionConfigInput{FunctionName: &unqualified}); err != nil {
		f.self.failed(Unchecked, "lambda:GetFunctionRecursionConfig", err)
	} else {
		f.loop = cmp.Or(out.RecursiveLoop, types.RecursiveLoopTerminate)
	}
	for pages := lambda.NewListEventSourceMappingsPaginator(client, &lambda.ListEventSourceMappingsInput{FunctionName: &name}); pages.HasMorePages(); {
		page, err := nextPage(ctx, pages.NextPage)
		if err != nil {
			f.self.failed(Unchecked, "lambda:ListEventSourceMappings", err)
			return f
		}
		f.triggers = append(f.triggers, page.EventSourceMappings...)
	}
	f.listed = true
	return f
}

func (f *Function) readVariables(environment *types.EnvironmentResponse) {
	switch {
	case environment != nil && environment.Error != nil:
		f.self.add(Unchecked, "permission", "its variables cannot be read: "+aws.ToString(environment.Error.ErrorCode), "allow kms:Decrypt on the function's key")
	case environment != nil && environment.Variables != nil:
		f.Variables = environment.Variables
	default:
		f.Variables = map[string]string{}
	}
}

// states reports whether a variable has a value, as lambdaretry reads it.
func (f *Function) states(variable, value string) bool {
	return strings.EqualFold(strings.TrimSpace(f.Variables[variable]), value)
}

// Findings returns what is wrong with the function whatever the config.
func (f *Function) Findings() []Finding { return f.findings() }

// examine adds the findings that belong to no one job.
func (f *Function) examine(exams []*exam) []Finding {
	for _, trigger := range f.triggers {
		if source := aws.ToString(trigger.EventSourceArn); jobOfQueue(exams, source) == nil {
			f.self.problem("trigger", "it has a trigger on "+cmp.Or(source, "another source")+", which is no job's queue, so those invocations fail",
				"remove that trigger, or make its queue a job's")
		}
	}
	return f.findings()
}

// onFunction checks the job against the function's settings.
func (e *exam) onFunction() {
	f := e.Function
	if f == nil || f.timeout == 0 && len(f.triggers) == 0 {
		return
	}
	s := e.subject(f.self.name)
	switch {
	case e.job.Queue.Backend == config.Local:
		s.problem("local-disk", "the job is on the embedded store, and a function's disk does not last", "give the job a queue, such as sqs://NAME")
	case e.job.Ledger.Backend == config.Local:
		s.problem("local-disk", "the job has `ledger: local`, and a function's disk does not last", "use dynamodb://TABLE as the ledger")
	}
	e.checkTimeout(s)
	triggered := false
	for _, trigger := range f.triggers {
		if e.hasQueue(aws.ToString(trigger.EventSourceArn)) {
			triggered = true
			e.checkTrigger(s, trigger)
			e.checkResponse(s, trigger)
			e.checkVisibility(s, trigger)
		}
	}
	switch {
	case triggered && !strings.HasSuffix(e.job.Queue.Name, ".fifo"):
		e.checkLoop(s)
	case !triggered && f.listed && e.job.Queue.Backend == config.SQS:
		s.warn("trigger", "the job's queue does not trigger it, so tasks run only when a schedule drains them",
			"add an SQS trigger, or name the alias that has one: --function NAME:ALIAS")
	}
}

func (e *exam) checkTimeout(s *subject) {
	has, limit := e.Function.timeout, cmp.Or(e.job.Options.Timeout, time.Minute)
	// The engine keeps this much of an invocation for storing results.
	usable := has - min(has/4, 5*time.Second)
	if has == 0 || usable >= limit || e.job.Kind == config.External {
		return
	}
	fix := "give the job `timeout: " + afresh.FormatDuration(has/4) + "`"
	if 4*limit <= maxTimeout {
		fix = fmt.Sprintf("set the function's Timeout to %.0f, or %s", max(4*limit, has+time.Second).Seconds(), fix)
	}
	s.problem("timeout", fmt.Sprintf("its timeout of %s leaves an attempt %s, and the job allows one %s: a slow attempt is cut off every time",
		afresh.FormatDuration(has), afresh.FormatDuration(usable), afresh.FormatDuration(limit)), fix)
}

func (e *exam) checkTrigger(s *subject, trigger types.EventSourceMappingConfiguration) {
	if strings.HasPrefix(aws.ToString(trigger.State), "Disabl") {
		s.warn("trigger", "the trigger on the job's queue is disabled, so tasks wait until SQS deletes them", "enable the trigger")
	}
	if trigger.FilterCriteria != nil && len(trigger.FilterCriteria.Filters) > 0 {
		s.warn("trigger-filter", "the trigger has a filter, and Lambda deletes each task or retry that does not match it", "remove the trigger's FilterCriteria")
	}
}

func (e *exam) checkResponse(s *subject, trigger types.EventSourceMappingConfiguration) {
	const give, set = "give the trigger FunctionResponseTypes: [" + reportFailures + "]", "set " + lambdaretry.ResponseTypesVariable + "=" + reportFailures
	const fails = "each message that must stay in the queue fails its whole invocation"
	has := slices.Contains(trigger.FunctionResponseTypes, types.FunctionResponseTypeReportBatchItemFailures)
	switch stated := e.Function.states(lambdaretry.ResponseTypesVariable, reportFailures); {
	case stated && !has:
		s.problem("batch-item-failures", "the trigger lacks "+reportFailures+" though "+lambdaretry.ResponseTypesVariable+
			" states it, so Lambda deletes tasks that are not finished", give)
	case !has:
		s.warn("batch-item-failures", "the trigger lacks "+reportFailures+", so "+fails, give+", and then "+set)
	case !stated && e.readsOnlyVariables():
		s.warn("batch-item-failures", "afresh is not told that the trigger has "+reportFailures+", so "+fails, set)
	}
}

// readsOnlyVariables reports whether an unset variable is known to mean "no". A Go program may use an option instead.
func (e *exam) readsOnlyVariables() bool {
	return e.Function.Variables != nil && e.job.Kind != config.External
}

func (e *exam) checkVisibility(s *subject, trigger types.EventSourceMappingConfiguration) {
	if e.queue == nil {
		return
	}
	timeout, window := e.Function.timeout, time.Duration(aws.ToInt32(trigger.MaximumBatchingWindowInSeconds))*time.Second
	hides := "the queue hides a message for " + afresh.FormatDuration(e.queue.visibility)
	advised := 6*timeout + window
	fix := fmt.Sprintf("set the queue's VisibilityTimeout to %.0f", advised.Seconds())
	switch {
	case e.queue.visibility < timeout+window:
		s.problem("visibility", hides+", and an invocation can hold it for "+afresh.FormatDuration(timeout+window)+", so two can run one task", fix)
	case e.queue.visibility < advised:
		s.warn("visibility", hides+", and AWS advises six times the function's timeout, to outlast throttles", fix)
	}
}

func (e *exam) checkLoop(s *subject) {
	const give, set = "give the function `RecursiveLoop: Allow`", "set " + lambdaretry.RecursiveLoopVariable + "=Allow"
	stated, stops := e.Function.states(lambdaretry.RecursiveLoopVariable, "Allow"), e.Function.loop == types.RecursiveLoopTerminate
	switch {
	case stops && stated:
		s.problem("recursive-loop", "its RecursiveLoop is Terminate though "+lambdaretry.RecursiveLoopVariable+
			" states Allow, so Lambda strands a task after about 16 retries and hops", give)
	case stops:
		s.problem("recursive-loop", "its RecursiveLoop is Terminate, which would strand a task after about 16 retries and hops, so afresh refuses the queue's events",
			give+", and then "+set)
	case !stated && e.readsOnlyVariables():
		s.problem("recursive-loop", "afresh is not told that RecursiveLoop is Allow, so it refuses the queue's events", set)
	}
}
