package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A RabbitVersion is one of the installed RabbitMQ servers.
type RabbitVersion string

// The versions: Debian's and conda-forge's.
const (
	RabbitMQ3 RabbitVersion = "3.10"
	RabbitMQ4 RabbitVersion = "4.2"
)

// The settings of every node.
const (
	RabbitUser       = "afresh"
	RabbitPassword   = "s3cret-rabbit"
	RabbitMaxMessage = 2 << 20
)

// A RabbitNode is a RabbitMQ server.
type RabbitNode struct {
	// Addr takes AMQP, and TLSAddr takes AMQPS with the certificate in CAFile.
	Addr, TLSAddr, CAFile string

	owner                        TB
	program, erlang, dir         string
	port, distribution, nameport int
	janitor                      *exec.Cmd
	process                      *Process
}

type sharedRabbit struct {
	once  sync.Once
	scope scope // its cleanups never run
	node  *RabbitNode
}

var sharedRabbits = map[RabbitVersion]*sharedRabbit{RabbitMQ3: {}, RabbitMQ4: {}}

// RabbitMQ returns the node that all of this binary's tests share, so take queues' names from [Name].
// A test that kills it or changes its settings must not be parallel, and must put it right again.
func RabbitMQ(t TB, version RabbitVersion) *RabbitNode {
	t.Helper()
	version.programs(t)
	s := sharedRabbits[version]
	s.once.Do(func() { s.scope.call(func() { s.node = StartRabbitMQ(&s.scope, version) }) })
	if err := s.scope.err(); err != nil {
		t.Fatalf("start RabbitMQ %s: %v", version, err)
	}
	return s.node
}

func (v RabbitVersion) programs(t TB) (server, erlang string) {
	t.Helper()
	if v == RabbitMQ3 {
		return Tool(t, "/usr/lib/rabbitmq/bin/rabbitmq-server"), Tool(t, "/usr/lib/erlang/bin")
	}
	return Tool(t, "rabbitmq/lib/rabbitmq/sbin/rabbitmq-server"), Tool(t, "rabbitmq/lib/erlang/bin")
}

// StartRabbitMQ starts a node for one test alone. That takes several seconds.
func StartRabbitMQ(t TB, version RabbitVersion) *RabbitNode {
	t.Helper()
	n := &RabbitNode{owner: t, port: FreePort(t), distribution: FreePort(t), nameport: FreePort(t), TLSAddr: Addr(FreePort(t))}
	n.program, n.erlang = version.programs(t)
	n.Addr = Addr(n.port)
	if err := n.prepare(); err != nil {
		t.Fatalf("prepare RabbitMQ's directory: %v", err)
	}
	Start(t, n.command(filepath.Join(n.erlang, "epmd"))).AwaitPort(n.nameport)
	n.Restart(t)
	return n
}

func (n *RabbitNode) prepare() (err error) {
	if n.dir, err = os.MkdirTemp("", "afresh-rabbitmq-"); err != nil {
		return err
	}
	// The shell's input ends however this process does, and by then the node is being killed.
	n.janitor = exec.Command("/bin/sh", "-c", `trap "" HUP INT TERM; read -r _; sleep 1; rm -rf "$0"`, n.dir)
	if _, err := n.janitor.StdinPipe(); err != nil {
		return err
	}
	n.owner.Cleanup(func() { _ = os.RemoveAll(n.dir) }) // the shell takes what this leaves
	certificate, key, err := loopbackCertificate()
	n.CAFile = filepath.Join(n.dir, "cert.pem")
	config := fmt.Sprintf(`listeners.tcp.1 = %s
listeners.ssl.1 = %s
distribution.listener.interface = 127.0.0.1
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.verify = verify_none
default_user = %s
default_pass = %s
max_message_size = %d
`, n.Addr, n.TLSAddr, n.CAFile, filepath.Join(n.dir, "key.pem"), RabbitUser, RabbitPassword, RabbitMaxMessage)
	for name, text := range map[string]string{
		"rabbitmq.conf": config, "plugins": "[].\n", "env.conf": "", "cert.pem": certificate, "key.pem": key, ".erlang.cookie": rand.Text(),
	} {
		err = errors.Join(err, os.WriteFile(filepath.Join(n.dir, name), []byte(text), 0o400))
	}
	return errors.Join(err, n.janitor.Start())
}

