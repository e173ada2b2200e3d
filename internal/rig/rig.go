// Package rig starts real servers and independent emulators on loopback, for tests and benchmarks.
// scripts/tools installs them.
package rig

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// Patience is how long the rig waits for anything. It allows for a very busy machine.
const Patience = 2 * time.Minute

// TB is the part of testing.TB that the rig uses. [Run] provides one outside tests.
type TB interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Run calls f as a test would be called, stops what f started, and returns its failures. A skip is one.
func Run(f func(t TB)) error {
	s := new(scope)
	s.call(func() { f(s) })
	for _, cleanup := range slices.Backward(s.cleanups) {
		s.call(cleanup)
	}
	return s.err()
}

// A scope is a TB outside any test.
type scope struct {
	mu       sync.Mutex
	cleanups []func()
	failures []error
}

// call gives f a goroutine that Fatalf can end.
func (s *scope) call(f func()) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Wait()
}

func (s *scope) err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.failures...)
}

func (s *scope) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *scope) Errorf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, fmt.Errorf(format, args...))
}

func (s *scope) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

func (s *scope) Skipf(format string, args ...any) { s.Fatalf(format, args...) }
func (s *scope) Logf(format string, args ...any)  { log.Printf(format, args...) }
func (s *scope) Failed() bool                     { return s.err() != nil }
func (s *scope) Helper()                          {}

// Eventually waits until done reports true, and fails the test if that takes longer than [Patience].
func Eventually(t TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %s waiting for: %s", Patience, what)
		}
		time.Sleep(pause)
	}
}

// Name returns a new name for a queue, topic or table. Tests share servers, so each needs its own.
func Name(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:10])
}
