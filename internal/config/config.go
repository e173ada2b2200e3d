// Package config reads afresh.yaml. Whatever can be checked without a server is checked here,
// and every fault names its file, its line and its fix.
package config

import (
	"fmt"

	"github.com/afresh-retry/afresh"
)

// Defaults for what a config leaves out.
const (
	DefaultFile   = "afresh.yaml"
	DefaultListen = "127.0.0.1:7420"
	DefaultData   = "afresh-data"
)

// A Config is a checked afresh.yaml.
type Config struct {
	// File is the path as it was given.
	File   string
	Listen string
	// Token is set whenever Listen is not a loopback address.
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
	// URL is an SQS queue's URL, if the config gives one, or the RabbitMQ broker's, with its password.
	URL string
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
	for _, job := range c.Jobs {
		if job.Name == name {
			return job, nil
		}
	}
	return nil, fmt.Errorf("%s has no job %.80q", c.File, name)
}

// UsesStore reports whether the job needs the embedded store, as its queue or its ledger.
func (j *Job) UsesStore() bool { return j.Queue.Backend == Local || j.Ledger.Backend == Local }
