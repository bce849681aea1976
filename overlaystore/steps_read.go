package overlaystore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/steps"
)

// Step is the writes of one command, or of several that wrote at the same time. It is named "@N".
type Step struct {
	Number uint64
	Time   time.Time
	// Commands has their labels.
	Commands []string
	// Paths is sorted. A directory that came or went is there only if it was empty.
	Paths []string
	// Ignored counts the files that were written and not kept.
	Ignored int
	// Git says that it changed git's state, and Open that its command may write more.
	Git, Open bool
	// Prompt is the one that caused it, named "pN" by PromptNumber; empty if none is known.
	Prompt       string
	PromptNumber uint64
}

// StepQuery picks from a session's steps.
type StepQuery struct {
	// Paths keeps only what is at or below them. Empty is all.
	Paths []string
	// InRun leaves out what is hidden.
	InRun bool
}

func stepOf(entry *steps.Entry, changes []steps.Change) Step {
	step := Step{
		Number: entry.Number, Time: entry.Time, Commands: entry.Commands, Ignored: entry.Ignored, Git: entry.Git,
		Prompt: entry.Prompt.Text, PromptNumber: entry.Prompt.Number,
	}
	for _, change := range steps.Listed(changes) {
		step.Paths = append(step.Paths, change.Path)
	}
	slices.Sort(step.Paths)
	return step
}

// timeline is the journal during one operation.
type timeline struct {
	session *Session
	entries []*steps.Entry
	query   StepQuery
	scope   plan.Scope
}

// readSteps runs an operation on the journal, brought up to date.
func (s *Session) readSteps(ctx context.Context, query StepQuery, read func(timeline) error) error {
	if err := checkPaths(query.Paths); err != nil {
		return err
	}
	return s.operate(ctx, func() error {
		if err := s.view.Flush(); err != nil {
			return err
		}
		s.catchSteps(ctx, steps.Open)
		t, err := s.timeline(query)
		if err != nil {
			return err
		}
		return read(t)
	})
}

func (s *Session) timeline(query StepQuery) (timeline, error) {
	entries, err := s.journal.Entries()
	return timeline{s, entries, query, plan.ScopeOf(query.Paths)}, err
}

func (t timeline) covers(path string) bool { return t.scope.Whole || t.scope.Named.Covers(path) }

// hides judges a change by each name that its file had.
func (t timeline) hides(change steps.Change) bool {
	view := t.session.view
	if !t.query.InRun || !view.Hides() {
		return false
	}
	hidden := view.Conceals(change.Path)
	for _, record := range []*layer.Record{change.Before, change.After} {
		if record != nil && !hidden {
			hidden = view.ConcealsPast(change.Path, record.IsDir()) || record.Origin != "" && view.ConcealsPast(record.Origin, record.IsDir())
		}
	}
	return hidden
}

// hiddenLabel stands for a command that wrote a hidden path, since its arguments may tell what.
const hiddenLabel = "(hidden)"

// describe returns a step as the caller may see it, and whether the query picks it.
func (t timeline) describe(entry *steps.Entry) (step Step, picked bool, err error) {
	all, err := t.session.journal.Changes(entry)
	shown := slices.DeleteFunc(slices.Clone(all), t.hides)
	step = stepOf(entry, shown)
	if step.Open = t.session.recorder.IsOpen(entry); len(shown) < len(all) {
		step.Commands = []string{hiddenLabel}
	}
	return step, slices.ContainsFunc(shown, func(change steps.Change) bool { return t.covers(change.Path) }), err
}

// span is a step, or the steps of a prompt, as positions in the timeline.
type span struct{ first, last int }

// isStep reports whether a name is meant as that of a step. A checkpoint by that name goes first.
func (s *Session) isStep(name string) bool {
	return strings.HasPrefix(name, "@") && !slices.ContainsFunc(s.Log(), func(entry HistoryEntry) bool { return entry.Name == name })
}

const seeSteps = "Run `stagefs steps` to see its steps."

