package overlaystore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/steps"
	"stagefs/overlaystore/internal/trail"
	"stagefs/overlaystore/internal/view"
)

// The types through which a caller of View.By says who is writing.
type (
	// Writer is one source of changes to one view. Its writes become steps.
	Writer = trail.Writer
	// WriterRole says how they are divided.
	WriterRole = trail.Role
)

// The roles of a Writer.
const (
	ProgramWriter    = trail.Program
	ShellWriter      = trail.Shell
	CommandWriter    = trail.Command
	StandaloneWriter = trail.Standalone
)

// CallWriter returns the Writer of one call, whose step gets this label.
func CallWriter(label string) *Writer { return trail.Call(label) }

// NotePrompt puts the steps from now on under an agent's prompt. An empty one ends that.
func (s *Session) NotePrompt(text string) { s.addToTrail(trail.Prompted, text) }

// NoteTyped begins a new step, with this label, for what an interactive shell writes itself.
func (s *Session) NoteTyped(line string) { s.addToTrail(trail.Typed, line) }

// maxInputRunes keeps a pasted file out of each of the steps that it causes.
const maxInputRunes = 2000

func shortInput(text string) string {
	text = strings.TrimSpace(text)
	if short := fmt.Sprintf("%.*s", maxInputRunes, text); short != text {
		return short + "…"
	}
	return text
}

func (s *Session) addToTrail(kind trail.Kind, text string) {
	s.view.WithTrail(func(t *trail.Trail) { t.Add(&trail.Touch{Kind: kind, Text: shortInput(text)}) })
}

// StoreSteps stores the steps so far now, which otherwise takes a moment.
func (s *Session) StoreSteps(ctx context.Context) error {
	return s.operate(ctx, func() error {
		s.catchSteps(ctx, steps.Open)
		return nil
	})
}

// catchSteps reports whether it may have sealed files. No operation fails for want of a step.
func (s *Session) catchSteps(ctx context.Context, reach steps.Reach) (worked bool) {
	worked, err := s.recorder.Catch(ctx, reach)
	if err != nil && ctx.Err() == nil {
		slog.Warn("cannot store a step", "session", s.Name(), "error", err)
	}
	return worked
}

// installRewrite is install for an operation of this kind, which the journal of steps is told of. What
// a sync brings into a live session is the owner's, and stays out of it.
func (sv *survey) installRewrite(ctx context.Context, kind string, transition view.Transition) error {
	s := sv.session
	if kind == kindSync && s.branch == nil {
		return s.install(transition)
	}
	operation, err := s.recorder.Describe(ctx, sv.Layer, transition.Next, s.view.State().TakenBack)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		slog.Warn("cannot note an operation among the steps", "session", s.Name(), "error", err)
		return s.install(transition)
	}
	logHistory := transition.Also
	transition.Also = func(batch *manifest.Batch) {
		logHistory(batch)
		operation.Log(batch)
	}
	if err = s.install(transition); err == nil {
		operation.Done()
	}
	return err
}

// startRecording is called when the session's view has been opened.
func (s *Session) startRecording() {
	s.recorder = steps.NewRecorder(s.view, s.journal, stepRules{viewRules{session: s}}, func(entry *steps.Entry, changes []steps.Change) {
		if s.store.onStep != nil {
			s.store.onStep(s.Name(), stepOf(entry, changes))
		}
	})
	if !s.store.isHome() {
		s.view.Record(&stepFollower{session: s})
	}
}

// stopRecording stores the last steps of a store that is being closed.
func (s *Session) stopRecording() {
	s.catchSteps(context.Background(), steps.All)
	s.closed = true
}

// stepRules is what version control says about the steps of a session.
type stepRules struct{ viewRules }

func (r stepRules) Refreshes(path string, before, after io.Reader) bool {
	return r.session.store.git.Cosmetic(path, before, after)
}

func (r stepRules) Merge(ctx context.Context, path string, base, ours, theirs []byte) (merged Merged, allowed bool, err error) {
	git := r.session.store.git
	if drivers, ok := git.(plan.Drivers); ok {
		if allowed, err = plan.MergesByLines(ctx, drivers, path); !allowed {
			return merged, false, err
		}
	}
	merged, err = git.Merge(ctx, base, ours, theirs)
	return merged, true, err
}

