package config

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

const sqsName = `([\w-]{1,80}|[\w-]{1,75}\.fifo)`

var (
	sqsNamePattern = regexp.MustCompile(`^` + sqsName + `$`)
	sqsARNPattern  = regexp.MustCompile(`^arn:aws[a-z-]*:sqs:([a-z0-9-]+):(\d{12}):` + sqsName + `$`)
	sqsPathPattern = regexp.MustCompile(`/([^/]+)/` + sqsName + `$`)
	// Hosts are sqs.REGION.amazonaws.com, with variants for FIPS, private links and China, and once were REGION.queue.
	sqsHostPattern = regexp.MustCompile(`(?:^|\.)sqs(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.|^([a-z]+(?:-[a-z]+)+-\d+)\.queue\.`)
	awsHostPattern = regexp.MustCompile(`(?i)\.(?:amazonaws\.[a-z.]+|api\.aws)$`)
	tablePattern   = regexp.MustCompile(`^(?:(?i:dynamodb)://([\w.-]{3,255})|(arn:aws[a-z-]*:dynamodb:([a-z0-9-]+):\d{12}:table/[\w.-]{3,255}))$`)
)

func (v *value) queue(s settings) Queue {
	q := Queue{Backend: Local}
	if s["queue"] != nil {
		q = convert(s["queue"], parseQueue)
	}
	q.Position = cmp.Or(s["queue"], v).position()
	if q.Backend == Local {
		q.Name, q.Label = v.key, "embedded"
	}
	q.Dead = convert(s["dead"], q.parseDead)
	return q
}

// parseQueue's errors do not quote the text, which may hold a password.
func parseQueue(text string) (Queue, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	switch strings.ToLower(scheme) {
	case "local":
		if rest == "" {
			return Queue{Backend: Local}, nil
		}
	case "sqs":
		if !sqsNamePattern.MatchString(rest) {
			return Queue{}, errors.New("write sqs://NAME, with up to 80 letters, digits, dashes and underscores; for another region or account, give the queue's URL or ARN")
		}
		return Queue{Backend: SQS, Name: rest, Address: rest, Label: "sqs://" + rest}, nil
	case "http", "https":
		return parseQueueURL(text)
	case "amqp", "amqps":
		return parseBrokerURL(text)
	}
	if arn := sqsARNPattern.FindStringSubmatch(text); arn != nil {
		return Queue{Backend: SQS, Region: arn[1], Account: arn[2], Name: arn[3], Address: text, Label: text}, nil
	}
	return Queue{}, errors.New("write sqs://NAME, an SQS queue's URL or ARN, or amqp://user:pass@host:5672/?queue=NAME; or remove it, for the embedded store")
}

func parseQueueURL(text string) (Queue, error) {
	u, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || u.User != nil || u.RawQuery != "" || u.Fragment != "" || !sqsPathPattern.MatchString(u.Path) {
		return Queue{}, errors.New("this is not an SQS queue's URL: write https://sqs.REGION.amazonaws.com/ACCOUNT/NAME")
	}
	path := sqsPathPattern.FindStringSubmatch(u.Path)
	q := Queue{Backend: SQS, Account: path[1], Name: path[2], Address: u.String(), Label: u.String()}
	if host := sqsHostPattern.FindStringSubmatch(strings.ToLower(u.Host)); host != nil {
		q.Region = host[1] + host[2]
	}
	if !awsHostPattern.MatchString(u.Hostname()) {
		q.Endpoint = u.Scheme + "://" + u.Host
	}
	return q, nil
}

func parseBrokerURL(text string) (Queue, error) {
	u, err := url.Parse(text)
	// An unescaped / ? or # in a password ends the host early, and leaves the @ behind it.
	if err != nil || u.Hostname() == "" || u.Fragment != "" || u.User == nil && strings.Contains(text, "@") {
		return Queue{}, errors.New("write amqp://user:pass@host:5672/VHOST?queue=NAME, and percent-encode punctuation in the password, such as %2F for /")
	}
	name := u.Query().Get("queue")
	if name == "" {
		return Queue{}, errors.New("it names no queue: end it with ?queue=NAME")
	}
	label := u.Scheme + "://" + u.Host + cmp.Or(u.EscapedPath(), "/") + "?queue=" + name
	return Queue{Backend: RabbitMQ, Name: name, Address: text, Label: label}, nil
}

func (q Queue) isFIFO() bool { return q.Backend == SQS && strings.HasSuffix(q.Name, ".fifo") }

