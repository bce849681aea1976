package steps

import (
	"stagefs/overlaystore/internal/trail"
)

// draft is a step that is being put together.
type draft struct {
	// entry has what is known of it. Its Sequence is 0 until it is first stored.
	entry   Entry
	changes map[string]*draftChange
	authors []*author
	// byWriter has the authors, and active those that may still keep the step open.
	byWriter map[*trail.Writer]*author
	active   map[*author]bool
	// latest made the last touch; nil once a person has typed a new line.
	latest     *author
	latestPath string
	prompt     *Prompt
	// touches counts those that it has, and stored those that the journal's entry covers.
	touches, stored int
}

// draftChange is one path of a draft.
type draftChange struct {
	before, after *trail.Version
	// known says that after is what the path held at some time since the draft's first touch of it.
	known   bool
	authors []*author
}

// author is a writer of one draft.
type author struct {
	writer *trail.Writer
	// typed is the line at which a shell wrote.
	typed string
	// touches has those that may have been extended within the last pause.
	touches []*trail.Touch
}

func newDraft(prompt *Prompt) *draft {
	return &draft{changes: map[string]*draftChange{}, byWriter: map[*trail.Writer]*author{}, active: map[*author]bool{}, prompt: prompt}
}

func (a *author) label() string {
	if a.typed != "" {
		return a.typed
	}
	return a.writer.Process.Label()
}

// wroteShortlyBefore reports whether it had written within a pause of that time. Times must not go back.
func (a *author) wroteShortlyBefore(at int64) bool {
	for len(a.touches) > 0 {
		last := len(a.touches) - 1
		if at-a.touches[last].Last() < trail.Pause {
			return true
		}
		a.touches = a.touches[:last]
	}
	return false
}

// closesAt reports whether a touch begins a new step.
func (d *draft) closesAt(touch *trail.Touch) bool {
	if d.latest != nil && d.latest.writer == touch.Writer {
		if !touch.Writer.PausesDivide() || d.latest.wroteShortlyBefore(touch.At) {
			return false
		}
	}
	for a := range d.active {
		if a.writer.IsCommand() && !a.writer.ExitedBefore(touch) && a.wroteShortlyBefore(touch.At) {
			return false
		}
		delete(d.active, a)
	}
	return true
}

// isOver reports whether any touch from now on would begin a new step.
func (d *draft) isOver(now int64) bool {
	for a := range d.active {
		paused := a.writer.PausesDivide() && !a.wroteShortlyBefore(now) && (a != d.latest || !a.writer.Process.PrintsTo(d.latestPath))
		if !paused && !a.writer.Process.Exited() {
			return false
		}
	}
	return true
}

// giveUpRedirection takes out the change by which a program opened a file for the command that now
// writes to it, if there is one. For `cmd > f` some shells empty f before they fork.
func (d *draft) giveUpRedirection(touch *trail.Touch) *draftChange {
	change := d.changes[touch.Path]
	if change == nil || !touch.WasEmpty || !touch.Writer.IsCommand() || len(change.authors) != 1 {
		return nil
	}
	if change.authors[0].writer.IsCommand() || !touch.Writer.Process.PrintsTo(touch.Path) {
		return nil
	}
	delete(d.changes, touch.Path)
	change.authors = nil
	return change
}

// authorOf adds a touch to the draft, and returns who made it.
func (d *draft) authorOf(touch *trail.Touch, typed string) *author {
	a := d.byWriter[touch.Writer]
	if a == nil {
		a = &author{writer: touch.Writer}
		if touch.Writer.Process.Role() == trail.Shell {
			a.typed = typed
		}
		d.authors, d.byWriter[touch.Writer] = append(d.authors, a), a
	}
	a.touches, d.active[a], d.latest, d.latestPath = append(a.touches, touch), true, a, touch.Path
	d.touches++
	return a
}
