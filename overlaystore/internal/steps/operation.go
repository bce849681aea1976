package steps

import (
	"context"
	"maps"
	"time"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/relpath"
)

// Operation is the entry for an operation that is about to replace a session's layer.
type Operation struct {
	recorder *Recorder
	// entry is nil if none is needed.
	entry *Entry
}

// Describe works out the entry for replacing before by after, in a frozen session whose trail has been
// caught. What that replaces must be sealed.
func (r *Recorder) Describe(ctx context.Context, before, after *layer.Layer, takenBack bodies.Hash) (Operation, error) {
	operation := Operation{recorder: r}
	if entries, err := r.Entries(); err != nil || len(entries) == 0 {
		return operation, err // nobody can ask for a time before it
	}
	entry := &Entry{Sequence: r.last.Sequence + 1, Time: time.Now()}
	if r.ChangesGit(ctx, before, after) {
		git := r.gitSlots(ctx, before)
		maps.DeleteFunc(git.Nodes, func(_ string, record *layer.Record) bool { return record.Work != 0 || record.Borrowed }) // locks
		entry.TakenBack = takenBack
		var err error
		if entry.GitBefore, err = r.bodies.Put(git.Encode()); err != nil {
			return operation, err
		}
	}
	changes := r.differences(ctx, &tree{Layer: before, real: r.view.Real}, &tree{Layer: after, real: r.view.Real})
	if len(changes) == 0 && !entry.GitBefore.Known() {
		return operation, ctx.Err()
	}
	r.Content().keepReal(ctx, changes)
	operation.entry = entry
	return operation, r.fill(entry, changes)
}

// Log adds the entry to the batch that installs the layer.
func (o Operation) Log(batch *manifest.Batch) {
	if o.entry != nil {
		o.recorder.log(batch, o.entry)
	}
}

// Done says that the batch is stored.
func (o Operation) Done() {
	if o.entry != nil {
		o.recorder.note(o.entry)
	}
}

// differences compares the views that two layers give, without what is ignored or git's state.
func (r *Recorder) differences(ctx context.Context, before, after *tree) (changes []Change) {
	isDir := map[string]bool{}
	suspects(before, after, isDir)
	suspects(after, before, isDir)
	delete(isDir, relpath.Top)
	maps.DeleteFunc(isDir, func(path string, _ bool) bool { return r.isGitState(path) })
	questions := make([]string, 0, len(isDir))
	for path, dir := range isDir {
		questions = append(questions, question(path, dir))
	}
	r.learn(ctx, questions)

	content, linksBefore, linksAfter := r.Content(), hardLinks(before.Layer), hardLinks(after.Layer)
	for path, dir := range isDir {
		if r.verdicts.ignores(path, dir) {
			continue
		}
		change := Change{Path: path, Before: before.asOf(after, path, linksBefore), After: after.asOf(before, path, linksAfter)}
		if !content.sameFile(ctx, change.Before, change.After) {
			changes = append(changes, change)
		}
	}
	return changes
}

// suspects adds the paths that t may show otherwise than other does.
func suspects(t, other *tree, isDir map[string]bool) {
	var addBelow func(dir string)
	addBelow = func(dir string) {
		for _, name := range t.names(dir) {
			path := relpath.Join(dir, name)
			record := t.at(path)
			if isDir[path] = record != nil && record.IsDir(); isDir[path] {
				addBelow(path)
			}
		}
	}
	for path, record := range t.Nodes {
		if other.Nodes[path] == record {
			continue
		}
		isDir[path] = record.IsDir()
		if t.isMoved(path) && record.Origin != other.originOf(path) {
			addBelow(path)
		}
	}
	mapping := t.Mapping()
	for realPath, base := range t.Bases {
		if other.Bases[realPath] != nil {
			continue
		}
		path := mapping.View(realPath)
		isDir[path] = isDir[path] || base.IsDir()
	}
	// A directory that other has moved away may be back in its place here, with no node of its own.
	for path, record := range other.Nodes {
		if other.isMoved(path) {
			if home := mapping.ViewDir(record.Origin); home != path && t.originOf(home) == record.Origin {
				isDir[home] = true
				addBelow(home)
			}
		}
	}
}

// asOf is at, except that it gives the other tree's base in place of a real file. The owner's later
// edits to that are no part of the operation.
func (t *tree) asOf(other *tree, path string, links map[*layer.Record]int) *layer.Record {
	realPath := t.realPath(path)
	if base := other.Bases[realPath]; base != nil && t.Bases[realPath] == nil && t.showsReal(path) {
		return baseRecord(realPath, base)
	}
	otherAdded := !other.showsReal(path) && !other.Nodes[path].IsDir() && other.realPath(path) == realPath
	if otherAdded && t.showsReal(path) {
		return nil // any real file of that name came later
	}
	record := t.at(path)
	if record != nil && links[t.Nodes[path]] > 1 {
		record.ID = record.Ino
	}
	return record
}

// hardLinks counts the names of each file.
func hardLinks(l *layer.Layer) map[*layer.Record]int {
	names := make(map[*layer.Record]int, len(l.Nodes))
	for record := range maps.Values(l.Nodes) {
		names[record]++
	}
	return names
}
