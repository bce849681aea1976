package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"stagefs/control"
	"stagefs/control/internal/activity"
	"stagefs/control/internal/agent"
	"stagefs/control/internal/audit"
	"stagefs/control/internal/comments"
	"stagefs/control/internal/events"
	"stagefs/control/internal/files"
	"stagefs/control/internal/homes"
	"stagefs/control/internal/kept"
	"stagefs/control/internal/views"
	"stagefs/control/internal/workspace"
	"stagefs/control/sandbox"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

// tunables are what a build for tests can change.
type tunables struct {
	// idle is how long the daemon stays with no client and no mount; linger, how long a mount stays
	// after its last run.
	idle, linger time.Duration
	// permission is how long a host may take to answer session.request_permission.
	permission time.Duration
	// inputGrace is how long calls may go on after the input of a host that asked for that to end them.
	// It lets the quick calls of `echo … | stagefs serve --stdio` finish.
	inputGrace time.Duration
	failPoint  func(name string) error
}

// Server is the daemon of one workspace.
type Server struct {
	workspace workspace.Workspace
	version   string
	started   time.Time
	settings  tunables
	methods   map[string]method

	lock  *flock.Flock
	root  os.FileInfo
	git   *gitctl.Workspace
	store *overlaystore.Store
	homes *homes.Keeper
	views *views.Manager

	events   *events.Hub
	journal  *audit.Journal
	agents   *agent.Manager
	files    *files.Service
	gateways gateways
	comments *comments.Service

	activity  *activity.Registry
	observers observers

	// These outlast their connections.
	kept          kept.Table
	keptTerminals terminals

	// probeNamespace starts a process only once, since every command asks for capabilities.
	probeNamespace func() error
	borrowing      borrowing

	// life ends when the daemon begins to stop, and cancels every call.
	life      context.Context
	stop      context.CancelFunc
	runNumber atomic.Uint64
	// calls and conns grow only under mu, while life lasts.
	calls, conns sync.WaitGroup

	mu         sync.Mutex // guards what follows
	clients    map[*conn]struct{}
	lastClient time.Time
	notices    []string

	owner *endpoint // belongs to Start and Run
}

// Start takes the workspace's lock, clears up after a daemon that was killed, and listens.
func Start(ctx context.Context, w workspace.Workspace, version string) (*Server, *control.Error) {
	s := &Server{
		workspace: w, version: version, started: time.Now(),
		settings: tunables{idle: time.Minute, linger: 2 * time.Minute, permission: 5 * time.Minute, inputGrace: time.Second},
		methods:  allMethods(), clients: map[*conn]struct{}{},
	}
	s.life, s.stop = context.WithCancel(ctx)
	s.activity = activity.New(s.observers.tell)
	s.probeNamespace = sync.OnceValue(sandbox.ProbeNamespace)
	go s.probeNamespace() //nolint:errcheck // capabilities reports it
	if err := s.start(); err != nil {
		s.stop()
		return nil, s.explain(errors.Join(err, s.release()))
	}
	return s, nil
}

func (s *Server) start() (err error) {
	w := s.workspace
	if err := s.settings.readTestEnvironment(); err != nil {
		return err
	}
	if err := w.Check(); err != nil {
		return err
	}
	if err := s.takeLock(); err != nil {
		return err
	}
	if last, err := w.ReadRecord(); err == nil {
		if err := views.ClearDead(last.Mounts); err != nil {
			s.notices = append(s.notices, err.Error())
		}
	}
	if s.root, err = os.Stat(w.Root); err != nil {
		return err
	}
	if err := w.MakeRuntimeDir(); err != nil {
		return err
	}
	// Before recovery, which may be long: a client that gives up waiting names this pid.
	if err := s.writeRecord(nil); err != nil {
		return err
	}
	s.git = gitctl.New(w.Root, w.StateDir)
	s.store, err = overlaystore.Open(s.life, overlaystore.Options{
		Root: w.Root, Dir: w.StoreDir(), Git: s.git, Scratch: s.scratchRule, FailPoint: s.settings.failPoint, Retention: s.retention,
		OnStep: s.announceStep, OnCatalog: s.observers.tell,
	})
	if err != nil {
		return err
	}
	s.homes, err = homes.Open(s.life, homes.Config{Workspace: w, Merger: s.git, FailPoint: s.settings.failPoint, Retention: s.retention})
	if err != nil {
		s.notices = append(s.notices, "what is staged in the home cannot be used: "+err.Error())
	}
	if err := s.homes.CatchUp(s.life, s.store); err != nil {
		s.notices = append(s.notices, "a session's renaming or removal has not reached the home: "+err.Error())
	}
	if notice := s.homes.Recover(s.life, s.store); notice != "" {
		s.notices = append(s.notices, notice)
	}
	s.views = views.New(views.Config{Roots: s.store.Roots, Workspace: w, Linger: s.settings.linger, Record: s.writeRecord, Warm: s.visitedByGit, Profiles: s.profiles})
	s.events, s.journal = s.newHub(), &audit.Journal{Path: filepath.Join(w.StateDir, "audit.jsonl")}
	if s.files, err = files.New(files.Config{Root: w.Root, LockDir: w.LockDir(), Attribute: s.events.Attribute}); err != nil {
		return err
	}
	s.comments = comments.New(s.git)
	s.agents = agent.NewManager(w.Root, filepath.Join(w.StateDir, "agent"))
	s.owner, err = s.listen(s.ownerSocket(), "")
	return err
}

