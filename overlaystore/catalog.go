package overlaystore

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/steps"
	"stagefs/overlaystore/internal/view"
)

// The store's own keys in the manifest. IDs are eight bytes, big-endian.
const (
	catalogPrefix = "c"
	sessionPrefix = catalogPrefix + "s" // then the session's ID: a sessionRecord
	historyPrefix = catalogPrefix + "h" // then the session's and the entry's ID: a historyRecord
	journalKey    = catalogPrefix + "j" // a journal, while a commit or undo is unfinished
)

func keyOf(prefix string, ids ...uint64) []byte {
	key := []byte(prefix)
	for _, id := range ids {
		key = binary.BigEndian.AppendUint64(key, id)
	}
	return key
}

type sessionRecord struct {
	ID      uint64
	Name    string
	Created time.Time
	// LastHistory is the highest ID that an entry of its history has had.
	LastHistory uint64
	// Throwaway sessions have no name that a caller can give, and do not outlive the process.
	Throwaway bool
	Immediate bool
	// Branch is nil for a live session, and for a throwaway one.
	Branch *BranchSpec
	// Published has, for each real branch, the commits that Publish has put it at.
	Published map[string][]string
	Roots     []Root
	// FirstName is empty until the session is renamed.
	FirstName string
	// Policy is what SetPolicy was given.
	Policy []byte
}

const maxSessionName = 64

// CheckName says why a name cannot be a session's. It must also do as a file name and in a git ref.
func CheckName(name string) error {
	valid := name != "" && len(name) <= maxSessionName &&
		!strings.Contains(name, "..") && !strings.HasSuffix(name, ".") && !strings.HasSuffix(name, ".lock")
	for i, r := range name[:min(len(name), maxSessionName)] {
		valid = valid && (unicode.IsLetter(r) || unicode.IsNumber(r) || r == '_' || i > 0 && (unicode.IsMark(r) || strings.ContainsRune(".@+-", r)))
	}
	if !valid {
		return newError(ErrInvalid, "Use up to 64 letters, digits and _ . @ + -, starting with a letter, a digit or _.",
			"%q cannot be the name of a session", name[:min(len(name), 2*maxSessionName)])
	}
	return nil
}

func (s *Store) newSession(record sessionRecord, hasNoSteps bool) *Session {
	journal := steps.NewJournal(s.shared.Manifest, s.shared.Bodies, record.ID, hasNoSteps)
	session := &Session{store: s, id: record.ID, record: record, journal: journal}
	session.name.Store(&record.Name)
	return session
}

func (s *Store) loadCatalog() error {
	var history []*historyRecord
	err := s.shared.Manifest.Scan([]byte(catalogPrefix), func(key, value []byte) (err error) {
		switch string(key[:min(len(key), len(journalKey))]) {
		case sessionPrefix:
			record, err := decode[sessionRecord](value)
			if err == nil {
				s.sessions[record.ID] = s.newSession(*record, false)
				s.lastSession = max(s.lastSession, record.ID)
			}
			return err
		case historyPrefix:
			record, err := decode[historyRecord](value)
			history = append(history, record)
			return err
		case journalKey:
			s.unfinished, err = decode[journal](value)
			return err
		}
		return layer.ErrMalformed
	})
	if err != nil {
		return err
	}
	slices.SortFunc(history, func(a, b *historyRecord) int { return cmp.Compare(a.ID, b.ID) })
	for _, record := range history {
		if session := s.sessions[record.Session]; session != nil {
			session.history = append(session.history, record)
		}
	}
	s.reach(s.Roots())
	if s.unfinished != nil {
		s.reach(s.unfinished.Roots)
	}
	s.removeLeftovers()
	return nil
}

// removeLeftovers deletes the throwaway sessions of an earlier process, and the working files of
// sessions whose removal it did not finish. What fails is tried again at the next start.
func (s *Store) removeLeftovers() {
	for _, session := range s.allSessions() {
		if session.record.Throwaway {
			_ = s.destroy(session)
		}
	}
	s.removeUnusedGrounds()
	dirs, _ := os.ReadDir(s.shared.Manifest.Path(view.WorkRoot))
	for _, dir := range dirs {
		if id, err := strconv.ParseUint(dir.Name(), 10, 64); err == nil && s.sessions[id] == nil {
			_ = os.RemoveAll(s.shared.Manifest.Path(view.WorkDir(id)))
		}
	}
}

func (s *Store) find(name string) (*Session, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known := []string{"default"} // which need not have been made
	for _, session := range s.sessions {
		if session.Name() == name {
			return session, nil
		}
		if !session.record.Throwaway {
			known = append(known, session.Name())
		}
	}
	return nil, newError(ErrNotFound, didYouMean(name, known)+"Run `stagefs session list` to see the sessions.", "there is no session %q", name)
}

// Session returns an existing session.
func (s *Store) Session(name string) (*Session, error) {
	session, err := s.find(name)
	if err == nil {
		err = session.load()
	}
	if err != nil {
		return nil, err
	}
	return session, nil
}

// Sessions describes the sessions, sorted by name.
func (s *Store) Sessions() ([]SessionInfo, error) {
	var infos []SessionInfo
	for _, session := range s.allSessions() {
		if session.throwaway() {
			continue
		}
		info := SessionInfo{Name: session.Name(), Created: session.created(), Immediate: session.Immediate(), Branch: session.Branch()}
		// A damaged session is still listed, so that it can be removed.
		if session.load() == nil {
			info.DiskBytes = session.DiskBytes()
		}
		infos = append(infos, info)
	}
	return infos, nil
}

