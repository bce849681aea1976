package steps

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Return is a way back, worked out for a frozen session.
type Return struct {
	// Next is the layer to install. It is not normalized.
	Next *layer.Layer
	// Merged has the paths where later edits were kept by a merge.
	Merged []string
	// Obstacles says, by path, why one cannot be taken back. Next has those as they are now.
	Obstacles map[string]string
	// GitLanded says that git's state stays as it is, because it has been committed since.
	GitLanded bool
	// GitChangedLater says that a revert would have to merge git's state. Next is then of no use.
	GitChangedLater bool
	// TakenBack is that of the entry whose GitBefore comes back, if one does.
	TakenBack bodies.Hash
}

// Present is the session that is to go back.
type Present struct {
	// Layer has all that is not ignored sealed.
	Layer *layer.Layer
	// GitLanded is when a commit last took git's state to the real tree.
	GitLanded time.Time
	// Replaced returns the real files that the session's commits replaced, and keep for undo.
	Replaced func() []*layer.Base
}

// returning is a Return in the making.
type returning struct {
	*Recorder
	reshaping
	result Return
	// gitLanded is the time up to which git's state belongs to the real tree.
	gitLanded time.Time
	// replaced is Present.Replaced, by version.
	replaced func() map[realVersion]bodies.Hash
}

func (r *Recorder) newReturning(present Present) (*returning, error) {
	back := &returning{Recorder: r, gitLanded: latest(present.GitLanded, r.last.GitLanded), reshaping: reshaping{
		tree: &tree{Layer: present.Layer.Clone(), real: r.view.Real}, content: r.Content(),
		wanted: map[string]*layer.Record{}, obstacles: map[string]string{},
	}}
	back.replaced = sync.OnceValue(func() map[realVersion]bodies.Hash {
		byVersion := map[realVersion]bodies.Hash{}
		for _, base := range present.Replaced() {
			byVersion[realVersionOf(base.Identity)] = base.Hash
		}
		return byVersion
	})
	return back, back.noticeLandedRepository()
}

func (b *returning) finish(ctx context.Context) (Return, error) {
	err := b.run(ctx)
	b.result.Next, b.result.Obstacles = b.Layer, b.obstacles
	b.result.Merged = slices.DeleteFunc(b.result.Merged, func(path string) bool { return b.obstacles[path] != "" })
	slices.Sort(b.result.Merged)
	b.result.Merged = slices.Compact(b.result.Merged)
	return b.result, err
}

func (b *returning) changes(entry *Entry) ([]Change, error) {
	changes, err := b.Changes(entry)
	b.content.notePlaces(changes)
	for _, change := range changes {
		b.useReplaced(change.Before)
		b.useReplaced(change.After)
	}
	return changes, err
}

// useReplaced gives a record, which may be nil, a commit's copy of the real file that its step only named.
func (b *returning) useReplaced(record *layer.Record) {
	if b.content.Has(record) || !record.Borrowed {
		return
	}
	if body := b.replaced()[realVersionOf(record.Seen)]; body.Known() {
		record.Body, record.Borrowed = body, false
	}
}

// Rewind takes back the last entries of the journal, for the paths that covers picks.
func (r *Recorder) Rewind(ctx context.Context, present Present, entries []*Entry, covers func(path string) bool) (Return, error) {
	b, err := r.newReturning(present)
	if err != nil {
		return Return{}, err
	}
	// Each path's changes are joined into spans, between which the owner edited it.
	spans := map[string][]Change{}
	for _, entry := range entries {
		changes, err := b.stepChanges(ctx, entry)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return Return{}, err
		}
		for _, change := range changes {
			if change.Git || !covers(change.Path) {
				continue
			}
			if earlier := spans[change.Path]; earlier != nil && b.content.sameFile(ctx, earlier[len(earlier)-1].After, change.Before) {
				earlier[len(earlier)-1].After = change.After
			} else {
				spans[change.Path] = append(earlier, change)
			}
		}
	}
	for path, each := range spans {
		if err := b.rewindPath(ctx, path, each); err != nil {
			return Return{}, err
		}
	}
	if err := b.rewindGit(ctx, entries, covers); err != nil {
		return Return{}, err
	}
	return b.finish(ctx)
}

func (b *returning) rewindPath(ctx context.Context, path string, spans []Change) error {
	record := b.at(path)
	for _, span := range slices.Backward(spans) {
		earlier, obstacle, err := b.undoChange(ctx, span, record)
		if err != nil || obstacle != "" {
			b.obstacles[path] = "it was edited outside the session's steps" + obstacle
			return err
		}
		record = earlier
	}
	b.wanted[path] = record
	return nil
}

// Revert takes back one step, and keeps what came later.
func (r *Recorder) Revert(ctx context.Context, present Present, step *Entry, later []*Entry) (Return, error) {
	b, err := r.newReturning(present)
	if err != nil {
		return Return{}, err
	}
	changes, err := b.stepChanges(ctx, step)
	if err != nil {
		return Return{}, err
	}
	if err := b.revertGit(ctx, present, step, later); err != nil || b.result.GitChangedLater {
		return b.result, err
	}
	changes = slices.DeleteFunc(changes, func(change Change) bool { return change.Git })
	nowAt, err := b.followRenames(changes, later)
	if err != nil {
		return Return{}, err
	}
	renamed, oldNames := renames(changes), relpath.Set{}
	for _, old := range renamed {
		oldNames[old.Path] = true
	}
	for _, change := range changes {
		switch old, moved := renamed[change.Path]; {
		case oldNames[change.Path]:
		case moved:
			err = b.revertRename(ctx, old, change, nowAt[change.Path])
		default:
			err = b.revertPath(ctx, change, nowAt[change.Path])
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return Return{}, err
		}
	}
	return b.finish(ctx)
}

