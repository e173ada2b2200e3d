//go:build unix

package e2e

import (
	"slices"
	"testing"

	"github.com/afresh-retry/afresh/internal/rig"
)

var onWorker = []string{"--function", "worker"}

// beside returns the stack's site, in which Lambda and IAM are a.
func (s *stack) beside(t *testing.T, a *account) *site {
	return &site{t: t, dir: s.dir, env: slices.Concat(s.env, a.serve(t))}
}

// The config's variables are set only in the function.
func TestDoctorFindsNothingInTheTemplates(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"poller", "subscriber"} {
		s := stackOn(t, rig.Moto, rig.Moto, name, "1m, 2m, 3m", "")
		s.beside(t, s.account()).diagnoses(0, onWorker)
		s.beside(t, s.account()).diagnoses(0, words("--function worker:live"))
	}
}

func TestDoctorChecksTheFunction(t *testing.T) {
	t.Parallel()
	s := newStack(t, "subscriber", "1m", "")
	const loop, responses = "AFRESH_RECURSIVE_LOOP", "AFRESH_FUNCTION_RESPONSE_TYPES"
	for name, c := range map[string]struct {
		change func(*account)
		code   int
		want   []string
		says   string
	}{
		"loop detection is on": {func(a *account) { a.loop, a.variables[loop] = "Terminate", "" },
			7, []string{"problem recursive-loop"}, "`RecursiveLoop: Allow`, and then set " + loop},
		"the loop variable is untrue": {func(a *account) { a.loop = "Terminate" }, 7, []string{"problem recursive-loop"}, "though " + loop},
		"the loop variable is unset":  {func(a *account) { delete(a.variables, loop) }, 7, []string{"problem recursive-loop"}, "set " + loop + "=Allow"},
		"the response variable is untrue": {func(a *account) { a.triggers[0].FunctionResponseTypes = nil },
			7, []string{"problem batch-item-failures"}, "Lambda deletes tasks"},
		"no partial responses": {func(a *account) { a.triggers[0].FunctionResponseTypes, a.variables[responses] = nil, "" },
			0, []string{"warning batch-item-failures"}, "FunctionResponseTypes: [ReportBatchItemFailures]"},
		"the response variable is unset": {func(a *account) { delete(a.variables, responses) }, 0, []string{"warning batch-item-failures"}, "set " + responses},
		"visibility under the timeout":   {func(a *account) { a.timeout = 400 }, 7, []string{"problem visibility"}, "VisibilityTimeout to 2400"},
		"visibility under the advice": {func(a *account) { a.triggers[0].MaximumBatchingWindowInSeconds = 5 },
			0, []string{"warning visibility"}, "VisibilityTimeout to 365"},
		"Lambda's default timeout": {func(a *account) { a.timeout = 3 }, 7, []string{"problem timeout"}, "Timeout to 60"},
		"no trigger":               {func(a *account) { a.triggers = nil }, 0, []string{"warning trigger"}, "add an SQS trigger"},
		"a disabled trigger":       {func(a *account) { a.triggers[0].State = "Disabled" }, 0, []string{"warning trigger"}, "enable"},
		"a filtered trigger": {func(a *account) {
			a.triggers[0].FilterCriteria = map[string][]map[string]string{"Filters": {{"Pattern": "{}"}}}
		}, 0, []string{"warning trigger-filter"}, "FilterCriteria"},
		"a stray trigger": {func(a *account) { a.triggers = append(a.triggers, mapping{EventSourceArn: s.arn("DeadQueue")}) },
			7, []string{"problem trigger"}, "no job's queue"},
		"a missing permission": {func(a *account) {
			a.allows = func(action, resource string) bool {
				return action != "sqs:SendMessage" || resource != s.arn("DeadQueue")
			}
		}, 7, []string{"problem permission role worker"}, "sqs:SendMessage on " + s.arn("DeadQueue")},
		"a refused call hides nothing": {func(a *account) { a.refuses, a.timeout = "recursion-config", 3 },
			7, []string{"problem timeout", "unchecked permission function worker"}, "lambda:GetFunctionRecursionConfig"},
		"only a refused call":                    {func(a *account) { a.refuses = "event-source-mappings" }, 1, []string{"unchecked permission"}, "lambda:ListEventSourceMappings"},
		"other variables stay with the function": {func(a *account) { a.variables["AWS_ENDPOINT_URL_SQS"] = "http://" + rig.Addr(0) }, 0, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			a := s.account()
			c.change(a)
			contains(t, s.beside(t, a).diagnoses(c.code, onWorker, c.want...), c.says)
		})
	}

	here := s.beside(t, s.account())
	here.diagnoses(3, words("--function nobody"), "problem missing function nobody")
	here.refuses(2, words("doctor --role worker"), "--role takes an ARN")

	// A queue that is given by name must be looked up, which the template's role may not do.
	here.write("afresh.yaml", oneJob("queue: sqs://"+resourceName(s.refs["Queue"])))
	contains(t, here.diagnoses(7, words("--role arn:aws:iam::123456789012:role/worker"), "problem permission", "problem permission"), "sqs:GetQueueUrl")

	here.diagnoses(7, words("--role arn:aws:iam::123456789012:role/nobody"), "problem missing role nobody")
	contains(t, here.diagnoses(1, words("--role arn:aws:iam::123456789012:role/conditional"), "unchecked permission", "unchecked permission"), "conditions")

	here.write("afresh.yaml", oneJob("schedule: 1s", "timeout: 1s", delivers))
	contains(t, here.diagnoses(7, onWorker, "problem local-disk", "problem trigger"), "sqs://NAME")
	here.write("afresh.yaml", oneJob("queue: ${QUEUE_URL}", "ledger: local"))
	contains(t, here.diagnoses(7, onWorker, "problem local-disk"), "dynamodb://TABLE")
}
