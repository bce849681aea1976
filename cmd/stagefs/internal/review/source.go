package review

import (
	"context"
	"slices"
	"strconv"
	"time"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/control"
)

const (
	// A status seals the files being written, so a busy agent should not meet one at every write.
	leastPause = 150 * time.Millisecond
	// Files that are not selected are loaded only while their change is this small.
	aheadBytes = 256 << 10
	// The first batch is small, since the user is waiting for one file of it.
	urgentBatch, laterBatch = 8, 32
	mostCached              = 2000
)

// source is what is known of one session, or of its comparison with a checkpoint. Replies to an
// earlier source are dropped.
type source struct {
	session, checkpoint string
	life                context.Context
	stop                context.CancelFunc

	status control.Status
	files  map[control.Path]loaded
	marks  marks
	// kept is what the daemon has of the marks; nil until they have been restored from it.
	kept        *control.Marks
	keeping     bool
	keepFailure error
	// comments are the open ones.
	comments []control.Comment
	// leaveGit keeps the git state staged even if every file is accepted.
	leaveGit bool
	// gitAccepted only shows a mark on the commits where there is no file to bear one.
	gitAccepted bool

	listed, following bool
	// outdated asks for a refresh. One refresh and one load are under way at a time.
	outdated, refreshing, loading bool
	refreshes                     int
	nextRefresh                   time.Time
}

// loaded is the answer for one version of a change. file is nil if it had gone, or after err.
type loaded struct {
	askedFor       string
	file           *control.FileHunks
	err            error
	added, removed int
}

func newSource(ctx context.Context, session, checkpoint string) *source {
	s := &source{session: session, checkpoint: checkpoint, files: map[control.Path]loaded{}, marks: marks{}, outdated: true}
	s.life, s.stop = context.WithCancel(ctx)
	return s
}

// forSource applies a result unless the user has gone on to another source.
func (m *model) forSource(s *source, apply update) update {
	return func() tea.Cmd {
		if m.source != s {
			return nil
		}
		return apply()
	}
}

func (m *model) refresh() tea.Cmd {
	s := m.source
	if !s.outdated || s.refreshing || m.applying {
		return nil
	}
	s.outdated, s.refreshing, s.refreshes = false, true, s.refreshes+1
	pause, serial, restores := time.Until(s.nextRefresh), s.refreshes, s.kept == nil
	return func() tea.Msg {
		time.Sleep(pause)
		began := time.Now()
		status, err := s.list(m.Client, serial)
		slices.SortStableFunc(status.Changes, treeOrder)
		var open control.Comments
		if err == nil {
			open, err = m.Client.Comments(s.life, control.CommentsParams{Session: s.session})
		}
		var restored marks
		var kept *control.Marks
		if err == nil && restores && s.checkpoint == "" {
			restored, kept, err = restoreMarks(s.life, m.Client, s.session, status.Changes)
		}
		return m.forSource(s, func() tea.Cmd {
			s.refreshing, s.nextRefresh = false, time.Now().Add(max(leastPause, time.Since(began)))
			if err != nil {
				return m.fail(err)
			}
			if m.applying || serial != s.refreshes {
				return nil // it may show the middle of what was being applied
			}
			if kept != nil {
				s.marks, s.leaveGit, s.kept = restored, kept.LeaveGit, kept
			}
			s.comments = open.Comments
			m.take(status)
			return m.follow()
		})
	}
}

// list returns the status, or the files that differ from the checkpoint in the shape of one.
func (s *source) list(client *control.Client, serial int) (control.Status, error) {
	if s.checkpoint == "" {
		status, err := client.Status(s.life, control.StatusParams{Session: s.session})
		if status.Home != nil { // what programs keep there would bury the rest
			status.Changes = append(status.Changes, slices.DeleteFunc(status.Home.Changes, func(change control.Change) bool { return change.Kind == control.Added })...)
		}
		return status, err
	}
	diff, err := client.Diff(s.life, control.DiffParams{Session: s.session, From: s.checkpoint, Stat: true})
	var status control.Status
	add := func(path control.Path) {
		// With no version to go by, each refresh loads the files again.
		status.Changes = append(status.Changes, control.Change{Path: path, Version: strconv.Itoa(serial)})
	}
	for _, file := range diff.Files {
		if add(file.Path); file.OldPath != "" {
			add(file.OldPath)
		}
	}
	return status, err
}

