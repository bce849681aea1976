package steps

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
	"stagefs/overlaystore/internal/trail"
	"stagefs/overlaystore/internal/view"
)

// Git is what steps ask of version control about one view.
type Git interface {
	// Ignored answers for each path. A directory's path ends in a slash.
	Ignored(ctx context.Context, paths []string) ([]bool, error)
	// ClassInGit gives the class of a path that has a ".git" component.
	ClassInGit(path string) plan.Class
	// Merge merges the texts of a path, unless its attributes forbid that.
	Merge(ctx context.Context, path string, base, ours, theirs []byte) (_ plan.Merged, allowed bool, _ error)
	// Refreshes reports whether a new index has the entries of the old.
	Refreshes(path string, before, after io.Reader) bool
}

// Recorder turns the trail of a view into its journal.
type Recorder struct {
	*Journal
	view *view.View
	git  Git
	// announce is told of each step when it has closed.
	announce func(*Entry, []Change)

	verdicts verdicts
	// closed has the drafts that wait to be stored, oldest first. open may be nil.
	closed []*draft
	open   *draft
	// unsettled has, by path, the change whose end nothing has shown yet.
	unsettled map[string]*draftChange
	// prompt and typed are what the trail last said.
	prompt *Prompt
	typed  string
	// spare has versions that no draft uses.
	spare []*trail.Version
}

// NewRecorder returns the recorder of a view that has been told to Record.
func NewRecorder(v *view.View, journal *Journal, git Git, announce func(*Entry, []Change)) *Recorder {
	return &Recorder{Journal: journal, view: v, git: git, announce: announce, unsettled: map[string]*draftChange{}}
}

// Reach says how much of the trail Catch brings into the journal.
type Reach uint8

// The reaches.
const (
	// Closed takes the steps that no later write can be part of.
	Closed Reach = iota
	// Open also stores the open step as it is so far. It keeps its number as it grows.
	Open
	// All closes the open step, even if its command is still writing.
	All
)

// Catch brings the journal up to date. It reports whether there was anything to do, in which case
// files may have been sealed. It may be called while the view is frozen.
func (r *Recorder) Catch(ctx context.Context, reach Reach) (worked bool, err error) {
	if reach == All {
		r.view.WithTrail(func(t *trail.Trail) {
			if r.open != nil || t.Backlog().Touches > 0 {
				t.Add(&trail.Touch{Kind: trail.Cut})
			}
		})
	}
	defer r.dropSpare()
	worked = r.absorb(ctx)
	if d := r.open; d != nil && d.isOver(time.Now().UnixNano()) {
		// Its last touches may have come between the trail being taken and its writers exiting.
		touches := d.touches
		if r.absorb(ctx); r.open == d && d.touches == touches {
			r.close()
		}
	}
	due := slices.Clone(r.closed)
	if reach == Open && r.open != nil && r.isBehind(r.open) {
		due = append(due, r.open)
	}
	if len(due) == 0 {
		return worked, nil
	}
	r.view.ObservePaths(r.unsettledIn(due))
	r.absorb(ctx)
	for _, d := range due {
		// A draft that has closed only just now has paths that were touched after they were observed.
		isClosed := len(r.closed) > 0 && r.closed[0] == d && len(r.unsettledIn([]*draft{d})) == 0
		failure := r.store(ctx, d, isClosed)
		if ctx.Err() != nil && failure != nil {
			return true, failure
		}
		// A step that cannot be stored is given up. Its writes then pass for the owner's.
		if err = cmp.Or(err, failure); isClosed {
			r.closed[0], r.closed = nil, r.closed[1:] // or the array would keep the draft in memory
			for _, change := range d.changes {
				r.spare = append(r.spare, change.before)
			}
		}
	}
	return true, err
}

// isBehind reports whether the journal may lack some of a draft's writes.
func (r *Recorder) isBehind(d *draft) bool { return d.stored < d.touches }

// Waiting reports whether a step has yet to close or to be stored.
func (r *Recorder) Waiting() bool { return r.open != nil || len(r.closed) > 0 }

// IsOpen reports whether a step may still grow.
func (r *Recorder) IsOpen(entry *Entry) bool {
	return r.open != nil && r.open.entry.Sequence == entry.Sequence
}