func (q Queue) parseDead(text string) (string, error) {
	name := strings.TrimPrefix(text, "sqs://")
	switch {
	case q.Backend == Local:
		return "", errors.New("the embedded store keeps its own dead letters: remove it, or name a queue")
	case name == q.Name:
		return "", errors.New("this is the job's own queue: name another, or remove it")
	case q.Backend == SQS && !sqsNamePattern.MatchString(name), strings.Contains(name, "://"):
		return "", errors.New("give only the name of a queue beside the job's, such as orders-dead")
	case q.Backend == SQS && q.isFIFO() != strings.HasSuffix(name, ".fifo"):
		return "", errors.New("a queue and its dead-letter queue must both end in .fifo, or neither")
	}
	return name, nil
}

func (v *value) ledger() Ledger {
	return convert(v, func(text string) (Ledger, error) {
		if backend := Backend(strings.ToLower(text)); backend == Local || backend == None {
			return Ledger{Position: v.position(), Backend: backend}, nil
		}
		table := tablePattern.FindStringSubmatch(text)
		if table == nil {
			return Ledger{}, errors.New("write dynamodb://TABLE (3 letters or more), a table's ARN, local (one host) or none")
		}
		return Ledger{Position: v.position(), Backend: DynamoDB, Table: table[1] + table[2], Region: table[3]}, nil
	})
}

func (v *value) checkLedger(job *Job, s settings) {
	const choices = "`ledger: dynamodb://afresh`, or `ledger: local` on a single host"
	switch {
	case v.faulty:
	case job.Queue.Backend == Local:
		s["ledger"].fault("the embedded store is its own ledger: remove it, or name a queue")
	case job.Queue.isFIFO() && (s["ledger"] == nil || job.Ledger.Backend == None):
		cmp.Or(s["ledger"], s["queue"]).fault("a FIFO queue keeps its attempts in a ledger: write " + choices)
	case s["ledger"] == nil && (job.Kind == Poll || s["on_failure"] != nil):
		s["queue"].fault("on a broker, a poll or on_failure needs a ledger to give each key one verdict: add " + choices + ", or `ledger: none` to do without")
	case s["ledger"] == nil || job.Ledger.Backend == None:
		s["keep"].fault("only a ledger remembers finished keys: add " + choices + ", or remove it")
	}
}

// checkApart refuses a job that would take another's messages, or share its keys.
func checkApart(job *Job, others []*Job, at *value) {
	q := job.Queue
	for _, other := range others {
		o := other.Queue
		fault := func(problem string) {
			at.faultAt(q.Line, "%s.queue: job %s, on line %d, %s: give each job its own", at.path, other.Name, other.Line, problem)
		}
		switch together := q.sameBroker(o); {
		case together && q.Name == o.Name:
			fault("has this queue too")
		case together && (q.DeadName() == o.DeadName() || q.DeadName() == o.Name || q.Name == o.DeadName()):
			fault("has a queue that one of the two uses for dead letters")
		case q.Name == o.Name && q.Backend != "" && job.keysIn() != "" && job.keysIn() == other.keysIn():
			fault("has a queue of this name, and the same ledger")
		}
	}
}

// keysIn identifies the place where a job keeps its keys, under its queue's name.
func (j *Job) keysIn() string {
	if j.Ledger.Backend == Local {
		return "the embedded store"
	}
	return j.Ledger.Table
}

// sameBroker counts a region or account that is left out as the same.
func (q Queue) sameBroker(o Queue) bool {
	agree := func(a, b string) bool { return a == b || a == "" || b == "" }
	switch {
	case q.Backend != o.Backend:
		return false
	case q.Backend == RabbitMQ:
		return q.virtualHost() == o.virtualHost()
	default:
		return q.Backend == SQS && agree(q.Region, o.Region) && agree(q.Account, o.Account)
	}
}

func (q Queue) virtualHost() string {
	u, _ := url.Parse(q.Address) // parseBrokerURL has checked it
	port := map[string]string{"amqp": "5672", "amqps": "5671"}[u.Scheme]
	return strings.ToLower(u.Hostname()) + ":" + cmp.Or(u.Port(), port) + "/" + strings.TrimLeft(u.Path, "/")
}

// DeadName returns the name of a broker's dead-letter queue.
func (q Queue) DeadName() string {
	if q.isFIFO() {
		return cmp.Or(q.Dead, strings.TrimSuffix(q.Name, ".fifo")+"-dead.fifo")
	}
	return cmp.Or(q.Dead, q.Name+"-dead")
}
