package rig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Configure gives the node an advanced.config, a list of Erlang terms, from its next Restart on.
func (n *RabbitNode) Configure(t TB, terms string) {
	t.Helper()
	advanced, env := filepath.Join(n.dir, "advanced.config"), filepath.Join(n.dir, "env.conf")
	err := errors.Join(
		os.WriteFile(advanced, []byte(terms+".\n"), 0o600),
		os.Remove(env), // it is read-only
		os.WriteFile(env, fmt.Appendf(nil, "ADVANCED_CONFIG_FILE=%q\n", advanced), 0o400),
	)
	if err != nil {
		t.Fatalf("configure RabbitMQ: %v", err)
	}
}
