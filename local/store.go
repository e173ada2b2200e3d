// Package local is afresh's embedded store: queues and a ledger in a folder on the local disk, with no server.
//
// Every write is synced before it is acknowledged, and concurrent writes share a sync. Waiting tasks are indexed
// on disk by due time, and only those due in the next few seconds are in memory. One process holds a store at a time.
package local

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/afresh-retry/afresh"
	"github.com/afresh-retry/afresh/internal/wire"
)

// ErrLocked means that another process, or another Store in this one, holds the folder.
var ErrLocked = errors.New("the store is open in another process")

var errClosed = fmt.Errorf("the embedded store is closed: %w", fs.ErrClosed)

// A Store is an open folder. Its methods may be called concurrently.
type Store struct {
	db     *pebble.DB
	lock   *pebble.Lock
	writer *writer

	mu     sync.RWMutex // held for reading while db is used outside the writer
	closed bool
	tables map[string]*table
}

// Open opens the store in dir, and creates it if there is none. The logger gets the storage engine's faults;
// nil means [slog.Default].
func Open(dir string, logger *slog.Logger) (*Store, error) {
	s, err := open(dir, vfs.Default, logger)
	if err != nil {
		return nil, fmt.Errorf("open the embedded store in %s: %w", dir, err)
	}
	return s, nil
}

func open(dir string, files vfs.FS, logger *slog.Logger) (*Store, error) {
	dir = filepath.Join(dir, "store")
	if err := makeDurableDir(files, dir); err != nil {
		return nil, err
	}
	lock, err := pebble.LockDirectory(dir, files)
	if _, cannotCreate := errors.AsType[*fs.PathError](err); cannotCreate {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: stop that process, reach it through its HTTP API, or use another folder (%w)", ErrLocked, err)
	}
	logger = cmp.Or(logger, slog.Default())
	db, err := openEngine(dir, engineOptions(files, lock, logger))
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, lock: lock, writer: newWriter(db, logger)}
	if err = checkFormat(db); err == nil {
		s.tables, err = loadTables(s.writer)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close(), lock.Close())
	}
	go s.writer.run()
	return s, nil
}

// makeDurableDir creates dir for this user only, and syncs its parents so that it survives a power cut.
func makeDurableDir(files vfs.FS, dir string) error {
	if _, err := files.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := makeDurableDir(files, parent); err != nil {
			return err
		}
	}
	if err := files.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	folder, err := files.OpenDir(parent)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Queue returns the queue of this name, which comes to exist when it is first used.
func (s *Store) Queue(name string) *Queue {
	return &Queue{name: name, store: s, table: s.table(queueSpace, name)}
}

// Queues returns the names of the queues that have been used, in order.
func (s *Store) Queues() []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var names []string
	for prefix := range s.tables {
		if r := wire.NewReader([]byte(prefix[1:])); prefix[0] == queueSpace {
			names = append(names, r.Text())
		}
	}
	slices.Sort(names)
	return names
}

// Ledger returns a ledger for jobs on a broker whose workers all live in this process.
func (s *Store) Ledger() afresh.Ledger { return ledger{s} }

func (s *Store) table(space byte, name string) *table {
	prefix := tablePrefix(space, name)
	s.mu.RLock()
	t := s.tables[prefix]
	s.mu.RUnlock()
	if t != nil {
		return t
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tables[prefix] == nil {
		s.tables[prefix] = newTable(s.writer, prefix)
	}
	return s.tables[prefix]
}

// Close finishes the writes in flight and frees the folder. Stop the store's jobs first.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	if err := s.writer.stop(); err != nil {
		// After a failed write the storage engine may hold its own locks, and cannot be closed.
		return err
	}
	return errors.Join(s.db.Close(), s.lock.Close())
}
