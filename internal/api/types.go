package api

import (
	"time"

	"github.com/afresh-retry/afresh"
)

// Health is the answer of /healthz.
type Health struct {
	Status string `json:"status"`
}

// A Task is what is known about a key.
type Task struct {
	Key   string       `json:"key"`
	State afresh.State `json:"state"`
	// Due is nil if nothing is left to run.
	Due     *time.Time `json:"due"`
	Added   time.Time  `json:"added,omitzero"`
	Updated time.Time  `json:"updated,omitzero"`
	Expires time.Time  `json:"expires,omitzero"`
	Error   string     `json:"error,omitempty"`

	Verdict         afresh.State  `json:"verdict,omitempty"`
	Reason          afresh.Reason `json:"reason,omitempty"`
	Answer          string        `json:"answer,omitempty"`
	AnswerBase64    []byte        `json:"answer_base64,omitempty"`
	AnswerTruncated bool          `json:"answer_truncated,omitempty"`
	CallbackPending bool          `json:"callback_pending,omitempty"`
	AwaitingAdd     bool          `json:"awaiting_add,omitempty"`

	// Attempts are runs of the handler, Callbacks runs of a callback, and Events all else, such as a replay.
	Attempts  []Run   `json:"attempts"`
	Callbacks []Run   `json:"callbacks,omitempty"`
	Events    []Event `json:"events,omitempty"`
	// Omitted counts the lines that were dropped from the middle of a long history.
	Omitted int `json:"omitted,omitempty"`

	// One of Payload and PayloadBase64 is set, except in a listing that did not ask for payloads.
	Payload       *string              `json:"payload,omitempty"`
	PayloadBase64 []byte               `json:"payload_base64,omitempty"`
	Attributes    map[string]Attribute `json:"attributes,omitempty"`
}

// A Run is one run of a handler or callback.
type Run struct {
	// Number is 0 for a callback.
	Number     int           `json:"number,omitempty"`
	Time       time.Time     `json:"time"`
	DurationMS float64       `json:"duration_ms"`
	Result     afresh.Result `json:"result"`
	Error      string        `json:"error,omitempty"`
	Answer     string        `json:"answer,omitempty"`
}

// An Event is something that happened to a task outside a run.
type Event struct {
	Time   time.Time     `json:"time"`
	Result afresh.Result `json:"result"`
	Note   string        `json:"note,omitempty"`
}

// An Attribute is a typed value, in ValueBase64 if it is not UTF-8.
type Attribute struct {
	Type        string  `json:"type"`
	Value       *string `json:"value,omitempty"`
	ValueBase64 []byte  `json:"value_base64,omitempty"`
}

// Added is the answer to an add. Created is false if the key was there already.
type Added struct {
	Key     string `json:"key"`
	Created bool   `json:"created"`
}

// A Batch is the answer to an add of JSON Lines. In a dry run, Created counts the lines that passed the checks.
type Batch struct {
	Created  int  `json:"created"`
	Existing int  `json:"existing"`
	Failed   int  `json:"failed"`
	DryRun   bool `json:"dry_run,omitempty"`
	// Lines has one element for each line that is not blank, in order.
	Lines []Line `json:"lines"`
}

// A Line is the result of one line of a batch.
type Line struct {
	Line    int    `json:"line"`
	Key     string `json:"key,omitempty"`
	Created bool   `json:"created"`
	Error   string `json:"error,omitempty"`
	Code    Code   `json:"code,omitempty"`
}

// A Page is part of a listing. On a broker there may be More, but there is no Cursor.
type Page struct {
	Tasks  []Task `json:"tasks"`
	More   bool   `json:"more"`
	Cursor string `json:"cursor,omitempty"`
}

// Groups are tasks counted by their error, the commonest first.
type Groups struct {
	Groups []Group `json:"groups"`
	// Tasks counts all that were looked at, and Other those in groups that are not shown.
	Tasks int `json:"tasks"`
	Other int `json:"other"`
	// Partial means that the scan stopped at its limit.
	Partial bool `json:"partial"`
}

