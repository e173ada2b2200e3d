package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/afresh-retry/afresh/internal/rig"
)

// nobody is the user and group that runs PostgreSQL in place of root, which it refuses.
const nobody = 65534

// startPostgreSQL starts a new cluster that syncs each commit, and returns its URL.
func startPostgreSQL(t *trial) string {
	data, port := filepath.Join(t.dir, "postgresql"), rig.FreePort(t)
	t.check(os.Mkdir(data, 0o700))
	var launcher []string
	if os.Geteuid() == 0 {
		t.check(os.Chmod(t.dir, 0o711))
		t.check(os.Chown(data, nobody, nobody))
		launcher = []string{"setpriv", "--reuid", strconv.Itoa(nobody), "--regid", strconv.Itoa(nobody), "--clear-groups"}
	}
	start := func(program string, args ...string) *rig.Process {
		words := slices.Concat(launcher, []string{rig.Tool(t, "postgresql/bin/"+program), "-D", data}, args)
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Dir = data
		return rig.Start(t, cmd)
	}
	t.check(start("initdb", "--username=bench", "--auth=trust", "--no-locale", "--encoding=UTF8").Wait())
	server := start("postgres", "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", "", "-c", "shared_buffers=1GB", "-c", "max_wal_size=4GB")
	t.Cleanup(func() {
		// A killed server would leave its shared memory behind.
		server.Signal(os.Interrupt)
		t.check(server.Wait())
	})
	server.AwaitOutput("ready to accept connections")
	return "postgres://bench@" + rig.Addr(port) + "/postgres?sslmode=disable"
}

// startRedis starts a server that syncs each write before it answers, and returns its address.
func startRedis(t *trial) string {
	port := rig.FreePort(t)
	rig.Start(t, exec.Command(rig.Tool(t, "redis/bin/redis-server"), "--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", t.dir,
		"--appendonly", "yes", "--appendfsync", "always", "--auto-aof-rewrite-percentage", "0", "--save", "",
	)).AwaitOutput("Ready to accept connections")
	return rig.Addr(port)
}