// visitedByGit picks the directories that `git status` reads, as most tools that walk a project do.
func (s *Server) visitedByGit(dir string) bool {
	belowGitDir := strings.Contains("/"+dir, "/.git/")
	return dir == "." || !belowGitDir && !s.git.IgnoredInRealTree(dir)
}

// takeLock waits briefly, because a client that looks for a daemon holds the lock for a moment.
func (s *Server) takeLock() error {
	ctx, cancel := context.WithTimeout(s.life, 10*time.Second)
	defer cancel()
	lock := flock.New(s.workspace.DaemonLock())
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another daemon holds %s", lock.Path())
	} else if err != nil {
		return err
	}
	s.lock = lock
	return nil
}

func (s *Server) ownerSocket() string { return filepath.Join(s.workspace.RuntimeDir(), "control.sock") }

func (s *Server) writeRecord(mounts []workspace.MountRecord) error {
	return s.workspace.WriteRecord(workspace.Record{
		Root: control.Path(s.workspace.Root), PID: os.Getpid(), Socket: control.Path(s.ownerSocket()), Mounts: mounts,
	})
}

const firstClientGrace = 5 * time.Second

// Run serves until the daemon is idle or told to stop, or the context of Start ends.
func (s *Server) Run() error {
	// Whoever started this daemon may have waited through a long recovery, and has yet to connect.
	s.mu.Lock()
	s.lastClient = time.Now().Add(firstClientGrace)
	s.mu.Unlock()
	ticker := time.NewTicker(min(2*time.Second, s.settings.idle, s.settings.linger))
	defer ticker.Stop()
	paceCollector()
	var memory trimmer
	for {
		select {
		case <-ticker.C:
			s.upkeep()
			memory.tick()
		case <-s.life.Done():
			return s.shutDown()
		}
	}
}

func (s *Server) upkeep() {
	if _, err := os.Stat(s.workspace.DaemonLock()); errors.Is(err, os.ErrNotExist) {
		slog.Warn("the state directory has been removed")
		s.stop()
		return
	}
	// Logging out, or a cleaner of temporary files, takes the socket from under a live daemon.
	if _, err := os.Lstat(s.ownerSocket()); errors.Is(err, os.ErrNotExist) {
		s.owner.closeListener()
		if owner, err := s.listen(s.ownerSocket(), ""); err == nil {
			s.owner = owner
		} else {
			slog.Warn("the socket has been removed", "error", err)
			s.stop()
			return
		}
	}
	s.views.Expire(s.life)

	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.clients) == 0 && time.Since(s.lastClient) > s.settings.idle && s.views.Empty() && !s.kept.Awaited() {
		s.stop()
	}
}

// rootReplaced reports whether the workspace's path no longer leads to the tree that the store has
// open, as after a fresh clone in its place.
func (s *Server) rootReplaced() bool {
	now, err := os.Stat(s.workspace.Root)
	return err != nil || !os.SameFile(s.root, now)
}

func (s *Server) shutDown() error {
	s.owner.closeListener()
	// Whoever got in under mu before life ended has been counted once we have held it.
	s.mu.Lock()
	clients := slices.Collect(maps.Keys(s.clients))
	s.mu.Unlock()
	s.calls.Wait()
	for _, client := range clients {
		client.lines.hangUp()
	}
	s.conns.Wait()
	s.views.Close()

	if sessions, err := s.store.Sessions(); err == nil && len(sessions) == 0 {
		_ = s.workspace.Forget() // the state directory may have gone
	}
	s.workspace.TidyRuntimeDir()
	return s.release()
}

func (s *Server) release() error {
	var failures []error
	if s.homes != nil {
		failures = append(failures, s.homes.Close())
	}
	if s.store != nil {
		failures = append(failures, s.store.Close())
	}
	if s.git != nil {
		failures = append(failures, s.git.Close())
	}
	if s.lock != nil {
		failures = append(failures, s.lock.Close())
	}
	return errors.Join(failures...)
}