// stepFollower stores a session's steps in the background. Its goroutine runs only while there are some.
type stepFollower struct {
	session *Session
	running atomic.Bool
}

const (
	followTick = 100 * time.Millisecond
	// slowestTick is for a step whose command lives on, and is quiet.
	slowestTick = time.Second
	// storeOpenAfter is how long such a step can be lost to a crash. Storing it costs its next write a copy.
	storeOpenAfter = 5 * time.Second
)

// Wake implements view.Follower.
func (f *stepFollower) Wake() {
	if f.running.CompareAndSwap(false, true) {
		go f.follow()
	}
}

// Ignores implements view.Follower.
func (f *stepFollower) Ignores(path string) bool {
	ignored, err := f.session.ignoredAmong(context.Background(), []string{path})
	return err == nil && ignored[path]
}

func (f *stepFollower) backlog() (backlog trail.Backlog) {
	f.session.view.WithTrail(func(t *trail.Trail) { backlog = t.Backlog() })
	return backlog
}

// isDue leaves a lone command to write undisturbed, since no step can close meanwhile.
func isDue(backlog trail.Backlog) bool {
	const manyTouches = 50_000
	patience := 20 * followTick // each round runs git, which a parallel build would feel
	if backlog.OneWriter {
		patience = storeOpenAfter
	}
	return backlog.Quiet >= followTick || backlog.Age >= patience || backlog.Touches == 0 || backlog.Touches >= manyTouches
}

var errStoreClosed = errors.New("the store is closed")

func (f *stepFollower) follow() {
	s, ctx := f.session, context.Background()
	for tick, waiting := followTick, true; waiting; {
		time.Sleep(tick)
		backlog := f.backlog()
		if tick = min(max(followTick, backlog.Quiet/10), slowestTick); !isDue(backlog) {
			continue
		}
		err := s.operate(ctx, func() error {
			if s.closed {
				return errStoreClosed
			}
			reach := steps.Closed
			if f.backlog().Quiet >= storeOpenAfter {
				reach = steps.Open
			}
			s.catchSteps(ctx, reach)
			if waiting = s.recorder.Waiting(); !waiting {
				f.running.Store(false)
			}
			return nil
		})
		if err != nil {
			return
		}
	}
	if f.backlog().Touches > 0 {
		f.Wake()
	}
}

// retainedSteps lists the journal for a collection, newest first.
func (s *Session) retainedSteps() []retained {
	entries, err := s.journal.Entries()
	if err != nil {
		return []retained{{mark: func(marks) error { return err }}}
	}
	pieces := make([]retained, len(entries))
	for i, entry := range entries {
		pieces[len(entries)-1-i] = retained{
			lifespan: automatic, since: entry.Time,
			mark: func(m marks) error {
				return errors.Join(s.journal.MarkBodies(entry, m.used), s.store.markTakenBack(entry.TakenBack, m))
			},
			drop: func(batch *manifest.Batch) func() { return s.journal.DropThrough(batch, entry) },
		}
	}
	return pieces
}

// stepsToDrop picks the steps that GC is asked to drop. Keep counts them apart from the log.
func (s *Session) stepsToDrop(options GCOptions) []retained {
	entries, _ := s.journal.Entries() // the collection that follows reports damage
	kept := 0
	for _, entry := range slices.Backward(entries) {
		old := options.OlderThan > 0 && time.Since(entry.Time) > options.OlderThan
		if old || kept == options.Keep {
			return []retained{{drop: func(batch *manifest.Batch) func() { return s.journal.DropThrough(batch, entry) }}}
		}
		if entry.Number != 0 {
			kept++
		}
	}
	return nil
}

// checkSteps verifies the content that the journal has.
func (c *storeCheck) checkSteps(ctx context.Context, s *Session) {
	used := map[bodies.Hash]bool{}
	entries, err := s.journal.Entries()
	for i := 0; err == nil && i < len(entries); i++ {
		err = s.journal.MarkBodies(entries[i], used)
	}
	for hash := range used {
		err = cmp.Or(err, c.verifier.Verify(ctx, hash))
	}
	if err != nil && ctx.Err() == nil {
		c.problem(s.Name(), "", "its steps are damaged: "+err.Error(), "Staged work is not affected. `stagefs gc --keep 0` drops the steps, with all other history.")
	}
}