func (r *Recorder) unsettledIn(drafts []*draft) (paths []string) {
	for _, d := range drafts {
		for path, change := range d.changes {
			if r.unsettled[path] == change {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

func (r *Recorder) close() {
	if r.open != nil {
		r.closed, r.open = append(r.closed, r.open), nil
	}
}

func (r *Recorder) dropSpare() {
	r.view.DropVersions(r.spare)
	if r.spare = nil; len(r.unsettled) == 0 {
		r.unsettled = map[string]*draftChange{} // a map never shrinks
	}
}

// absorb takes the trail into the drafts, and reports whether there was any.
func (r *Recorder) absorb(ctx context.Context) bool {
	var touches []*trail.Touch
	r.view.WithTrail(func(t *trail.Trail) { touches = t.Take() })
	touches = slices.DeleteFunc(touches, func(touch *trail.Touch) bool { return touch.Vanished })
	r.classify(ctx, touches)
	if slices.ContainsFunc(touches, isMove) {
		touches = r.expandMoves(ctx, touches)
		r.classify(ctx, touches)
	}
	for _, touch := range touches {
		r.take(ctx, touch)
	}
	return len(touches) > 0
}

func isMove(touch *trail.Touch) bool { return touch.Kind == trail.Left || touch.Kind == trail.Arrived }

// classify has git say which of the touched paths are ignored, and keeps those off the trail from now on.
func (r *Recorder) classify(ctx context.Context, touches []*trail.Touch) {
	var questions []string
	for _, touch := range touches {
		if touch.Writer != nil {
			questions = append(questions, question(touch.Path, touch.IsDir || isMove(touch)))
		}
	}
	if len(questions) > 0 {
		r.learn(ctx, questions)
	}
}

func (r *Recorder) learn(ctx context.Context, questions []string) {
	var rules uint64
	r.view.WithTrail(func(t *trail.Trail) { rules = t.Rules() })
	ignored := r.verdicts.learn(ctx, r.git, rules, questions)
	r.view.WithTrail(func(t *trail.Trail) {
		for _, asked := range ignored {
			path, isDir := strings.CutSuffix(asked, "/")
			t.Ignore(rules, path, isDir)
		}
	})
}

// expandMoves replaces each moved directory by a touch for each name below it.
func (r *Recorder) expandMoves(ctx context.Context, touches []*trail.Touch) (expanded []*trail.Touch) {
	for _, touch := range touches {
		if !isMove(touch) {
			expanded = append(expanded, touch)
			continue
		}
		add := func(below string, version *trail.Version) {
			part := touch.Part(relpath.Join(touch.Path, below), version.IsDir(), version)
			if touch.Kind == trail.Arrived {
				part.Before = nil
			}
			expanded = append(expanded, part)
		}
		for _, name := range touch.Below {
			if !name.Unread {
				add(name.Path, name.Version)
			} else if top := relpath.Join(touch.Path, name.Path); !r.verdicts.ignores(top, true) {
				r.walkReal(ctx, name, add)
			}
		}
	}
	return expanded
}

// walkReal visits what lies below a real directory that was moved.
func (r *Recorder) walkReal(ctx context.Context, dir trail.Name, visit func(path string, version *trail.Version)) {
	origin := dir.Version.Origin
	if origin == "" {
		return
	}
	// What cannot be read moves along all the same, as ignored files do.
	_ = r.view.Real.Walk(origin, func(path string, stat realtree.Stat) error {
		if below, _ := relpath.Below(origin, path); path != origin {
			visit(relpath.Join(dir.Path, below), &trail.Version{Record: *realRecord(r.view.Real, path, stat)})
		}
		return ctx.Err()
	})
}

// take puts one touch where it belongs.
func (r *Recorder) take(ctx context.Context, touch *trail.Touch) {
	switch touch.Kind {
	case trail.Cut:
		r.close()
	case trail.Prompted:
		if r.close(); touch.Text == "" {
			r.prompt = nil
		} else {
			r.prompt = &Prompt{Text: touch.Text}
		}
	case trail.Typed:
		if r.typed = touch.Text; r.open != nil {
			r.open.latest = nil
		}
	default:
		r.takeWrite(ctx, touch)
	}
}

func (r *Recorder) takeWrite(ctx context.Context, touch *trail.Touch) {
	counts := touch.Kind != trail.Observed && !r.isIgnored(touch) && !r.onlyRefreshes(ctx, touch)
	if counts {
		r.openFor(touch)
	}
	earlier := r.unsettled[touch.Path]
	continues := counts && r.open.changes[touch.Path] != nil
	switch {
	case touch.Kind == trail.Joined && !continues:
		return
	case touch.Kind == trail.Joined:
	case earlier != nil && !continues:
		r.spare = append(r.spare, earlier.after)
		earlier.after, earlier.known = touch.Before, true
		delete(r.unsettled, touch.Path)
	case continues || !counts:
		r.spare = append(r.spare, touch.Before)
	}
	if !counts {
		return
	}
	change := r.open.changes[touch.Path]
	if change == nil {
		change = &draftChange{before: touch.Before}
		r.open.changes[touch.Path] = change
	}
	if a := r.open.authorOf(touch, r.typed); !slices.Contains(change.authors, a) {
		change.authors = append(change.authors, a)
	}
	r.unsettled[touch.Path] = change
}

// openFor makes the open draft the one that a touch belongs to.
func (r *Recorder) openFor(touch *trail.Touch) {
	var redirection *draftChange
	if r.open != nil && r.open.closesAt(touch) {
		redirection = r.open.giveUpRedirection(touch)
		r.close()
	}
	if r.open == nil {
		r.open = newDraft(r.prompt)
		r.open.entry.Time = time.Unix(0, touch.At)
	}
	if redirection != nil {
		r.open.changes[touch.Path] = redirection
	}
}

func (r *Recorder) isIgnored(touch *trail.Touch) bool {
	if relpath.InGit(touch.Path) {
		return strings.HasSuffix(touch.Path, ".lock") || r.verdicts.ignores(touch.Path, touch.IsDir)
	}
	ignored := r.verdicts.ignores(touch.Path, touch.IsDir)
	if ignored && !touch.IsDir {
		touch.Writer.CountIgnored(touch.Path)
	}
	return ignored
}

// onlyRefreshes reports whether a touch gave git's index nothing but newer stat data.
func (r *Recorder) onlyRefreshes(ctx context.Context, touch *trail.Touch) bool {
	if touch.Replacement == nil {
		return false
	}
	r.view.SealVersion(ctx, touch.Before)
	r.view.SealVersion(ctx, touch.Replacement)
	return r.refreshes(r.Content(), touch.Path, &touch.Before.Record, &touch.Replacement.Record)
}

// MarkPending adds the bodies that the steps which are not stored yet need.
func (r *Recorder) MarkPending(used map[bodies.Hash]bool) {
	// The view's lock guards the versions that await a seal.
	r.view.WithTrail(func(t *trail.Trail) {
		t.MarkBodies(used)
		for _, d := range append(slices.Clone(r.closed), r.open) {
			if d == nil {
				continue
			}
			for _, change := range d.changes {
				markRecords(used, recordOf(change.before), recordOf(change.after))
			}
		}
	})
}