// find returns the span of "@N" or "pN".
func (t timeline) find(name string) (span, error) {
	isPrompt := strings.HasPrefix(name, "p")
	number, err := strconv.ParseUint(name[min(1, len(name)):], 10, 64)
	if err != nil || !isPrompt && name[0] != '@' {
		return span{}, newError(ErrInvalid, "Name one as in @14. "+seeSteps, "%.80q is not the name of a step", name)
	}
	found := span{-1, -1}
	for i, entry := range t.entries {
		if number != 0 && (isPrompt && entry.Prompt.Number == number || !isPrompt && entry.Number == number) {
			if found.last = i; found.first < 0 {
				found.first = i
			}
		}
	}
	switch {
	case found.first >= 0:
		return found, nil
	case isPrompt:
		return found, newError(ErrNotFound, seeSteps, "the session %q has no prompt %s", t.session.Name(), name)
	case number != 0 && number <= t.session.journal.LastNumber():
		return found, newError(ErrNotFound, seeSteps, "the session %q no longer has the step %s: old steps are thinned", t.session.Name(), name)
	}
	return found, newError(ErrNotFound, seeSteps, "the session %q has no step %s", t.session.Name(), name)
}

// promptOf returns the span of the prompt that a step belongs to; with no name, of the last prompt.
func (t timeline) promptOf(name string) (span, error) {
	var prompt uint64
	if name == "" {
		for _, entry := range t.entries {
			prompt = cmp.Or(entry.Prompt.Number, prompt)
		}
	} else if found, err := t.find(name); err != nil {
		return found, err
	} else {
		prompt = t.entries[found.first].Prompt.Number
	}
	if prompt == 0 {
		return span{}, newError(ErrNotFound, seeSteps, "no prompt is known for %s", cmp.Or(name, "any step"))
	}
	return t.find(fmt.Sprint("p", prompt))
}

// Steps returns the steps that changed the query's paths, newest first; at most limit, unless that is 0.
func (s *Session) Steps(ctx context.Context, query StepQuery, limit int) (found []Step, err error) {
	err = s.readSteps(ctx, query, func(t timeline) error {
		for _, entry := range slices.Backward(t.entries) {
			if entry.Number == 0 || limit > 0 && len(found) == limit {
				continue
			}
			step, picked, err := t.describe(entry)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return err
			}
			if picked {
				found = append(found, step)
			}
		}
		return nil
	})
	return found, err
}

// StepDiff is what happened between two moments of a session.
type StepDiff struct {
	// Files is sorted by path, and can be read until the call's context ends.
	Files []FileDiff
	// NotKept has the paths that are left out, since the content of a side is no longer to be had.
	NotKept []string
}

// diff compares the view before some entries with the view after them.
func (t timeline) diff(ctx context.Context, entries []*steps.Entry) (diff StepDiff, err error) {
	content := t.session.recorder.Content()
	changes, err := t.session.recorder.Between(ctx, content, entries)
	var needed []bodies.Hash
	version := func(record *layer.Record) *Version {
		if record == nil || !record.IsRegular() && !record.IsSymlink() {
			return nil
		}
		needed = append(needed, record.Body)
		return &Version{Mode: layer.FileMode(record.Mode), Size: record.Size, Open: func() (io.ReadCloser, error) { return content.Open(record) }}
	}
	files := fileDiffs{}
	for _, change := range changes {
		switch {
		case !t.covers(change.Path) || t.hides(change):
		case content.Has(change.Before) && content.Has(change.After):
			files.add(change.Path, version(change.Before), version(change.After))
		default:
			diff.NotKept = append(diff.NotKept, change.Path)
		}
	}
	context.AfterFunc(ctx, t.session.store.shared.Bodies.Hold(needed...))
	diff.Files = files.sorted()
	return diff, err
}

// ShowStep returns a step, or the first of a prompt, with what it or the whole prompt changed.
func (s *Session) ShowStep(ctx context.Context, name string, query StepQuery) (step Step, diff StepDiff, err error) {
	err = s.readSteps(ctx, query, func(t timeline) error {
		found, err := t.find(name)
		if err == nil {
			step, _, err = t.describe(t.entries[found.first])
		}
		if err == nil {
			diff, err = t.diff(ctx, t.entries[found.first:found.last+1])
		}
		return err
	})
	return step, diff, err
}

