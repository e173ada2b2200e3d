// Package config reads afresh.yaml. Whatever can be checked without a server is checked here,
// and every fault names its file, its line and its fix.
package config

import (
	"fmt"
	"slices"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/target"
)

// Defaults for what a config leaves out.
const (
	DefaultFile   = "afresh.yaml"
	DefaultListen = "127.0.0.1:7420"
	DefaultData   = "afresh-data"
)

// ListenOff is the Config.Listen that means no HTTP server.
const ListenOff = "off"

// A Config is a checked afresh.yaml.
type Config struct {
	// File is the path as it was given.
	File   string
	Listen string
	// Token is set whenever other hosts can reach Listen.
	Token string
	// Data is an absolute path.
	Data string
	// Jobs are in the file's order.
	Jobs []*Job
}

// A Kind says what works a job's tasks.
type Kind string

// The kinds.
const (
	Poll      Kind = "poll"
	Deliver   Kind = "deliver"
	Republish Kind = "republish"
	// External is a job without a handler, which a Go program works.
	External Kind = "external"
)

// A Job is one entry of jobs.
type Job struct {
	Position
	Name     string
	Kind     Kind
	Queue    Queue
	Ledger   Ledger
	Schedule afresh.Schedule
	// Options holds the job's name and plain settings.
	Options afresh.Options
	// Key may be nil.
	Key *target.Key

	// Only the fields of the job's kind are set. [LoadToManage] leaves out a handler or callback
	// that lacks a variable, and sets Incomplete.
	Poll                          *target.Poll
	Unanswered                    *int
	Deliver, OnSuccess, OnFailure *target.Target
	Incomplete                    bool
	// Topics are the ARNs that a republish job may publish to.
	Topics []string
}

// A Backend is where tasks or their ledger are kept.
type Backend string

// The back ends.
const (
	Local    Backend = "local" // the embedded store
	SQS      Backend = "sqs"
	RabbitMQ Backend = "rabbitmq"
	DynamoDB Backend = "dynamodb"
	None     Backend = "none" // "ledger: none"
)

// A Queue says where a job's tasks wait.
type Queue struct {
	Position
	// Backend is Local, SQS or RabbitMQ.
	Backend Backend
	Name    string
	// Dead names the dead-letter queue, if the config does.
	Dead string
	// Address is an SQS queue's name, URL or ARN, or the RabbitMQ URL with its password.
	Address string
	// Endpoint is the origin of an SQS URL that is not at AWS.
	Endpoint string
	// Region and Account come from an SQS URL or ARN.
	Region, Account string
	// Label describes the queue to people. It holds no secret.
	Label string
}

// A Ledger says where a job on a broker keeps its keys.
type Ledger struct {
	Position
	// Backend is DynamoDB, Local, None, or empty if the config does not say.
	Backend Backend
	// Table is a DynamoDB table's name or ARN, and Region is the ARN's.
	Table, Region string
}

// A Position is a place in the file. Line is 0 for the file as a whole.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Job returns the job with this name, or an error that lists the names.
func (c *Config) Job(name string) (*Job, error) {
	var names []string
	for _, job := range c.Jobs {
		if job.Name == name {
			return job, nil
		}
		names = append(names, job.Name)
	}
	return nil, fmt.Errorf("%s has no job %.80q: %s", c.File, name, suggest(name, names))
}

// UsesStore reports whether the job needs the embedded store, as its queue or its ledger.
func (j *Job) UsesStore() bool { return j.Queue.Backend == Local || j.Ledger.Backend == Local }

// Targets returns the URLs and commands that the job calls.
func (j *Job) Targets() []*target.Target {
	targets := []*target.Target{j.Deliver, j.OnSuccess, j.OnFailure}
	if j.Poll != nil {
		targets = append(targets, j.Poll.Target)
	}
	return slices.DeleteFunc(targets, func(t *target.Target) bool { return t == nil })
}
