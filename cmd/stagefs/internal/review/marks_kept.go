package review

import (
	"context"
	"maps"
	"reflect"
	"slices"

	tea "charm.land/bubbletea/v2"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/control"
)

// marksToKeep returns the marks as the daemon keeps them from one review to the next.
func (s *source) marksToKeep() control.Marks {
	kept := control.Marks{Accepted: s.marks.choices(accepted), Discarded: s.marks.choices(discarded), LeaveGit: s.leaveGit && s.status.GitPending}
	for _, path := range slices.Sorted(maps.Keys(s.marks)) {
		if s.marks[path].whole == outdated {
			kept.Outdated = append(kept.Outdated, path)
		}
	}
	return kept
}

// keepMarks stores the marks whenever they change, since a terminal can close at any time. Changes that
// come during a call wait for the next one, unless this is the last.
func (m *model) keepMarks(last bool) tea.Cmd {
	s := m.source
	if s.kept == nil || s.checkpoint != "" || s.keeping && !last {
		return nil
	}
	now := s.marksToKeep()
	if reflect.DeepEqual(now, *s.kept) {
		return nil
	}
	s.kept, s.keeping = &now, true
	return m.outbox.send(func() (update, error) {
		err := m.Client.SetMarks(m.ctx, control.SetMarksParams{Session: s.session, Marks: now})
		return func() tea.Cmd {
			if s.keeping, s.keepFailure = false, err; err != nil {
				m.notice = "The marks will be lost when you quit: " + err.Error()
			}
			return nil
		}, err
	})
}

// partingNote tells whoever quits that marks are not actions.
func (m *model) partingNote() string {
	marked := m.marks.count(accepted | discarded)
	if marked == 0 || m.applying || m.keepFailure != nil {
		return ""
	}
	return m.Reader(m.session).Complete("Kept your marks on " + display.Count(marked, "change") + ", not applied; `stagefs review` goes on from there.\n")
}

// restoreMarks rebuilds the marks of an earlier review. dropStale then finds those that no longer hold.
func restoreMarks(ctx context.Context, client *control.Client, session string, changes []control.Change) (marks, *control.Marks, error) {
	kept, err := client.Marks(ctx, control.SessionParams{Session: session})
	if err != nil {
		return nil, nil, err
	}
	kinds := map[control.Path]control.ChangeKind{}
	for _, change := range changes {
		kinds[change.Path] = change.Kind
	}
	var divided []control.Path
	for _, choice := range slices.Concat(kept.Accepted, kept.Discarded) {
		if choice.Hunks != nil {
			divided = append(divided, choice.Path)
		}
	}
	files := map[control.Path]loaded{}
	for paths := range slices.Chunk(divided, laterBatch) {
		maps.Copy(files, fetch(ctx, client, control.HunksParams{Session: session, Paths: paths}))
	}
	restored := marks{}
	for v, choices := range map[verdict][]control.Choice{accepted: kept.Accepted, discarded: kept.Discarded} {
		for _, choice := range choices {
			restored.restore(&control.Change{Path: choice.Path, Kind: kinds[choice.Path]}, choice, files[choice.Path].file, v)
		}
	}
	for _, path := range kept.Outdated {
		restored[path] = &mark{whole: outdated}
	}
	// An empty list comes back from the daemon as such, but is nil in marksToKeep.
	kept.Accepted, kept.Discarded, kept.Outdated = nilIfEmpty(kept.Accepted), nilIfEmpty(kept.Discarded), nilIfEmpty(kept.Outdated)
	return restored, &kept, nil
}

func nilIfEmpty[T any](list control.List[T]) control.List[T] {
	return append(control.List[T](nil), list...)
}

func (ms marks) restore(change *control.Change, choice control.Choice, file *control.FileHunks, v verdict) {
	switch {
	case choice.Hunks == nil:
		ms.setWhole(change, choice.Version, v)
	case file == nil || file.Version != choice.Version:
		ms[change.Path] = &mark{whole: outdated}
	default:
		units := choice.Hunks
		if choice.Mode {
			units = append([]int{pieces.ModeUnit}, units...)
		}
		ms.setUnits(change, file, units, v)
	}
}