// DiffBetween compares the view at two moments, each a checkpoint or just after a step. An empty from
// is the real tree under the session, and an empty to is now.
func (s *Session) DiffBetween(ctx context.Context, from, to string, selection Selection, inRun bool) (diff StepDiff, err error) {
	query := StepQuery{Paths: selection.Paths, InRun: inRun}
	if s.isStep(from) && (to == "" || s.isStep(to)) {
		return s.diffSteps(ctx, from, to, query)
	}
	// Each moment is compared with now, and then the two with each other.
	var sides [2]fileDiffs
	for i, moment := range []string{from, to} {
		var files []FileDiff
		switch {
		case s.isStep(moment):
			var since StepDiff
			since, err = s.diffSteps(ctx, moment, "", query)
			files, diff.NotKept = since.Files, append(diff.NotKept, since.NotKept...)
		case moment != "":
			files, err = s.DiffSince(ctx, moment, selection)
		case i == 0:
			files, err = s.Diff(ctx, selection)
		}
		if err == nil && inRun && !s.isStep(moment) {
			files, err = s.DiffInRun(files, selection)
		}
		if err != nil {
			return diff, err
		}
		sides[i] = fileDiffs{}
		for _, file := range files {
			sides[i][file.Path] = file
		}
	}
	diff.Files = slices.DeleteFunc(betweenMoments(sides[0], sides[1]).sorted(), func(file FileDiff) bool { return slices.Contains(diff.NotKept, file.Path) })
	return diff, nil
}

// betweenMoments compares two moments, given how each differs from now.
func betweenMoments(from, to fileDiffs) fileDiffs {
	files := fileDiffs{}
	for path, file := range from {
		if other, differs := to[path]; differs {
			file.New = other.Old
		}
		files.add(path, file.Old, file.New)
	}
	for path, file := range to {
		if _, differs := from[path]; !differs {
			files.add(path, file.New, file.Old)
		}
	}
	return files
}

func (s *Session) diffSteps(ctx context.Context, from, to string, query StepQuery) (diff StepDiff, err error) {
	err = s.readSteps(ctx, query, func(t timeline) (err error) {
		ends := [2]int{len(t.entries), len(t.entries)}
		for i, name := range []string{from, to} {
			if name == "" {
				continue
			}
			found, err := t.find(name)
			if err != nil {
				return err
			}
			ends[i] = found.last + 1
		}
		diff, err = t.diff(ctx, t.entries[min(ends[0], ends[1]):max(ends[0], ends[1])])
		for i, file := range diff.Files {
			if ends[0] > ends[1] {
				diff.Files[i].Old, diff.Files[i].New = file.New, file.Old
			}
		}
		return err
	})
	return diff, err
}

// Blame is a text file of the view, with where each line came from.
type Blame struct {
	Text []byte
	// Lines has one for each line, and one more for the end of the file.
	Lines []BlamedLine
	// Steps has those that Lines names, newest first.
	Steps []Step
}

// BlamedLine gives the step that wrote a line, and the last that deleted lines just before it. 0 is none.
type BlamedLine = steps.Line

// Blame says which step wrote each line of a file.
func (s *Session) Blame(ctx context.Context, path string, inRun bool) (blame Blame, err error) {
	err = s.readSteps(ctx, StepQuery{Paths: []string{path}, InRun: inRun}, func(t timeline) error {
		if blame.Text, err = s.readToBlame(path, inRun); err != nil {
			return err
		}
		if blame.Lines, err = s.recorder.Blame(ctx, path, blame.Text); err != nil {
			return err
		}
		named := map[uint64]bool{}
		for _, line := range blame.Lines {
			named[line.Written], named[line.Cut] = true, true
		}
		for _, entry := range slices.Backward(t.entries) {
			if entry.Number != 0 && named[entry.Number] {
				step, _, err := t.describe(entry)
				if err != nil {
					return err
				}
				blame.Steps = append(blame.Steps, step)
			}
		}
		return nil
	})
	return blame, err
}

func (s *Session) readToBlame(path string, inRun bool) ([]byte, error) {
	s.view.Settle()
	info, err := s.view.Lstat(path)
	switch {
	case err != nil || inRun && s.view.Conceals(path):
		return nil, newError(ErrNotFound, "", "the view has no file %q", path)
	case !info.Mode().IsRegular():
		return nil, newError(ErrInvalid, "", "%q is not a regular file, so it has no lines", path)
	case info.Size() > bodies.MaxText:
		return nil, newError(ErrInvalid, fmt.Sprintf("Run `stagefs steps %q` to see what changed it.", path), "%q is larger than the 8 MiB that blame reads", path)
	}
	file, err := s.Tree().Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	if err == nil && !bodies.IsText(text) {
		err = newError(ErrInvalid, fmt.Sprintf("Run `stagefs steps %q` to see what changed it.", path), "%q is binary (or UTF-16), so it has no lines", path)
	}
	return text, err
}