func loopbackCertificate() (certificate, key string, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	template := &x509.Certificate{
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	template.Subject.CommonName = "afresh test broker"
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	secret, err := x509.MarshalPKCS8PrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})), errors.Join(signErr, err)
}

func (n *RabbitNode) command(program string, args ...string) *exec.Cmd {
	in := func(name string) string { return filepath.Join(n.dir, name) }
	cmd := exec.Command(program, args...)
	cmd.Dir = n.dir
	cmd.Env = []string{
		"HOME=" + n.dir, "LANG=C.UTF-8", "PATH=" + n.erlang + ":/usr/bin:/bin",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + strconv.Itoa(n.nameport),
		"RABBITMQ_DIST_PORT=" + strconv.Itoa(n.distribution), fmt.Sprintf("RABBITMQ_NODENAME=r%d@localhost", n.port),
		"RABBITMQ_CONF_ENV_FILE=" + in("env.conf"), "RABBITMQ_CONFIG_FILE=" + in("rabbitmq.conf"),
		"RABBITMQ_MNESIA_BASE=" + in("data"), "RABBITMQ_LOG_BASE=" + in("log"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + in("plugins"),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} " +
			"+sbwt none +sbwtdcpu none +sbwtdio none",
	}
	return cmd
}

// Kill ends the node as kill -9 does.
func (n *RabbitNode) Kill(TB) { n.process.Kill() }

// Restart starts a killed node on the same data and ports, and waits until it takes connections.
// Each setting is a name and a value for the rabbit application, such as "channel_max 10".
func (n *RabbitNode) Restart(t TB, settings ...string) {
	t.Helper()
	cmd := n.command(n.program)
	if len(settings) > 0 {
		cmd.Env = append(cmd.Env, "RABBITMQ_SERVER_START_ARGS=-rabbit "+strings.Join(settings, " "))
	}
	n.process = Start(n.owner, cmd)
	Eventually(t, "RabbitMQ to take connections", func() bool {
		if n.process.Exited() {
			t.Fatalf("RabbitMQ ended:\n%s", n.process.lastOutput())
		}
		c, err := amqp.Dial(n.URL(""))
		return err == nil && c.Close() == nil
	})
}

// URL is the address of a queue or, for no name, of the broker.
func (n *RabbitNode) URL(queue string) string { return rabbitURL(n.Addr, queue) }

func rabbitURL(addr, queue string) string {
	broker := "amqp://" + RabbitUser + ":" + RabbitPassword + "@" + addr + "/"
	if queue == "" {
		return broker
	}
	return broker + "?queue=" + url.QueryEscape(queue)
}

// Channel opens a channel in confirm mode on a new connection, with which a test plays another program.
func (n *RabbitNode) Channel(t TB) *amqp.Channel {
	t.Helper()
	c, err := amqp.Dial(n.URL(""))
	if err != nil {
		t.Fatalf("connect to RabbitMQ: %v", err)
	}
	t.Cleanup(func() { c.Close() })
	ch, err := c.Channel()
	if err == nil {
		err = ch.Confirm(false)
	}
	if err != nil {
		t.Fatalf("open a RabbitMQ channel: %v", err)
	}
	return ch
}

// Eval evaluates an Erlang expression on the node, as rabbitmqctl eval does, and returns its value.
func (n *RabbitNode) Eval(t TB, expression string) string {
	t.Helper()
	cmd := n.command(filepath.Join(n.erlang, "erl_call"), "-address", Addr(n.distribution), "-R", "-e")
	cmd.Stdin = strings.NewReader(expression + ".\n")
	out, err := cmd.CombinedOutput()
	value, ok := strings.CutPrefix(strings.TrimSpace(string(out)), "{ok, ")
	if err != nil || !ok {
		t.Fatalf("evaluate %s on RabbitMQ: %v: %s", expression, err, out)
	}
	return strings.TrimSuffix(value, "}")
}

// Alarm raises the node's memory alarm, which blocks publishers, until the returned function is called or the test ends.
func (n *RabbitNode) Alarm(t TB) (lift func()) {
	t.Helper()
	n.Eval(t, "rabbit_alarm:set_alarm({{resource_limit, memory, node()}, []})")
	lift = sync.OnceFunc(func() { n.Eval(t, "rabbit_alarm:clear_alarm({resource_limit, memory, node()})") })
	t.Cleanup(lift)
	return lift
}
