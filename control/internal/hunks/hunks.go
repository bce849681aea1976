// Package hunks divides the change to a text file into hunks, and builds the file that has only some
// of them. It only ever slices the two sides at line feeds, so every byte is kept, whatever the
// encoding and the line ends.
package hunks

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"stagefs/control"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

const (
	contextLines = 3
	// A NUL byte this early makes a file binary, as it does for git.
	sniffBytes = 8000
)

// File is one change, divided.
type File struct {
	comparison    overlaystore.Comparison
	binary        bool
	before, after text
	edits         []gitctl.Edit
}

// Divide reads both sides of a change and compares them.
func Divide(ctx context.Context, git *gitctl.Workspace, comparison overlaystore.Comparison) (*File, error) {
	f := &File{comparison: comparison}
	if f.tooLarge() {
		return f, nil
	}
	before, oldErr := read(comparison.Old)
	after, newErr := read(comparison.New)
	if err := errors.Join(oldErr, newErr); err != nil {
		return nil, fmt.Errorf("reading %q: %w", comparison.Path, err)
	}
	if bytes.Equal(before, after) {
		f.before = textOf(before)
		f.after = f.before
		return f, nil
	}
	if f.binary = isBinary(before) || isBinary(after); f.binary {
		return f, nil
	}
	f.before, f.after = textOf(before), textOf(after)
	if len(before) == 0 || len(after) == 0 {
		f.edits = []gitctl.Edit{{OldEnd: f.before.count(), NewEnd: f.after.count()}}
		return f, nil
	}
	var err error
	f.edits, err = git.Edits(ctx, before, after)
	return f, err
}

func (f *File) tooLarge() bool {
	return max(size(f.comparison.Old), size(f.comparison.New)) > control.MaxHunkFileBytes
}

func (f *File) divisible() bool { return f.comparison.Divisible && !f.binary && !f.tooLarge() }

// Describe returns the change as a client sees it.
func (f *File) Describe() control.FileHunks {
	c := f.comparison
	described := control.FileHunks{
		Path: control.Path(c.Path), Version: c.Version,
		OldMode: mode(c.Old), NewMode: mode(c.New), OldBytes: size(c.Old), NewBytes: size(c.New),
		Binary: f.binary, TooLarge: f.tooLarge(), Divisible: f.divisible(),
	}
	for i, edit := range f.edits {
		first, last := 0, f.before.count()
		if i > 0 {
			first = f.edits[i-1].OldEnd
		}
		if i+1 < len(f.edits) {
			last = f.edits[i+1].OldStart
		}
		described.Hunks = append(described.Hunks, control.Hunk{
			OldLine: edit.OldStart + 1, NewLine: edit.NewStart + 1,
			Before:  control.Text(f.before.lines(max(first, edit.OldStart-contextLines), edit.OldStart)),
			Removed: control.Text(f.before.lines(edit.OldStart, edit.OldEnd)),
			Added:   control.Text(f.after.lines(edit.NewStart, edit.NewEnd)),
			After:   control.Text(f.before.lines(edit.OldEnd, min(last, edit.OldEnd+contextLines))),
		})
	}
	return described
}

// With returns the file that has only the chosen hunks, which is what a commit applies.
func (f *File) With(choice control.Choice) (*overlaystore.Part, error) { return f.part(choice, true) }

// Without returns the file that has all but the chosen hunks, which is what a discard leaves.
func (f *File) Without(choice control.Choice) (*overlaystore.Part, error) {
	return f.part(choice, false)
}

func (f *File) part(choice control.Choice, keepChosen bool) (*overlaystore.Part, error) {
	name := choice.Path.Display()
	if !f.divisible() {
		return nil, control.NewError(control.Invalid, fmt.Sprintf("the change to %s can only be taken whole", name), "Leave out hunks.")
	}
	chosen := make([]bool, len(f.edits))
	for _, index := range choice.Hunks {
		if index < 0 || index >= len(chosen) {
			return nil, control.NewError(control.Invalid, fmt.Sprintf("%s has no hunk %d: it has %d, counted from 0", name, index, len(chosen)), "")
		}
		chosen[index] = true
	}
	if len(choice.Edits) > 0 && !keepChosen {
		return nil, control.NewError(control.Invalid, "edits can be committed, but not discarded", "")
	}
	applied := slices.Clone(choice.Edits)
	for i, edit := range f.edits {
		if chosen[i] == keepChosen {
			added := control.Text(f.after.lines(edit.NewStart, edit.NewEnd))
			applied = append(applied, control.HunkEdit{OldLine: edit.OldStart + 1, OldCount: edit.OldEnd - edit.OldStart, Added: added})
		}
	}
	slices.SortStableFunc(applied, func(a, b control.HunkEdit) int {
		return cmp.Or(cmp.Compare(a.OldLine, b.OldLine), cmp.Compare(a.OldCount, b.OldCount))
	})
	part, copied := &overlaystore.Part{OldMode: choice.Mode != keepChosen}, 0
	for _, edit := range applied {
		start := edit.OldLine - 1
		if edit.OldLine <= copied || edit.OldCount < 0 || edit.OldCount > f.before.count()-start {
			return nil, control.NewError(control.Invalid,
				fmt.Sprintf("the edit at line %d of %s overlaps another hunk, or lies outside the file", edit.OldLine, name), "")
		}
		part.Content = append(append(part.Content, f.before.lines(copied, start)...), edit.Added...)
		copied = start + edit.OldCount
	}
	part.Content = append(part.Content, f.before.lines(copied, f.before.count())...)
	return part, nil
}

// text is content with the offset of each line, and of its end.
type text struct {
	content []byte
	offsets []int
}

func textOf(content []byte) text {
	t := text{content, []int{0}}
	for line := range bytes.Lines(content) {
		t.offsets = append(t.offsets, t.offsets[t.count()]+len(line))
	}
	return t
}

func (t text) count() int { return len(t.offsets) - 1 }

func (t text) lines(start, end int) []byte { return t.content[t.offsets[start]:t.offsets[end]] }

func isBinary(content []byte) bool {
	return bytes.IndexByte(content[:min(len(content), sniffBytes)], 0) >= 0
}

func read(version *overlaystore.Version) ([]byte, error) {
	if version == nil {
		return nil, nil
	}
	reader, err := version.Open()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(io.LimitReader(reader, control.MaxHunkFileBytes))
}

func size(version *overlaystore.Version) int64 {
	if version == nil {
		return 0
	}
	return version.Size
}

func mode(version *overlaystore.Version) string {
	switch {
	case version == nil:
		return ""
	case version.Mode&fs.ModeSymlink != 0:
		return fmt.Sprintf("120%03o", version.Mode.Perm())
	}
	special := 0
	for bit, flag := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if version.Mode&flag != 0 {
			special |= 1 << bit
		}
	}
	return fmt.Sprintf("10%o%03o", special, version.Mode.Perm())
}