func (m *model) take(status control.Status) {
	onlyGit := !m.listed && status.GitPending && len(status.Changes) == 0
	if m.dialog != nil && m.dialog.aboutGit && status.Digest != m.status.Digest {
		m.dialog, m.notice = nil, "The session has changed; look at it again"
	}
	m.status, m.listed = status, true
	if m.series != nil {
		m.series.outdated = true
	} else if onlyGit {
		m.toggleSeries(commitSeries{})
	}
	if m.checkpoint == "" {
		if dropped := m.marks.dropStale(status.Changes); len(dropped) > 0 {
			m.notice = dropped[0].Display() + " has changed since you marked it; look at it again"
			if m.dialog != nil && m.dialog.aboutMarks {
				m.dialog = nil
			}
		}
	}
	m.tree.setChanges(status.Changes)
}

// follow subscribes once the session is known to exist, since subscribing would create it.
func (m *model) follow() tea.Cmd {
	s := m.source
	if s.following {
		return nil
	}
	s.following = true
	types := []string{
		control.FilesChanged{}.EventType(), control.GitChanged{}.EventType(),
		control.SessionCommitted{}.EventType(), control.SessionPending{}.EventType(), control.CommentsChanged{}.EventType(),
	}
	var heard func(*control.Subscription, error) tea.Msg
	heard = func(events *control.Subscription, err error) tea.Msg {
		return m.forSource(s, func() tea.Cmd {
			if err != nil {
				return m.fail(err)
			}
			s.outdated = true
			return func() tea.Msg {
				_, err := events.Next()
				return heard(events, err)
			}
		})
	}
	return func() tea.Msg {
		return heard(m.Client.Subscribe(s.life, control.SubscribeParams{Session: s.session, Types: types}))
	}
}

// load fetches the selected file, and then those on the screen and just past it.
func (m *model) load() tea.Cmd {
	s := m.source
	if s.loading {
		return nil
	}
	versions, params := map[control.Path]string{}, control.HunksParams{Session: s.session, From: s.checkpoint, Steps: true}
	limit, rows, cursor := laterBatch, m.tree.rows, m.tree.cursor
	for _, r := range slices.Concat(rows[cursor:min(len(rows), cursor+m.height+1)], rows[min(m.tree.top, cursor):cursor]) {
		change, selected := r.change, r.path == rows[cursor].path
		if change == nil || s.files[change.Path].askedFor == change.Version || len(params.Paths) == limit {
			continue
		}
		if selected {
			limit = urgentBatch
		} else if change.BytesAdded+change.BytesRemoved > aheadBytes {
			continue
		}
		params.Paths, versions[change.Path] = append(params.Paths, change.Path), change.Version
	}
	if s.loading = len(params.Paths) > 0; !s.loading {
		return nil
	}
	return func() tea.Msg {
		results := fetch(s.life, m.Client, params)
		return m.forSource(s, func() tea.Cmd {
			if s.loading = false; len(s.files) > mostCached {
				clear(s.files)
			}
			for path, version := range versions {
				result := results[path]
				result.askedFor = version
				s.files[path] = result
			}
			return nil
		})
	}
}

// fetch keeps one file that cannot be read from hiding the others.
func fetch(ctx context.Context, client *control.Client, params control.HunksParams) map[control.Path]loaded {
	results := map[control.Path]loaded{}
	hunks, err := client.Hunks(ctx, params)
	if paths := params.Paths; err != nil && len(paths) == 1 {
		results[paths[0]] = loaded{err: err}
	} else if err != nil {
		for _, path := range paths {
			params.Paths = []control.Path{path}
			results[path] = fetch(ctx, client, params)[path]
		}
	}
	for _, file := range hunks.Files {
		result := loaded{file: &file}
		for _, hunk := range file.Hunks {
			result.added += pieces.CountLines(hunk.Added)
			result.removed += pieces.CountLines(hunk.Removed)
		}
		results[file.Path] = result
	}
	return results
}

// kindOf also knows the kind in a comparison, where only the loaded file tells it.
func (s *source) kindOf(change *control.Change) control.ChangeKind {
	switch file := s.files[change.Path].file; {
	case change.Kind != "" || file == nil:
		return change.Kind
	case file.OldMode == "":
		return control.Added
	case file.NewMode == "":
		return control.Deleted
	default:
		return control.Modified
	}
}
