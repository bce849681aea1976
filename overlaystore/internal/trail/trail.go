// Package trail notes who changes which path of a view, and what the path held before.
//
// It runs inside every request that changes something, so it decides as little as it can. Whether a
// write ends a step depends on whether git ignores its path, which is too slow to ask here. So a
// trail keeps a Touch wherever a step might begin, and package steps divides them later. What a
// path held at the end of a step is the Before of its next touch.
//
// Further writes only extend a touch, as long as they are sure to be in the same step.
//
// A Trail has no lock of its own: the view's guards it.
package trail

import (
	"slices"
	"strings"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/relpath"
)

// Pause is how long a writer must be quiet for its step to close, in nanoseconds.
const Pause = int64(time.Second)

// verdictLife bounds how long a path stays ignored by a rule whose change the view cannot see.
const verdictLife = int64(30 * time.Second)

// Trail is the touches of one view that nobody has taken yet.
type Trail struct {
	// wake is called when a touch is added to none.
	wake    func()
	pending []*Touch
	// taken counts the touches before pending.
	taken uint64
	// extensible has, by path, the touches that further writes may extend.
	extensible map[string][]*Touch
	// turn rises whenever a touch has another writer than the one before.
	turn   uint64
	latest *Writer
	// recent has the commands that wrote within the last Pause, and were alive when last looked at.
	recent  []*Writer
	wroteAt int64

	ignoredFiles, ignoredDirs relpath.Set
	// rules rises when the verdicts on what is ignored stop being valid. rulesSince is when it last did.
	rules      uint64
	rulesSince int64
}

// New returns an empty trail. wake is called with the view locked.
func New(wake func()) *Trail {
	return &Trail{wake: wake, extensible: map[string][]*Touch{}, ignoredFiles: relpath.Set{}, ignoredDirs: relpath.Set{}}
}

func now() int64 { return time.Now().UnixNano() }

// Write notes that w is about to change a path. It returns the touch if that needs a Before, else nil.
func (t *Trail) Write(w *Writer, path string, isDir bool) *Touch {
	at := now()
	kind := Write
	for _, earlier := range t.extensible[path] {
		recent := at-earlier.Last() < Pause
		if earlier.Writer == w && t.inSameStep(earlier, recent) {
			earlier.last.Store(at)
			t.noteWrite(w, at)
			return nil
		}
		if recent && earlier.Writer.IsCommand() && !earlier.Writer.noteExit(t.nextNumber()) {
			kind = Joined
		}
	}
	if t.expireRules(at); t.Ignores(path, isDir) {
		if !isDir {
			w.CountIgnored(path)
		}
		return nil
	}
	if strings.HasSuffix(path, ".lock") && relpath.InGit(path) {
		return nil
	}
	touch := t.Add(&Touch{Kind: kind, Writer: w, Path: path, IsDir: isDir})
	if kind == Joined {
		others := slices.DeleteFunc(t.extensible[path], func(earlier *Touch) bool { return earlier.Writer == w || at-earlier.Last() >= Pause })
		t.extensible[path] = append(others, touch)
		return nil
	}
	t.extensible[path] = []*Touch{touch}
	return touch
}

// inSameStep reports whether a write now, by the writer of an earlier touch, cannot be in a later step.
func (t *Trail) inSameStep(earlier *Touch, recent bool) bool {
	undisturbed := earlier.turn == t.turn
	if recent {
		return undisturbed || earlier.Writer.IsCommand()
	}
	return undisturbed && !earlier.Writer.PausesDivide()
}

func (t *Trail) nextNumber() uint64 { return t.taken + uint64(len(t.pending)) + 1 }

// Add appends a touch that nothing will extend.
func (t *Trail) Add(touch *Touch) *Touch {
	touch.At, touch.number = now(), t.nextNumber()
	touch.last.Store(touch.At)
	switch touch.Kind {
	case Observed:
		t.Settle(touch.Path)
	case Typed:
		t.turn++
	case Prompted, Cut:
		t.extensible = map[string][]*Touch{}
	default:
		t.begin(touch)
	}
	touch.turn = t.turn
	if t.pending = append(t.pending, touch); len(t.pending) == 1 {
		t.wake()
	}
	return touch
}

