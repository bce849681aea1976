package overlaystore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/fdcache"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/transaction"
	"stagefs/overlaystore/internal/view"
	"stagefs/overlaystore/internal/watch"
)

// Options says which store to open.
type Options struct {
	// Root is the real tree. Dir is the state directory, which is created if it is missing.
	Root, Dir string
	Git       Git
	// Scratch, if set, is called for each look at a session that has ignored changes. Its rule picks
	// those that are caches, which are not listed, merged or committed unless they are named.
	// Rules with the same version pick the same.
	Scratch func() (rule func(path string, isDir bool) bool, version string)
	// FailPoint, if set, is called at each step of commit, undo and recovery, and in sync. It lets a
	// test stop the process there, or fail the step.
	FailPoint func(name string) error
	// Retention, if set, is asked before each thinning of the history. While it fails, none is thinned.
	Retention func() (Retention, error)
	// OnStep, if set, is told of each step when it has closed. It must not use the session.
	OnStep func(session string, step Step)
	// OnCatalog, if set, is called when a session has been made, renamed or removed. It must not use the store.
	OnCatalog func()
	// Home is set if Root is a home.
	Home *HomeOptions
}

// Store is the sessions of one workspace.
type Store struct {
	shared  view.Shared
	dir     string
	git     Git
	scratch func() (rule func(path string, isDir bool) bool, version string)
	onStep  func(session string, step Step)
	site    *transaction.Site

	onCatalog func()

	// operations is held shared by every operation on a session, and exclusively by Close.
	operations sync.RWMutex
	// realTreeTurn makes commits and undos take turns, and guards unfinished.
	realTreeTurn turn
	unfinished   *journal
	// catalog is held while a session is created or removed; taken after operations.
	catalog sync.Mutex
	// collecting lets one collection run at a time; taken before all others.
	collecting    turn
	retention     func() (Retention, error)
	stopCollector func()

	mu          sync.Mutex // guards the fields below
	sessions    map[uint64]*Session
	lastSession uint64
	notices     []string
}

// Open opens a store, and finishes or rolls back a commit that was interrupted.
func Open(ctx context.Context, options Options) (*Store, error) {
	s := &Store{dir: options.Dir, git: options.Git, scratch: options.Scratch, onStep: options.OnStep, onCatalog: options.OnCatalog, sessions: map[uint64]*Session{}}
	s.shared.Policy, s.shared.Files = options.Git, fdcache.New()
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, s.explain(err)
	}
	var err error
	if s.shared.Real, err = realtree.Open(options.Root); err != nil {
		return nil, err
	}
	if options.Home != nil {
		s.shared.Real.Fence(options.Home.Fenced)
	}
	if s.shared.Manifest, err = manifest.Open(s.dir); err != nil {
		return nil, s.explain(errors.Join(err, s.shared.Real.Close()))
	}
	s.shared.Watcher = watch.New()
	if s.shared.Bodies, err = bodies.Open(s.shared.Manifest); err == nil {
		err = s.loadCatalog()
	}
	s.site = &transaction.Site{
		Real: s.shared.Real, Bodies: s.shared.Bodies, RescueDir: s.shared.Manifest.Path("rescued"), Notify: s.notify, FailPoint: options.FailPoint,
	}
	if options.FailPoint == nil {
		s.site.FailPoint = func(string) error { return nil }
	}
	if s.retention = options.Retention; s.retention == nil {
		s.retention = func() (Retention, error) { return Retention{}, nil }
	}
	if err == nil {
		err = s.migrate(ctx)
	}
	if err != nil {
		s.shared.Watcher.Close()
		return nil, s.explain(errors.Join(err, s.shared.Manifest.Close(), s.shared.Real.Close()))
	}
	s.loadNotices()
	if rescued, _ := os.ReadDir(s.site.RescueDir); len(rescued) > 0 {
		s.notify(fmt.Sprintf("%s holds files that a recovery could not put back. Look at them, and delete it.", s.site.RescueDir))
	}
	if err := s.recoverInterrupted(ctx); err != nil {
		s.notify(err.Error())
	}
	s.stopCollector = s.startCollector()
	return s, nil
}

// Close leaves the store ready for the next process. No session may be mounted.
func (s *Store) Close() error {
	s.stopCollector()
	s.operations.Lock()
	defer s.operations.Unlock()
	for _, session := range s.allSessions() {
		if session.view != nil {
			session.stopRecording()
			session.view.Close()
		}
		session.closeGround()
	}
	s.shared.Watcher.Close()
	s.saveNotices()
	return errors.Join(s.shared.Manifest.Close(), s.shared.Real.Close())
}

func (s *Store) allSessions() []*Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.sessions), func(a, b *Session) int { return cmp.Compare(a.Name(), b.Name()) })
}

// explain turns damage into an Error with its remedy, and leaves other errors as they are.
func (s *Store) explain(err error) error {
	var explained *Error
	var format *manifest.FormatError
	var file *manifest.DamageError
	var body *bodies.DamageError
	var unsynced *manifest.SyncError
	switch {
	case err == nil || errors.As(err, &explained):
		return err
	case errors.As(err, &format):
		return newError(ErrDamaged, "Use the release of stagefs that wrote it, or a later one.",
			"cannot open %s: %v; nothing was changed", s.dir, format)
	case errors.As(err, &unsynced):
		return newError(ErrDamaged, "Views can still be read: copy out what you cannot lose. Then see to the disk, "+
			"and run `stagefs daemon stop` and `stagefs fsck`.",
			"the store's disk failed to save recent writes (%v); no further change is accepted", unsynced)
	case errors.As(err, &body):
		return newError(ErrDamaged, "Run `stagefs fsck` to see which files that affects and what can be saved.",
			"the store is damaged: %v; nothing was changed", body)
	case errors.As(err, &file) || errors.Is(err, layer.ErrMalformed):
		return newError(ErrDamaged, fmt.Sprintf("Restore %s from a backup, or move it aside to start afresh. "+
			"The content of staged files is in its work and bodies directories.", s.dir),
			"the store is damaged: %v; the real tree and the store were left as they are", err)
	}
	return err
}

// stored is what the manifest holds as a gob. Their field names are part of the store's format.
type stored interface {
	sessionRecord | historyRecord | journal | takenBackList
}

func encode[T stored](value *T) []byte {
	var data bytes.Buffer
	_ = gob.NewEncoder(&data).Encode(value) // these types always encode
	return data.Bytes()
}

func decode[T stored](data []byte) (*T, error) {
	value := new(T)
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(value); err != nil {
		return nil, fmt.Errorf("%w: %w", layer.ErrMalformed, err)
	}
	return value, nil
}
