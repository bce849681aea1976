package steps

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/layer"
)

// Line says where one line of a text came from. The steps are numbers, and 0 is none.
type Line struct {
	// Written is the step that wrote it. Cut is the last one that deleted lines just before it.
	Written, Cut uint64
}

// blamed is a text with a Line for each of its lines, and one more for its end.
type blamed struct {
	text  []byte
	lines []Line
}

// blaming follows a file through the journal.
type blaming struct {
	blamed
	// earlier has the versions that operations replaced, since another may bring one back.
	earlier map[bodies.Hash][]Line
	// deleted has the step that wrote each line which has since gone, for when a revert brings it back.
	deleted map[string]uint64
}

// Blame says which step wrote each line of text, which is what path holds now. The last Line is for its end.
func (r *Recorder) Blame(ctx context.Context, path string, text []byte) ([]Line, error) {
	versions, content, err := r.versionsOf(ctx, path)
	if err != nil {
		return nil, err
	}
	b := blaming{blamed: blamed{lines: []Line{{}}}, earlier: map[bodies.Hash][]Line{}, deleted: map[string]uint64{}}
	for _, version := range slices.Backward(versions) {
		var next []byte
		if version.record != nil {
			var isText bool
			if next, isText, err = content.readText(version.record); err != nil && !errors.Is(err, ErrNotKept) {
				return nil, err
			} else if !isText {
				next = nil
			}
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		b.advance(next, version.step)
	}
	b.advance(text, 0)
	return b.lines, nil
}

// fileVersion is what a step, or with 0 anything else, made of a file.
type fileVersion struct {
	record *layer.Record
	step   uint64
}

// versionsOf returns those of a file under all its names, newest first.
func (r *Recorder) versionsOf(ctx context.Context, path string) (versions []fileVersion, content *Content, err error) {
	entries, err := r.Entries()
	content = r.Content()
	for _, entry := range slices.Backward(entries) {
		changes, err := r.Changes(entry)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		at := slices.IndexFunc(changes, func(change Change) bool { return change.Path == path })
		if at < 0 {
			continue
		}
		content.notePlaces(changes)
		change := changes[at]
		if old, moved := renames(changes)[path]; moved {
			change.Before, path = old.Before, old.Path
		}
		// Mostly an entry begins where the one before it ended.
		if last := len(versions) - 1; last >= 0 && content.sameFile(ctx, versions[last].record, change.After) {
			versions = versions[:last]
		}
		versions = append(versions, fileVersion{change.After, entry.Number}, fileVersion{change.Before, 0})
	}
	return versions, content, err
}

// advance moves on to the next version of the text.
func (b *blaming) advance(text []byte, step uint64) {
	if bytes.Equal(text, b.text) {
		return
	}
	b.earlier[bodies.HashOf(b.text)] = b.lines
	if lines := b.earlier[bodies.HashOf(text)]; step == 0 && lines != nil && len(text) > 0 {
		b.blamed = blamed{text, lines}
		return
	}
	before, after := slices.Collect(bytes.Lines(b.text)), slices.Collect(bytes.Lines(text))
	lines, old, cut := make([]Line, 0, len(after)+1), 0, false
	add := func(line Line) {
		if cut {
			line.Cut, cut = step, false
		}
		lines = append(lines, line)
	}
	for _, run := range diffLines(before, after) {
		for range run.count {
			switch run.kind {
			case diffmatchpatch.DiffEqual:
				add(b.lines[old])
				old++
			case diffmatchpatch.DiffDelete:
				b.deleted[string(before[old])], cut = b.lines[old].Written, true
				old++
			case diffmatchpatch.DiffInsert:
				if step == 0 {
					add(Line{Written: b.deleted[string(after[len(lines)])]})
				} else {
					add(Line{Written: step})
				}
			}
		}
	}
	add(b.lines[old])
	b.blamed = blamed{text, lines}
}

// lineRun is so many lines that stay, go or come.
type lineRun struct {
	kind  diffmatchpatch.Operation
	count int
}

func diffLines(before, after [][]byte) []lineRun {
	// Most steps change a few lines, and the library would number them all.
	start, end, shorter := 0, 0, min(len(before), len(after))
	for start < shorter && bytes.Equal(before[start], after[start]) {
		start++
	}
	for start+end < shorter && bytes.Equal(before[len(before)-1-end], after[len(after)-1-end]) {
		end++
	}
	runs := []lineRun{{diffmatchpatch.DiffEqual, start}}
	// The library has a character for each line, and there are only so many.
	const mostLines = 1_000_000
	if gone, come := len(before)-start-end, len(after)-start-end; gone+come > mostLines {
		return append(runs, lineRun{diffmatchpatch.DiffDelete, gone}, lineRun{diffmatchpatch.DiffInsert, come}, lineRun{diffmatchpatch.DiffEqual, end})
	}
	differ := diffmatchpatch.New()
	middle := func(lines [][]byte) string { return string(bytes.Join(lines[start:len(lines)-end], nil)) }
	old, changed, _ := differ.DiffLinesToRunes(middle(before), middle(after))
	for _, diff := range differ.DiffMainRunes(old, changed, false) {
		runs = append(runs, lineRun{diff.Type, utf8.RuneCountInString(diff.Text)})
	}
	return append(runs, lineRun{diffmatchpatch.DiffEqual, end})
}
