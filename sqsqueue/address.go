package sqsqueue

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/awsconn"
)

const (
	maxName    = 80
	fifoSuffix = ".fifo"
)

var (
	namePattern = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.fifo)?$`)
	// hostPattern finds the region in a public, FIPS, VPC or legacy host name.
	hostPattern = regexp.MustCompile(`(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-\d+)\.(?:[a-z]+\.)?(?:amazonaws\.|api\.aws$)`)
)

// An address is what a queue's name, URL or ARN says about it.
type address struct {
	client  *sqs.Client // for the queue's region
	name    string
	account string // empty for the caller's own
	folder  string // the URL without the name, if it is known
}

// addresses returns those of a queue and of its dead-letter queue.
func addresses(client *sqs.Client, queue, deadQueue string) (work, dead address, err error) {
	if client == nil {
		return work, dead, errors.New("there is no client: make one with sqs.NewFromConfig")
	}
	client = changed(client, func(o *sqs.Options) { o.HTTPClient = awsconn.Fit(o.HTTPClient) })
	if work, err = (address{client: client}).parse(queue); err != nil {
		return work, dead, err
	}
	usual := work.name + "-dead"
	if work.fifo() {
		usual = strings.TrimSuffix(work.name, fifoSuffix) + "-dead" + fifoSuffix
	}
	if deadQueue == "" {
		deadQueue = usual
	}
	switch dead, err = work.parse(deadQueue); {
	case err != nil:
		err = fmt.Errorf("the dead-letter queue of %s: %w", work.name, err)
	case dead.fifo() != work.fifo():
		err = fmt.Errorf("%w dead-letter queue %s: it and %s must both be FIFO or both standard: use one such as %s",
			afresh.ErrInvalid, dead.name, work.name, usual)
	}
	return work, dead, err
}

// parse reads a name, URL or ARN. A bare name is a queue in the same account and region as a.
func (a address) parse(text string) (address, error) {
	text = strings.TrimSpace(text)
	var region string
	switch {
	case strings.HasPrefix(text, "arn:"):
		parsed, err := arn.Parse(text)
		if err != nil || parsed.Service != "sqs" {
			return a, fmt.Errorf("%w queue ARN %.200q: write arn:aws:sqs:REGION:ACCOUNT:NAME", afresh.ErrInvalid, text)
		}
		a.name, a.account, a.folder, region = parsed.Resource, parsed.AccountID, "", parsed.Region
	case strings.Contains(text, "://"):
		// The error does not quote the URL, which might hold a password.
		malformed := fmt.Errorf("%w queue URL: write https://sqs.REGION.amazonaws.com/ACCOUNT/NAME", afresh.ErrInvalid)
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || u.RawQuery != "" {
			return a, malformed
		}
		path := strings.Split(strings.Trim(u.Path, "/"), "/")
		if len(path) < 2 {
			return a, malformed
		}
		last := len(path) - 1
		a.name, a.account = path[last], path[last-1]
		a.folder = u.Scheme + "://" + u.Host + "/" + strings.Join(path[:last], "/") + "/"
		if match := hostPattern.FindStringSubmatch(strings.ToLower(u.Hostname())); match != nil {
			region = match[1]
		}
	default:
		a.name = text
	}
	if len(a.name) > maxName || !namePattern.MatchString(a.name) {
		return a, fmt.Errorf("%w queue name %.100q: use 1 to %d letters, digits, - and _, ending in .fifo for a FIFO queue",
			afresh.ErrInvalid, a.name, maxName)
	}
	if region != "" && region != a.client.Options().Region {
		a.client = changed(a.client, func(o *sqs.Options) { o.Region = region })
	}
	return a, nil
}

// changed returns a copy of client with one change.
func changed(client *sqs.Client, change func(*sqs.Options)) *sqs.Client {
	given := client.Options()
	// New replaces these two with its own.
	return sqs.New(given, func(o *sqs.Options) { o.HTTPClient, o.Protocol = given.HTTPClient, given.Protocol }, change)
}

func (a address) fifo() bool { return strings.HasSuffix(a.name, fifoSuffix) }

// locate returns the queue's URL.
func (a address) locate(ctx context.Context) (string, error) {
	if a.folder != "" {
		return a.folder + a.name, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	out, err := a.client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: &a.name, QueueOwnerAWSAccountId: optional(a.account)})
	if err != nil {
		return "", err
	}
	return aws.ToString(out.QueueUrl), nil
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
