package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
)

// A need is the actions that a worker calls on one resource. docs/iam.md lists the same.
type need struct {
	resource string
	actions  []string
}

func (e *exam) needs() (needs []need) {
	actions := []string{"sqs:GetQueueAttributes", "sqs:SendMessage", "sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:ChangeMessageVisibility"}
	if _, hasURL := e.queueFolder(); !hasURL {
		actions = append(actions, "sqs:GetQueueUrl")
	}
	for _, q := range []*sqsQueue{e.queue, e.dead} {
		if q != nil {
			needs = append(needs, need{q.arn, actions})
		}
	}
	if e.tableARN != "" {
		needs = append(needs, need{e.tableARN, []string{"dynamodb:DescribeTable", "dynamodb:GetItem", "dynamodb:PutItem"}})
	}
	for _, topic := range e.job.Topics {
		needs = append(needs, need{topic, []string{"sns:Publish"}})
	}
	return needs
}

// ifDenied is the level of a refusal of a call that workers make too. It says nothing of workers that have another role.
func (e *exam) ifDenied() Level {
	if e.Role != "" || e.Function != nil {
		return Unchecked
	}
	return Problem
}

// permissions asks IAM's simulator, because trying a send or a delete would change something.
func (e *exam) permissions(ctx context.Context) {
	const simulate = "iam:SimulatePrincipalPolicy"
	needs := e.needs()
	if e.Role == "" || len(needs) == 0 {
		return
	}
	s := e.subject("role " + nameIn(e.Role))
	cfg, err := e.aws.Config(ctx, regionIn(needs[0].resource))
	if err != nil {
		s.failed(Unchecked, simulate, err)
		return
	}
	client := iam.NewFromConfig(cfg)
	for _, n := range needs {
		out, err := ask(ctx, client.SimulatePrincipalPolicy, &iam.SimulatePrincipalPolicyInput{
			PolicySourceArn: &e.Role, ActionNames: n.actions, ResourceArns: []string{n.resource},
		})
		if errorCode(err) == "NoSuchEntity" {
			s.problem("missing", e.Role+" does not exist", "create the role, or correct its ARN")
			return
		} else if err != nil {
			s.failed(Unchecked, simulate, err)
			return
		}
		n.judge(s, out.EvaluationResults)
	}
}

func (n need) judge(s *subject, results []types.EvaluationResult) {
	var denied, unsure []string
	for _, action := range n.actions {
		switch i := slices.IndexFunc(results, func(r types.EvaluationResult) bool { return aws.ToString(r.EvalActionName) == action }); {
		case i >= 0 && results[i].EvalDecision == types.PolicyEvaluationDecisionTypeAllowed:
		case i < 0 || len(results[i].MissingContextValues) > 0:
			unsure = append(unsure, action)
		default:
			denied = append(denied, action)
		}
	}
	if len(denied) > 0 {
		s.problem("permission", "its policies do not allow "+strings.Join(denied, ", ")+" on "+n.resource,
			"allow that, unless the resource's own policy does: see docs/iam.md")
	}
	if len(unsure) > 0 {
		s.add(Unchecked, "permission", "IAM cannot tell without a real request whether it may call "+strings.Join(unsure, ", ")+" on "+n.resource,
			"check the conditions in its policies")
	}
}
