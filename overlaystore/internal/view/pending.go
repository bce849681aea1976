package view

import (
	"cmp"
	"maps"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/relpath"
)

// State is what a session remembers about its pending work as a whole.
type State struct {
	// Since is when the oldest pending change was made; 0 if there is none.
	Since int64
	// Positions maps each work tree to where its HEAD was at the session's first change there.
	Positions map[string]string
	// TakenBack is the body that lists what the owner dropped while git in the session may have had it.
	TakenBack bodies.Hash
}

// State returns a copy of the state.
func (v *View) State() State {
	v.mu.Lock()
	defer v.mu.Unlock()
	return State{v.state.Since, maps.Clone(v.state.Positions), v.state.TakenBack}
}

// CorrectState replaces the state with what a full look at the session found, unless the session
// has changed since that revision. A change cannot tell that it is ignored, or has no net effect.
func (v *View) CorrectState(revision uint64, state State) {
	v.mu.Lock()
	defer v.unlock()
	same := state.Since == v.state.Since && state.TakenBack == v.state.TakenBack && maps.Equal(state.Positions, v.state.Positions)
	if v.revision.Load() == revision && !same {
		v.setState(state)
		saveGob(v, stateKey, state)
	}
}

func (v *View) setState(state State) {
	if state.Since != v.state.Since {
		for n := range v.backdated {
			v.staleNode(n, Attributes)
		}
		clear(v.backdated)
	}
	v.state = state
	v.epoch++
}

// noteWork records that a directory outside .git is about to change.
func (v *View) noteWork(d *node) error {
	if err := v.notePositions(d); err != nil {
		return err
	}
	if v.state.Since == 0 {
		v.state.Since = now()
		saveGob(v, stateKey, v.state)
	}
	return nil
}

// notePositions records where HEAD is in each work tree around d, which may be nil.
func (v *View) notePositions(d *node) error {
	if d == nil || d.dir.epoch == v.epoch {
		return nil
	}
	if err := v.notePositions(d.parent()); err != nil {
		return err
	}
	isWorkTree := d.Origin != "" && d.dir.entries[gitName] != nil
	if _, noted := v.state.Positions[d.Origin]; isWorkTree && !noted {
		position, asked := v.found.positions[d.Origin]
		if !asked {
			return v.need(v.askPosition(d.Origin))
		}
		if position != "" {
			if v.state.Positions == nil {
				v.state.Positions = map[string]string{}
			}
			v.state.Positions[d.Origin] = position
			saveGob(v, stateKey, v.state)
		}
	}
	d.dir.epoch = v.epoch
	return nil
}

func (v *View) askPosition(dir string) errand {
	return func(found *findings) error {
		if found.positions == nil {
			found.positions = map[string]string{}
		}
		v.aside(func() { found.positions[dir] = v.Policy.Position(dir) })
		return nil
	}
}

// since is when the view's sources first differed from the real tree's; 0 if they do not.
func (v *View) since() int64 { return cmp.Or(v.Real.Since(), v.state.Since) }

// isNewerThanWork reports a real file that has changed since the oldest pending change.
func (v *View) isNewerThanWork(n *node) bool {
	since := v.since()
	return since != 0 && n.Mtime >= since && !n.staged && n.IsRegular() && n.named()
}

// prepareMtime asks for the errand that shownMtime relies on.
func (v *View) prepareMtime(n *node) error {
	if n.ignoreKnown || !v.isNewerThanWork(n) {
		return nil
	}
	path := n.source()
	if relpath.InGit(path) {
		n.ignoreKnown, n.ignored = true, false
		return nil
	}
	return v.need(func(*findings) error {
		var ignored bool
		v.aside(func() { ignored = v.Policy.IgnoredInRealTree(path) })
		if n.source() == path {
			n.ignoreKnown, n.ignored = true, ignored
		}
		return nil
	})
}

// shownMtime keeps output that was built from the real tree from looking newer than the session's
// sources: an ignored real file never shows a time after the oldest pending change.
func (v *View) shownMtime(n *node) int64 {
	if !v.isNewerThanWork(n) || !n.ignored {
		return n.Mtime
	}
	v.backdated[n] = true
	return v.since() - int64(time.Millisecond)
}

// ForgetReads starts a new period for edited_meanwhile.
func (v *View) ForgetReads() {
	v.mu.Lock()
	defer v.unlock()
	v.restartReads()
}

// restartReads cannot simply forget: the next read of a file in the kernel's cache will not be seen.
func (v *View) restartReads() {
	clear(v.reads)
	v.batch.Delete(v.key(readsKey, 0, ""))
	for _, n := range v.nodes {
		if n.cached && n.lookups > 0 && n.Borrowed && v.mirrors(n) {
			presumed := versionOf(n.Seen)
			presumed.Presumed = true
			v.reads[n.source()] = presumed
		}
	}
}