// Create makes an empty session.
func (s *Store) Create(name string) (*Session, error) {
	s.operations.RLock()
	defer s.operations.RUnlock()
	return s.create(sessionRecord{Name: name}, nil)
}

// Ensure returns a session, which it creates if need be.
func (s *Store) Ensure(name string) (*Session, error) {
	session, err := s.Session(name)
	if errors.Is(err, ErrNotFound) {
		if session, err = s.Create(name); errors.Is(err, ErrExists) {
			return s.Session(name)
		}
	}
	return session, err
}

// create makes a session that starts with the given changes, if any.
func (s *Store) create(record sessionRecord, start *view.Transition) (*Session, error) {
	return s.createOver(nil, record, start)
}

// checkFree says why a new session cannot have a name.
func (s *Store) checkFree(name string) error {
	_, err := s.find(name)
	if err == nil {
		return newError(ErrExists, "Choose another name.", "the session %q exists already", name)
	} else if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

// createOver is create for a view that lies on a branch's base, unless side is nil.
func (s *Store) createOver(side *branchSide, record sessionRecord, start *view.Transition) (*Session, error) {
	return s.createWithSteps(side, record, start, nil)
}

// createWithSteps is createOver for a session whose journal copySteps adds to a batch, if it is set.
func (s *Store) createWithSteps(side *branchSide, record sessionRecord, start *view.Transition, copySteps func(*manifest.Batch, uint64)) (*Session, error) {
	s.catalog.Lock()
	defer s.catalog.Unlock()
	s.mu.Lock()
	s.lastSession++
	record.ID, record.Created = s.lastSession, time.Now()
	s.mu.Unlock()
	if record.Throwaway {
		record.Name = ".check-" + strconv.FormatUint(record.ID, 10)
	} else if err := s.checkFree(record.Name); err != nil {
		return nil, err
	}
	if err := s.shared.Manifest.Ready(true); err != nil {
		return nil, err
	}
	opened, err := s.openView(side, record, true)
	if err != nil {
		return nil, err
	}
	session := s.newSession(record, copySteps == nil)
	session.view, session.branch = opened, side
	session.startRecording()
	register := func(batch *manifest.Batch) {
		batch.Put(keyOf(sessionPrefix, record.ID), encode(&record))
		if copySteps != nil {
			copySteps(batch, record.ID)
		}
	}
	if start == nil {
		var batch manifest.Batch
		register(&batch)
		s.shared.Manifest.Append(&batch)
	} else {
		start.Also = register
		thaw := opened.Freeze()
		err = session.install(*start)
		thaw()
		if err != nil {
			opened.Close()
			return nil, err
		}
	}
	defer s.announceCatalog()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[record.ID] = session
	return session, nil
}

// Fork makes a session with the changes and the steps of another, and no other history.
func (s *Store) Fork(ctx context.Context, from, to string) error {
	source, err := s.Session(from)
	if err = errors.Join(err, CheckName(to)); err != nil {
		return err
	}
	return source.operate(ctx, func() error {
		sv, thaw, err := source.frozenSurvey(ctx, everything)
		if err != nil {
			return err
		}
		thaw()
		if source.branch != nil {
			return sv.forkBranch(ctx, to)
		}
		if _, err := source.journal.Entries(); err != nil {
			return err
		}
		copySteps := func(batch *manifest.Batch, id uint64) { source.journal.LogCopy(batch, id, source.gitLanded()) }
		copied := sv.Extract(func(it *plan.Item) bool { return !it.Waypoint() })
		copied.Normalize()
		_, err = s.createWithSteps(nil, sessionRecord{Name: to, Roots: source.Roots(), Policy: source.Policy()}, &view.Transition{Next: copied, State: source.view.State()}, copySteps)
		return err
	})
}

// Remove deletes a session with its history. It must not be mounted. Without force it must have no
// pending change that git does not ignore.
func (s *Store) Remove(ctx context.Context, name string, force bool) error {
	session, err := s.find(name)
	if err != nil {
		return err
	}
	if err := session.load(); err != nil && !force {
		return err
	}
	return session.operate(ctx, func() error {
		if !force {
			sv, err := session.survey(ctx, listed)
			if err != nil {
				return err
			}
			if pending, err := sv.hasUnlandedWork(ctx); err != nil {
				return err
			} else if pending {
				return newError(ErrRefused, fmt.Sprintf("Commit them, or remove the session with `stagefs session rm --force %q`.", name),
					"the session %q has pending changes; it was not removed", name)
			}
		}
		session.releaseBranch(context.WithoutCancel(ctx))
		return s.destroy(session)
	})
}

func (s *Store) destroy(session *Session) error {
	session.annotations.mu.Lock() // or one could be written after the others have gone
	defer session.annotations.mu.Unlock()
	var batch manifest.Batch
	batch.DeletePrefix(keyOf(annotationPrefix, session.id))
	batch.Delete(keyOf(sessionPrefix, session.id))
	batch.DeletePrefix(keyOf(historyPrefix, session.id))
	batch.DeletePrefix(steps.Keys(session.id))
	if err := view.Destroy(&s.shared, session.id, session.view, &batch); err != nil {
		return err
	}
	session.removeGround()
	defer s.announceCatalog()
	s.mu.Lock()
	defer s.mu.Unlock()
	session.removed = true
	delete(s.sessions, session.id)
	return nil
}