// A Group is the tasks whose errors differ only in keys, ids and times.
type Group struct {
	// Cause is the error with those parts masked. It selects the group in a Query or a Selection.
	Cause string `json:"cause"`
	// Error and Key are those of the latest task.
	Error string    `json:"error"`
	Key   string    `json:"key"`
	Count int       `json:"count"`
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// A Resolution gives a key its verdict.
type Resolution struct {
	// Outcome is "success" or "failure".
	Outcome string `json:"outcome"`
	Answer  string `json:"answer,omitempty"`
}

// An Action is something done to many tasks at once.
type Action string

// The actions.
const (
	Replay Action = "replay"
	Drop   Action = "drop"
	Retry  Action = "retry"
)

// A Selection names the tasks of an Action: by Keys, by Error, Cause and Since, or All.
type Selection struct {
	Keys  []string `json:"keys,omitempty"`
	Error string   `json:"error,omitempty"`
	Cause string   `json:"cause,omitempty"`
	// Since is a duration before now, such as "2h", or an RFC 3339 time.
	Since  string `json:"since,omitempty"`
	All    bool   `json:"all,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// Progress says how far an Action has come. The last one is Done, and has an Error if the action fell short.
type Progress struct {
	Count  int  `json:"count"`
	Done   bool `json:"done"`
	DryRun bool `json:"dry_run,omitempty"`
	// Keys are the first hundred that were acted on.
	Keys  []string `json:"keys,omitempty"`
	Error string   `json:"error,omitempty"`
	Code  Code     `json:"code,omitempty"`
}

// Jobs is the answer of GET /v1/jobs.
type Jobs struct {
	Jobs []Job `json:"jobs"`
}

// A Job is a job's settings and, unless Error says why not, its counts and brakes.
type Job struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Queue    string `json:"queue"`
	Schedule string `json:"schedule"`
	// Broker means that only dead letters can be listed, and that counts are rough and leave out finished tasks.
	Broker bool `json:"broker"`
	// Ledger means that the calls which take a key work.
	Ledger bool `json:"ledger"`
	// Ordered means a FIFO queue.
	Ordered bool    `json:"ordered,omitempty"`
	Rate    float64 `json:"rate,omitempty"`
	Error   string  `json:"error,omitempty"`

	Counts  Counts    `json:"counts"`
	NextDue time.Time `json:"next_due,omitzero"`
	// OverdueSeconds is the age of the most overdue task. It is nil on a broker, which cannot tell.
	OverdueSeconds *float64 `json:"overdue_seconds,omitempty"`

	Paused      bool      `json:"paused"`
	BreakerOpen bool      `json:"breaker_open"`
	HeldUntil   time.Time `json:"held_until,omitzero"`

	// DeadRetentionSeconds is how long the broker keeps a dead letter that no worker renews, or 0 for ever.
	DeadRetentionSeconds float64 `json:"dead_retention_seconds,omitempty"`
	// DeadExpiry is set on request, where there is such a retention and there are dead letters.
	DeadExpiry *Expiry `json:"dead_expiry,omitempty"`
	Charts     *Charts `json:"charts,omitempty"`
}

// Counts are a job's tasks by state.
type Counts struct {
	Waiting   int `json:"waiting"`
	Running   int `json:"running"`
	Dead      int `json:"dead"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
}

// An Expiry says when the broker deletes the first dead letter.
type Expiry struct {
	First time.Time `json:"first,omitzero"`
	// Partial means that not every dead letter was seen, so one may go sooner.
	Partial bool `json:"partial"`
}

// Charts are a job's recent attempts in this process and, except on a broker, its coming ones.
type Charts struct {
	Outcomes *Chart `json:"outcomes,omitempty"`
	Due      *Chart `json:"due,omitempty"`
}

// A Chart is named series of counts in steps of equal length.
type Chart struct {
	Start       time.Time        `json:"start"`
	StepSeconds float64          `json:"step_seconds"`
	Series      map[string][]int `json:"series"`
}

// Paused is the answer to a pause or resume.
type Paused struct {
	Paused bool `json:"paused"`
}
