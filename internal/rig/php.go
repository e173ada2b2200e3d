package rig

import "os/exec"

// PHP returns the command that runs a script with Debian's PHP, which has Symfony Messenger and the AMQP extension.
func PHP(t TB, script string, args ...string) *exec.Cmd {
	t.Helper()
	Tool(t, "/usr/share/php/Symfony/Component/Messenger/autoload.php")
	cmd := exec.Command(Tool(t, "php"), append([]string{script}, args...)...)
	cmd.Env = Env()
	return cmd
}
