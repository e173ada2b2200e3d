// Package e2e holds the tests of the built binary: real processes, signals and brokers, on loopback.
package e2e
