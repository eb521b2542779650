//go:build !wasm

package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/bbolt"
)

// The files of a folder. A new database gets its name only once it is whole.
const (
	databaseName = "state.db"
	draftName    = "state.db.new"
	lockName     = "lock"
)

// A Store is a folder that one server holds. It serves one goroutine at a time.
type Store struct {
	folder string
	origin Origin
	lock   *flock.Flock
	// db is nil until the folder has a database. file is what that was when it was opened.
	db   *bbolt.DB
	file fs.FileInfo
}

// Open locks the folder if there is one, and checks that its state continues the origin. It makes no folder.
func Open(folder string, origin Origin) (*Store, error) {
	s := &Store{folder: folder, origin: origin}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return s, checkAbsent(info, err)
	}

	err := s.acquire()
	_, statErr := os.Stat(s.path(databaseName))
	switch {
	case errors.Is(statErr, fs.ErrNotExist) && !errors.Is(err, ErrHeld):
		return s, nil // Without a lock, it is the first update that fails.
	case err == nil:
		err = s.resume()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// checkAbsent fails unless it is sure that there is no state. A folder that may not be looked into could have one.
func checkAbsent(info fs.FileInfo, err error) error {
	switch {
	case info != nil:
		return errors.New("it is a file, want a folder")
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return nil
	}
	return err
}

func (s *Store) path(name string) string { return filepath.Join(s.folder, name) }

func (s *Store) acquire() error {
	lock := flock.New(s.path(lockName))
	switch isLocked, err := lock.TryLock(); {
	case err != nil:
		return err
	case !isLocked:
		return ErrHeld
	}
	s.lock = lock
	return nil
}

// resume opens a database that an earlier server has left, and syncs it.
// That server may have been killed before its last sync, and a repeated update is confirmed without a further write.
func (s *Store) resume() error {
	if err := s.openDatabase(); err != nil {
		return err
	}
	return errors.Join(s.db.Sync(), syncFolder(s.folder))
}

func (s *Store) openDatabase() (err error) {
	defer catchDamage(debug.SetPanicOnFault(true), &err)
	s.file, err = os.Stat(s.path(databaseName))
	if err != nil {
		return err
	}
	if s.file.Size() == 0 { // The store would take it for a new one.
		return damaged("the file is empty")
	}
	s.db, err = openBolt(s.path(databaseName))
	if err != nil {
		return damagedUnlessSystem(err)
	}
	return s.db.View(s.checkHeader)
}

const pageBytes = 4096

func openBolt(path string) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{
		Timeout:      time.Second,
		FreelistType: bbolt.FreelistMapType,
		NoStatistics: true,
		PageSize:     pageBytes,
	})
}

// create makes the folder and its database, and makes sure that a power cut leaves them.
func (s *Store) create() error {
	if err := makeFolder(s.folder); err != nil {
		return err
	}
	if s.lock == nil {
		if err := s.acquire(); err != nil {
			return err
		}
	}
	if _, err := os.Stat(s.path(databaseName)); err == nil && s.file == nil {
		return errors.Join(errors.New("another server has written to it since this one started"), s.Close())
	}

	if s.file == nil {
		if err := s.writeDraft(); err != nil {
			_ = os.Remove(s.path(draftName)) // The first error says more.
			return err
		}
	}
	if err := syncFolder(s.folder); err != nil {
		return err
	}
	return s.openDatabase()
}

func (s *Store) writeDraft() error {
	draft := s.path(draftName)
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := openBolt(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(db.Update(s.writeHeader), db.Close()); err != nil {
		return err
	}

	file, err := os.Stat(draft)
	if err != nil {
		return err
	}
	if err := os.Rename(draft, s.path(databaseName)); err != nil {
		return err
	}
	s.file = file
	return nil
}

// makeFolder also makes the parents, and syncs each new entry. Only the owner may read what users have sent.
func makeFolder(folder string) error {
	parent := filepath.Dir(filepath.Clean(folder))
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != folder {
		if err := makeFolder(parent); err != nil {
			return err
		}
	}
	made := os.Mkdir(folder, 0o700)
	if made != nil && !errors.Is(made, fs.ErrExist) {
		return made
	}
	// A folder within one that may not be read is not from a server.
	if err := syncFolder(parent); made == nil || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return nil
}

func syncFolder(folder string) error {
	if runtime.GOOS == "windows" { // It cannot sync a folder, and journals the entries itself.
		return nil
	}
	f, err := os.Open(folder)
	if err != nil {
		return err
	}
	err = f.Sync()
	// Some shared folders cannot be synced, as on Windows.
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, f.Close())
}

// checkInPlace finds a database that has been deleted or replaced, which would take writes that no restart reads.
func (s *Store) checkInPlace() error {
	if now, err := os.Stat(s.path(databaseName)); err != nil || !os.SameFile(now, s.file) {
		return fmt.Errorf("%s has been removed or replaced", s.path(databaseName))
	}
	return nil
}

// Close releases the folder.
func (s *Store) Close() (err error) {
	if s.db != nil {
		err = s.db.Close()
		s.db = nil
	}
	if s.lock != nil {
		err = errors.Join(err, s.lock.Unlock())
		s.lock = nil
	}
	return err
}
