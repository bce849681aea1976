package worktree

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Past either limit, the remaining files of a diff have counts and no hunks.
const (
	maxDiffBytes = 16 << 20
	maxDiffLines = 200_000
)

// diffParser reads the output of --raw -z --patch. The raw records name the files. The patch gives
// their lines, and leaves out those of which only the stat data had changed.
type diffParser struct {
	input                *bufio.Reader
	bytesLeft, linesLeft int
}

// listedFile is a file while its patch is being read.
type listedFile struct {
	FileDiff
	patched   bool
	bytesLeft int
}

func parseDiff(output io.Reader, maxFileBytes int) ([]FileDiff, error) {
	p := diffParser{bufio.NewReaderSize(output, 64<<10), maxDiffBytes, maxDiffLines}
	listed, err := p.readRecords()
	if err != nil {
		return nil, err
	}
	byHeader := map[string]*listedFile{}
	for _, file := range listed {
		file.bytesLeft = maxFileBytes
		old := file.Path
		if file.OldPath != "" {
			old = file.OldPath
		}
		byHeader["diff --git "+quote("a/"+old)+" "+quote("b/"+file.Path)] = file
	}
	if err := p.readPatch(byHeader); err != nil {
		return nil, err
	}
	var files []FileDiff
	for _, file := range listed {
		if file.patched || file.Conflict {
			files = append(files, file.FileDiff)
		}
	}
	return files, nil
}

func (p *diffParser) readRecords() (files []*listedFile, err error) {
	field := func() string {
		text, failure := p.input.ReadString(0)
		err = errors.Join(err, failure)
		return strings.TrimSuffix(text, "\x00")
	}
	unmerged := map[string]*listedFile{}
	for {
		record := strings.Fields(strings.TrimPrefix(field(), ":"))
		if len(record) == 0 {
			return files, nil
		}
		file := &listedFile{FileDiff: FileDiff{Path: field(), Kind: "modified"}}
		if len(record) != 5 || err != nil {
			return nil, fmt.Errorf("git printed a diff that cannot be read, at %.100q", record)
		}
		file.OldMode, file.NewMode = strings.TrimPrefix(record[0], "000000"), strings.TrimPrefix(record[1], "000000")
		switch record[4][0] {
		case 'A':
			file.Kind = "added"
		case 'D':
			file.Kind = "deleted"
		case 'T':
			file.Kind = "typechange"
		case 'R':
			file.Kind, file.OldPath, file.Path = "renamed", file.Path, field()
		case 'U':
			file.Conflict = true
		}
		// An unmerged path comes again, compared with our side.
		if first := unmerged[file.Path]; first != nil {
			*first, first.Conflict = *file, true
			continue
		} else if file.Conflict {
			unmerged[file.Path] = file
		}
		files = append(files, file)
	}
}

func (p *diffParser) readPatch(byHeader map[string]*listedFile) error {
	const longestHeader = 64 << 10
	var file *listedFile
	for {
		line, _, err := p.readLine(longestHeader)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case byHeader[line] != nil:
			file = byHeader[line]
			file.patched = true
		case strings.HasPrefix(line, "diff --git "):
			file = nil
		case strings.HasPrefix(line, "Binary files ") && file != nil:
			file.Binary = true
		case strings.HasPrefix(line, "@@ -"):
			if file == nil {
				return errors.New("git printed a hunk of a file that it had not listed")
			}
			if err := p.readHunk(file, line); err != nil {
				return err
			}
		}
	}
}

func (p *diffParser) readHunk(file *listedFile, header string) error {
	ranges, heading, _ := strings.Cut(strings.TrimPrefix(header, "@@ -"), " @@")
	before, after, _ := strings.Cut(ranges, " +")
	hunk := Hunk{Heading: strings.TrimPrefix(heading, " ")}
	hunk.OldStart, hunk.OldLines = parseRange(before)
	hunk.NewStart, hunk.NewLines = parseRange(after)

	oldLine, newLine := hunk.OldStart, hunk.NewStart
	for oldLine < hunk.OldStart+hunk.OldLines || newLine < hunk.NewStart+hunk.NewLines {
		text, whole, err := p.readLine(max(1, min(file.bytesLeft, p.bytesLeft)))
		if err != nil || text == "" {
			return fmt.Errorf("git's patch for %q ends inside a hunk", file.Path)
		}
		line := Line{Text: text[1:]}
		switch text[0] {
		case '+':
			line.Kind, line.NewLine = "added", newLine
			file.Added++
			newLine++
		case '-':
			line.Kind, line.OldLine = "removed", oldLine
			file.Removed++
			oldLine++
		default:
			line.Kind, line.OldLine, line.NewLine = "context", oldLine, newLine
			oldLine++
			newLine++
		}
		if next, _ := p.input.Peek(1); string(next) == `\` {
			line.NoNewline = true
			_, _, _ = p.readLine(0) // the next read meets the same failure
		}
		size := len(text) + 1
		if file.Truncated = file.Truncated || !whole || size > min(file.bytesLeft, p.bytesLeft) || p.linesLeft == 0; !file.Truncated {
			hunk.Lines = append(hunk.Lines, line)
			file.bytesLeft, p.bytesLeft, p.linesLeft = file.bytesLeft-size, p.bytesLeft-size, p.linesLeft-1
		}
	}
	if len(hunk.Lines) > 0 {
		file.Hunks = append(file.Hunks, hunk)
	}
	return nil
}

// readLine returns at most limit bytes of the next line, and whether that is all of it.
func (p *diffParser) readLine(limit int) (line string, whole bool, err error) {
	var kept []byte
	for whole, err = true, bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		if part, err = p.input.ReadSlice('\n'); err == nil {
			part = part[:len(part)-1]
		}
		room := limit - len(kept)
		kept, whole = append(kept, part[:min(room, len(part))]...), whole && len(part) <= room
	}
	return string(kept), whole, err
}

func parseRange(text string) (start, count int) {
	first, length, counted := strings.Cut(text, ",")
	start, _ = strconv.Atoi(first)
	if count = 1; counted {
		count, _ = strconv.Atoi(length)
	}
	return start, count
}

// quote writes a name as git does in a patch's header.
func quote(name string) string {
	const special, letters = "\a\b\t\n\v\f\r\"\\", `abtnvfr"\`
	var out []byte
	for _, b := range []byte(name) {
		if i := strings.IndexByte(special, b); i >= 0 {
			out = append(out, '\\', letters[i])
		} else if b < ' ' || b > '~' {
			out = fmt.Appendf(out, `\%03o`, b)
		} else {
			out = append(out, b)
		}
	}
	if len(out) == len(name) {
		return name
	}
	return `"` + string(out) + `"`
}
