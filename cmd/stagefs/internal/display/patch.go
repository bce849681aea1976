package display

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
)

// WritePatch writes a patch for people to read: harmless, in git's colours if asked, and without
// the encoded content of binary files.
func WritePatch(to io.Writer, patch io.Reader, colour bool) error {
	out := bufio.NewWriter(to)
	// A failed write is kept for Flush.
	write := func(style Style, line string) {
		_, _ = out.WriteString(style.If(colour).Apply(Harmless(strings.TrimSuffix(line, "\n"))) + "\n")
	}
	var hunk []string
	endHunk := func() {
		crlf := UniformCRLF(hunk)
		for _, line := range hunk {
			if crlf {
				line = strings.TrimSuffix(line, "\r\n")
			}
			write(lineStyles[line[0]], line)
		}
		hunk = hunk[:0]
	}
	inHunk, inBinary := false, false
	for in := bufio.NewReader(patch); ; {
		line, err := in.ReadString('\n')
		if line == "" && errors.Is(err, io.EOF) {
			break
		} else if line == "" {
			return err
		}
		if inHunk && strings.ContainsAny(line[:1], ` +-\`) {
			// A long hunk is judged piece by piece, so that it need not be in memory.
			if len(hunk) >= maxHunkLines && line[0] != '\\' {
				endHunk()
			}
			hunk = append(hunk, line)
			continue
		}
		endHunk()
		inHunk, inBinary = strings.HasPrefix(line, "@@"), inBinary && !strings.HasPrefix(line, "diff ")
		switch {
		case inBinary:
		case line == "GIT binary patch\n":
			inBinary = true
			write("", "Binary files differ")
		case inHunk:
			write(Cyan, line)
		case line[0] == '#':
			write(Yellow, line)
		default:
			write(Bold, line)
		}
	}
	endHunk()
	return out.Flush()
}

const maxHunkLines = 10_000

var lineStyles = [256]Style{'+': Green, '-': Red}

// NoNewline follows the last line of a file that does not end in one.
const NoNewline = `\ No newline at end of file`

// UniformCRLF reports whether no line ends in a bare line feed. The carriage returns are then no
// part of the change, and only clutter.
func UniformCRLF(lines []string) bool {
	for i, line := range lines {
		last := slices.ContainsFunc(lines[i:min(i+2, len(lines))], func(l string) bool { return l == NoNewline+"\n" })
		if !last && strings.HasSuffix(line, "\n") && !strings.HasSuffix(line, "\r\n") {
			return false
		}
	}
	return true
}
