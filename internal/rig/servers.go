package rig

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
)

// Fauxqs returns a fast emulator of SQS and SNS. It does not speak SQS's Query protocol.
func Fauxqs(t TB) *Emulator {
	t.Helper()
	return fauxqs.open(t, node(t, "fauxqs",
		`import {buildApp} from "fauxqs"; await buildApp({logger: false}).listen({host: "127.0.0.1", port})`))
}

// LocalSQS returns an emulator of SQS that checks requests well, but keeps no FIFO order or receive count.
func LocalSQS(t TB) *Emulator {
	t.Helper()
	return localSQS.open(t, node(t, "local-aws-sqs",
		`import {createSqsServer} from "local-aws-sqs"; await createSqsServer({hostname: "127.0.0.1", port})`))
}

// Dynalite returns a fast emulator of DynamoDB. It has no transactions, and turning TTL on does nothing.
func Dynalite(t TB) *Emulator {
	t.Helper()
	return dynalite.open(t, node(t, "dynalite",
		`import dynalite from "dynalite"; dynalite({createTableMs: 0}).listen(port, "127.0.0.1")`))
}

// Moto returns an emulator of SQS, SNS and DynamoDB that suits a few hundred messages at most.
func Moto(t TB) *Emulator {
	t.Helper()
	program := Tool(t, "moto/bin/moto_server")
	return moto.open(t, func(port string) *exec.Cmd {
		return exec.Command(program, "-H", "127.0.0.1", "-p", port)
	})
}

// node returns the command that runs a script, with the constant port set, beside an npm package.
func node(t TB, pkg, script string) func(port string) *exec.Cmd {
	t.Helper()
	program := Tool(t, "node/bin/node")
	Tool(t, "emulators/node_modules/"+pkg)
	return func(port string) *exec.Cmd {
		cmd := exec.Command(program, "--input-type=module", "--eval", "const port = "+port+"; "+script)
		cmd.Dir = filepath.Join(toolsDir(), "emulators")
		return cmd
	}
}

var (
	fauxqs, localSQS server
	dynalite         = server{lacks: "UpdateTimeToLive"}
	moto             = server{oneAtATime: "dynamodb"}
)

// A server starts on first use, and lasts as long as this process.
type server struct {
	// lacks is an action that the server does not know. It succeeds, and does nothing.
	lacks string
	// oneAtATime is a service whose calls take turns, because the server's conditional writes are not atomic.
	oneAtATime string
	turn       sync.Mutex

	once  sync.Once
	scope scope // its cleanups never run
	url   string
	pid   int
	rules rules
}

func (s *server) open(t TB, command func(port string) *exec.Cmd) *Emulator {
	t.Helper()
	s.once.Do(func() {
		s.scope.call(func() {
			port := FreePort(&s.scope)
			process := Start(&s.scope, command(strconv.Itoa(port)))
			process.AwaitPort(port)
			s.url, s.pid = "http://"+Addr(port), process.Pid()
		})
	})
	if err := s.scope.err(); err != nil {
		t.Fatalf("start an emulator: %v", err)
	}
	return newEmulator(t, s)
}
