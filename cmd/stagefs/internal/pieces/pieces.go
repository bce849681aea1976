// Package pieces divides a change into what a person answers for. The daemon's hunks are single runs
// of changed lines; a piece joins those whose context touches, as git does, until it is split.
package pieces

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

// ModeUnit stands for the change of permissions, among the indexes of a file's hunks.
const ModeUnit = -1

const contextLines = 3

// Piece is a range of units: hunks, or ModeUnit alone. End is exclusive.
type Piece struct{ First, End int }

// Of returns the pieces of a file. Unless it is divisible, they are only for showing.
func Of(file *control.FileHunks) []Piece {
	var all []Piece
	if file.Divisible && ChangesMode(file) {
		all = append(all, Piece{ModeUnit, 0})
	}
	for i := range file.Hunks {
		if i > 0 && gapAfter(file, i-1) <= 2*contextLines {
			all[len(all)-1].End++
		} else {
			all = append(all, Piece{i, i + 1})
		}
	}
	return all
}

// ChangesMode reports whether both sides exist, with different modes.
func ChangesMode(file *control.FileHunks) bool {
	return file.OldMode != file.NewMode && file.OldMode != "" && file.NewMode != ""
}

// IsMode reports whether the piece is the change of permissions.
func (p Piece) IsMode() bool { return p.First == ModeUnit }

// Units lists the piece's units.
func (p Piece) Units() (units []int) {
	for unit := p.First; unit < p.End; unit++ {
		units = append(units, unit)
	}
	return units
}

// Split returns a piece for each unit.
func (p Piece) Split() (parts []Piece) {
	for _, unit := range p.Units() {
		parts = append(parts, Piece{unit, unit + 1})
	}
	return parts
}

// Line is a line of a piece.
type Line struct {
	// Sign is ' ', '-' or '+'.
	Sign byte
	// Number is in the old file for a removed line, and otherwise in the new.
	Number int
	// Text has its line end, if the file has.
	Text string
}

// Lines returns the piece with its context.
func (p Piece) Lines(file *control.FileHunks) (lines []Line) {
	if p.IsMode() {
		return nil
	}
	add := func(sign byte, number int, texts []string) {
		for i, text := range texts {
			lines = append(lines, Line{sign, number + i, text})
		}
	}
	for i := p.First; i < p.End; i++ {
		hunk := file.Hunks[i]
		before, added := split(hunk.Before), split(hunk.Added)
		if i > p.First {
			unshown := max(0, gapAfter(file, i-1)-contextLines)
			before = before[len(before)-unshown:]
		}
		add(' ', hunk.NewLine-len(before), before)
		add('-', hunk.OldLine, split(hunk.Removed))
		add('+', hunk.NewLine, added)
		add(' ', hunk.NewLine+len(added), split(hunk.After))
	}
	return lines
}

// Patch returns a piece of hunks in git's format.
func (p Piece) Patch(file *control.FileHunks) string {
	var body strings.Builder
	var counts [256]int
	for _, line := range p.Lines(file) {
		counts[line.Sign]++
		body.WriteString(string(line.Sign) + line.Text)
		if !strings.HasSuffix(line.Text, "\n") {
			body.WriteString("\n" + display.NoNewline + "\n")
		}
	}
	first := file.Hunks[p.First]
	span := func(line, count int) string {
		if line -= CountLines(first.Before); count == 0 {
			line--
		}
		return fmt.Sprintf("%d,%d", line, count)
	}
	return fmt.Sprintf("@@ -%s +%s @@\n%s", span(first.OldLine, counts[' ']+counts['-']), span(first.NewLine, counts[' ']+counts['+']), &body)
}

func split(text control.Text) []string { return slices.Collect(strings.Lines(string(text))) }

// CountLines counts a last line that has no end too.
func CountLines(text control.Text) int {
	count := strings.Count(string(text), "\n")
	if text != "" && text[len(text)-1] != '\n' {
		count++
	}
	return count
}

func gapAfter(file *control.FileHunks, i int) int {
	return file.Hunks[i+1].OldLine - file.Hunks[i].OldLine - CountLines(file.Hunks[i].Removed)
}

// Choice selects some units of a divisible file. All of them are the whole change, except in a
// rename: discarding every hunk should not move the file back.
func Choice(kind control.ChangeKind, file *control.FileHunks, units []int) control.Choice {
	hunks := slices.DeleteFunc(append([]int{}, units...), func(unit int) bool { return unit == ModeUnit })
	choice := control.Choice{Path: file.Path, Version: file.Version, Hunks: hunks, Mode: len(hunks) < len(units)}
	if len(hunks) == len(file.Hunks) && choice.Mode == ChangesMode(file) && kind != control.Renamed {
		choice.Hunks, choice.Mode = nil, false
	}
	return choice
}

// Facts says what there is to a change besides its pieces.
func Facts(change control.Change, file *control.FileHunks) (facts []string) {
	add := func(applies bool, fact string) {
		if applies {
			facts = append(facts, fact)
		}
	}
	sizes := humanize.IBytes(uint64(file.OldBytes)) + " -> " + humanize.IBytes(uint64(file.NewBytes))
	isLink := func(mode string) bool { return strings.HasPrefix(mode, "12") }
	add(change.Autorun != "", "Runs by itself once landed: "+change.Autorun)
	add(change.Guarded, "can run code or change settings")
	add(change.Ignored && change.FoldedFiles == 0, "ignored by git")
	add(change.FoldedFiles > 0, fmt.Sprintf("a tree that git ignores: %s, %s added, %s removed", display.Count(change.FoldedFiles, "file"),
		humanize.IBytes(uint64(change.BytesAdded)), humanize.IBytes(uint64(change.BytesRemoved))))
	add(change.Directory && change.FoldedFiles == 0, "a directory")
	add(isLink(file.OldMode) && file.NewMode != "" && !isLink(file.NewMode), "was a symbolic link")
	add(isLink(file.NewMode) || isLink(file.OldMode) && file.NewMode == "", "a symbolic link")
	add(ChangesMode(file) && !file.Divisible, ModeChange(file))
	add(file.OldMode == "" && strings.HasPrefix(file.NewMode, "10") && strings.ContainsAny(file.NewMode[2:], "1357"), "mode "+file.NewMode)
	add(file.Binary, "binary, "+sizes)
	add(file.TooLarge, "too large to show, "+sizes)
	if len(facts)+len(Of(file)) > 0 {
		return facts
	}
	switch {
	case change.Kind == control.Renamed:
		return []string{"the content is the same"}
	case file.OldMode == "" && file.NewMode == "":
		return []string{"a special file, or one whose content cannot be read"}
	case file.OldMode == "" || file.NewMode == "":
		return []string{"an empty file"}
	default:
		return []string{"only its owner or extended attributes differ"}
	}
}

// ModeChange describes the change of permissions.
func ModeChange(file *control.FileHunks) string {
	return "mode " + file.OldMode + " -> " + file.NewMode
}
