package comments

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"slices"

	"stagefs/gitctl"
)

// outline has a checksum for each line of a file. Space around a line does not count, so a comment
// stays put through new indentation or line ends.
type outline []uint32

const byteOrderMark = "\ufeff"

func outlineOf(content []byte) (o outline) {
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte(byteOrderMark))) {
		o = append(o, crc32.ChecksumIEEE(bytes.TrimSpace(line)))
	}
	return o
}

func (o outline) encode() []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, []uint32(o)) // the type has a fixed size
	return encoded
}

func decodeOutline(encoded []byte) outline {
	o := make([]uint32, len(encoded)/4)
	_, _ = binary.Decode(encoded, binary.BigEndian, o) // there is enough of it
	return o
}

// name is that of the annotation which holds it.
func (o outline) name() string {
	sum := sha256.Sum256(o.encode())
	return outlinePrefix + hex.EncodeToString(sum[:16])
}

// text is the outline for git to compare.
func (o outline) text() (text []byte) {
	for _, sum := range o {
		text = fmt.Appendf(text, "%x\n", sum)
	}
	return text
}

// places returns each line at which a run of lines begins.
func (o outline) places(run outline) (starts []int) {
	text, wanted := o.encode(), run.encode()
	for from := 0; ; from++ {
		at := bytes.Index(text[from:], wanted)
		if at < 0 {
			return starts
		}
		if from += at; from%4 == 0 {
			starts = append(starts, from/4)
		}
	}
}

// likeness is the share of lines that two files have in common, from 0 to 1.
func likeness(a, b outline) float64 {
	unmatched, shared := map[uint32]int{}, 0
	for _, sum := range a {
		unmatched[sum]++
	}
	for _, sum := range b {
		if unmatched[sum] > 0 {
			unmatched[sum]--
			shared++
		}
	}
	return float64(shared) / float64(max(len(a), len(b), 1))
}

// span is a run of lines, counted from 0. End is exclusive.
type span struct{ Start, End int }

// follow returns where some lines of before are in after, and whether they are still the same. Lines that
// were rewritten give way to what replaced them, and deleted ones to the line that came next.
func follow(lines span, before, after outline, edits []gitctl.Edit) (now span, intact bool) {
	now = span{shifted(lines.Start, edits).Start, shifted(lines.End-1, edits).End}
	run := before[lines.Start:lines.End]
	if slices.Equal(run, after[now.Start:now.End]) {
		return now, true
	}
	// A diff tells a move as a deletion and an addition. Only lines that are unique can be recognised.
	if moved := after.places(run); len(moved) == 1 && len(before.places(run)) == 1 {
		return span{moved[0], moved[0] + len(run)}, true
	}
	now.Start = max(0, min(now.Start, len(after)-1))
	now.End = max(now.End, now.Start+1)
	return now, false
}

// shifted returns what one line has become.
func shifted(line int, edits []gitctl.Edit) span {
	offset := 0
	for _, edit := range edits {
		if line < edit.OldStart {
			break
		}
		if lineForLine := edit.OldEnd-edit.OldStart == edit.NewEnd-edit.NewStart; line < edit.OldEnd && !lineForLine {
			return span{edit.NewStart, edit.NewEnd}
		}
		offset = edit.NewEnd - edit.OldEnd
	}
	return span{line + offset, line + offset + 1}
}