// begin notes what only this moment can tell: which of the other commands have exited.
func (t *Trail) begin(touch *Touch) {
	w := touch.Writer
	if w != t.latest {
		t.turn, t.latest = t.turn+1, w
	}
	t.recent = slices.DeleteFunc(t.recent, func(other *Writer) bool {
		return other != w && (touch.At-other.wroteAt >= Pause || other.noteExit(touch.number))
	})
	t.noteWrite(w, touch.At)
}

func (t *Trail) noteWrite(w *Writer, at int64) {
	if w.wroteAt, t.wroteAt = at, at; w.IsCommand() && !slices.Contains(t.recent, w) {
		t.recent = append(t.recent, w)
	}
}

// Removed notes that a path has gone, after the Write for that.
func (t *Trail) Removed(path string) {
	touches := t.extensible[path]
	if len(touches) != 1 {
		return
	}
	if touch := touches[0]; touch.Kind == Write && touch.Before == nil && touch.number > t.taken {
		touch.Vanished = true
		t.Settle(path)
	}
}

// Settle makes the next write to a path a new touch.
func (t *Trail) Settle(path string) { delete(t.extensible, path) }

// Unnamed returns the writer for a request that names none, such as the kernel's writing back of a
// mapping. That belongs to the open step, if there is one.
func (t *Trail) Unnamed() *Writer {
	w := t.latest
	if w == nil || w.Process.Exited() || w.PausesDivide() && now()-w.wroteAt >= Pause {
		return Call("(mapped memory)")
	}
	return w
}

// Take returns the touches since the last Take, oldest first.
func (t *Trail) Take() []*Touch {
	if len(t.extensible) == 0 {
		t.extensible = map[string][]*Touch{} // a map never shrinks
	}
	taken := t.pending
	t.pending, t.taken = nil, t.taken+uint64(len(taken))
	return taken
}

// Backlog describes what Take would return.
type Backlog struct {
	Touches int
	// Age is that of the oldest touch, and Quiet the time since the last write.
	Age, Quiet time.Duration
	// OneWriter says that they are all by the writer of the last.
	OneWriter bool
}

// Backlog describes the touches that have not been taken.
func (t *Trail) Backlog() Backlog {
	at := now()
	backlog := Backlog{Touches: len(t.pending), Quiet: time.Duration(at - t.wroteAt)}
	if len(t.pending) > 0 {
		backlog.Age, backlog.OneWriter = time.Duration(at-t.pending[0].At), t.pending[0].turn == t.turn
	}
	return backlog
}

// MarkBodies adds the bodies that the touches need.
func (t *Trail) MarkBodies(used map[bodies.Hash]bool) {
	mark := func(version *Version) {
		if version != nil && version.Body.Known() {
			used[version.Body] = true
		}
	}
	for _, touch := range t.pending {
		mark(touch.Before)
		mark(touch.Replacement)
		for _, name := range touch.Below {
			mark(name.Version)
		}
	}
}

// Ignores reports whether a path is known to be ignored.
func (t *Trail) Ignores(path string, isDir bool) bool {
	if isDir {
		return t.ignoredDirs.Covers(path)
	}
	return t.ignoredFiles[path] || t.ignoredDirs.Covers(relpath.Dir(path))
}

// Rules returns a number that stays the same while the rules of what is ignored do.
func (t *Trail) Rules() uint64 {
	t.expireRules(now())
	return t.rules
}

func (t *Trail) expireRules(at int64) {
	if at-t.rulesSince > verdictLife {
		t.RulesChanged()
	}
}

// RulesChanged forgets what was known to be ignored.
func (t *Trail) RulesChanged() {
	clear(t.ignoredFiles)
	clear(t.ignoredDirs)
	t.rules, t.rulesSince = t.rules+1, now()
}

// Ignore stops the touches of a path, and of all below it, unless the rules have changed since.
func (t *Trail) Ignore(rules uint64, path string, isDir bool) {
	switch {
	case rules != t.rules:
	case isDir:
		t.ignoredDirs[path] = true
	default:
		t.ignoredFiles[path] = true
	}
}
