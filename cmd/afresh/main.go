// Afresh runs work again later, on a schedule, until it succeeds or the schedule ends, and never loses it.
// Start with "afresh demo", and see "afresh help" for the rest.
package main

import (
	"context"
	"os"

	"github.com/afresh-retry/afresh/internal/cli"
)

func main() {
	os.Exit(cli.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