const changedLater = "it has changed since"

func (b *returning) revertPath(ctx context.Context, change Change, path string) error {
	earlier, obstacle, err := b.undoChange(ctx, change, b.at(path))
	if obstacle != "" {
		b.obstacles[path] = changedLater + obstacle
	} else {
		b.wanted[path] = earlier
	}
	return err
}

// revertRename gives a file its old name back, with what was done to it since.
func (b *returning) revertRename(ctx context.Context, old, renamed Change, path string) error {
	current := b.at(path)
	switch {
	case b.at(old.Path) != nil:
		return errors.Join(b.revertPath(ctx, old, old.Path), b.revertPath(ctx, renamed, renamed.Path))
	case path != renamed.Path:
		b.obstacles[path] = "it has been moved again since"
		return nil
	}
	earlier, obstacle, err := b.undoChange(ctx, Change{Path: old.Path, Before: old.Before, After: renamed.After}, current)
	if obstacle != "" {
		b.obstacles[path] = changedLater + obstacle
	} else {
		b.wanted[path], b.wanted[old.Path] = nil, earlier
	}
	return err
}

// followRenames returns where later entries have taken the files that some changes left.
func (b *returning) followRenames(changes []Change, later []*Entry) (nowAt map[string]string, err error) {
	nowAt, wasAt := map[string]string{}, map[string]string{}
	for _, change := range changes {
		if nowAt[change.Path] = change.Path; change.After != nil {
			wasAt[change.Path] = change.Path
		}
	}
	for _, entry := range later {
		laterChanges, err := b.changes(entry)
		if err != nil {
			return nil, err
		}
		for path, old := range renames(laterChanges) {
			if first, followed := wasAt[old.Path]; followed {
				delete(wasAt, old.Path)
				nowAt[first], wasAt[path] = path, first
			}
		}
	}
	return nowAt, nil
}

// undoChange returns current without a change, by a three-way merge if it is not what that left. If
// it cannot, obstacle is the end of a sentence that says why.
func (b *returning) undoChange(ctx context.Context, change Change, current *layer.Record) (_ *layer.Record, obstacle string, err error) {
	before, after, content := change.Before, change.After, b.content
	switch {
	case content.sameFile(ctx, current, after):
		return before, "", nil
	case content.sameFile(ctx, before, after), content.sameFile(ctx, current, before):
		return current, "", nil
	case current == nil:
		return nil, ": it was deleted", nil
	case after == nil:
		if before.IsDir() && current.IsDir() {
			return current, "", nil
		}
		return nil, ": there is another file of that name", nil
	case before == nil && after.IsDir() && current.IsDir():
		return nil, "", nil
	case before == nil:
		return nil, ", and taking the step back would delete it", nil
	case current.Type() != after.Type() || before.Type() != after.Type():
		return nil, ", and is another kind of file", nil
	}

	merged := new(*current)
	switch {
	case current.Mode == after.Mode:
		merged.Mode = before.Mode
	case before.Mode != after.Mode && before.Mode != current.Mode:
		return nil, ": it has another mode", nil
	}
	b.result.Merged = append(b.result.Merged, change.Path)
	switch {
	case content.sameContent(ctx, before, after), content.sameContent(ctx, current, before):
		return merged, "", nil
	case content.sameContent(ctx, current, after):
		mode := merged.Mode
		merged = new(*before)
		merged.Mode = mode
		return merged, "", nil
	}
	return b.mergeText(ctx, change, merged)
}

func (b *returning) mergeText(ctx context.Context, change Change, current *layer.Record) (_ *layer.Record, obstacle string, err error) {
	var texts [3][]byte
	for i, record := range []*layer.Record{change.After, current, change.Before} {
		var isText bool
		switch texts[i], isText, err = b.content.readText(record); {
		case errors.Is(err, ErrNotKept):
			return nil, ", and " + err.Error(), nil
		case err != nil:
			return nil, "", err
		case !isText:
			return nil, ", and only text of up to 8 MiB can be merged", nil
		}
	}
	merged, allowed, err := b.git.Merge(ctx, change.Path, texts[0], texts[1], texts[2])
	switch {
	case err != nil:
		return nil, "", err
	case !allowed:
		return nil, ", and git's merge attribute keeps it from being merged by lines", nil
	case len(merged.Conflicts) > 0:
		return nil, ", at " + plan.DescribeLines(merged.Conflicts), nil
	}
	record := &layer.Record{Meta: current.Meta, ID: current.ID, Ino: current.Ino, Mtime: time.Now().UnixNano(), Origin: current.Origin}
	record, err = plan.WithContent(b.view.Bodies, record, merged.Content)
	return record, "", err
}

// Between returns the net changes of some entries that follow each other, git's state aside.
func (r *Recorder) Between(ctx context.Context, content *Content, entries []*Entry) ([]Change, error) {
	net := map[string]Change{}
	for _, entry := range entries {
		changes, err := r.Changes(entry)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
		content.notePlaces(changes)
		for _, change := range changes {
			if first, changed := net[change.Path]; changed {
				change.Before = first.Before
			}
			net[change.Path] = change
		}
	}
	changes := slices.DeleteFunc(slices.Collect(maps.Values(net)), func(change Change) bool {
		return change.Git || content.sameFile(ctx, change.Before, change.After)
	})
	sortChanges(changes)
	return changes, nil
}
