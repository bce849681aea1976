package review

import (
	"regexp"
	"strconv"
	"strings"

	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/control"
)

// mostPatchLines keeps a huge patch from holding up the screen.
const mostPatchLines = 20_000

// patch is the text of git diff or git show, taken apart for the pane.
type patch struct {
	// preamble is what comes before the first file, such as a commit's author and message.
	preamble []string
	sections []section
	// cut says that there was more than mostPatchLines.
	cut bool
}

// section is a hunk, or a file that has none.
type section struct {
	path control.Path
	// facts are those of the file, on its first section.
	facts []string
	lines []pieces.Line
}

// hunkStart has one @ more than the commit has parents.
var hunkStart = regexp.MustCompile(`^@(@+) -(\d+)[^+]*\+(\d+)`)

type patchParser struct {
	patch
	// signColumns is 0 outside a hunk.
	signColumns      int
	oldLine, newLine int
}

func parsePatch(text string) patch {
	var p patchParser
	count := 0
	for line := range strings.Lines(text) {
		if count++; count > mostPatchLines {
			p.cut = true
			break
		}
		switch bare := strings.TrimSuffix(line, "\n"); {
		case strings.HasPrefix(line, "diff --git "), strings.HasPrefix(line, "diff --cc "):
			p.sections, p.signColumns = append(p.sections, section{path: pathOfHeader(bare)}), 0
		case p.sections == nil:
			p.preamble = append(p.preamble, bare)
		case strings.HasPrefix(line, "@@"):
			p.startHunk(line)
		case p.signColumns > 0:
			p.addLine(line)
		default:
			p.addFact(bare)
		}
	}
	return p.patch
}

func (p *patchParser) last() *section { return &p.sections[len(p.sections)-1] }

func (p *patchParser) startHunk(line string) {
	start := hunkStart.FindStringSubmatch(line)
	if start == nil {
		return
	}
	if p.signColumns > 0 {
		p.sections = append(p.sections, section{path: p.last().path})
	}
	p.signColumns = len(start[1])
	p.oldLine, _ = strconv.Atoi(start[2]) // the pattern allows only digits
	p.newLine, _ = strconv.Atoi(start[3])
}

func (p *patchParser) addLine(line string) {
	s := p.last()
	if line[0] == '\\' && len(s.lines) > 0 {
		before := &s.lines[len(s.lines)-1]
		before.Text = strings.TrimSuffix(before.Text, "\n")
		return
	}
	if len(line) <= p.signColumns {
		return
	}
	signs, added := line[:p.signColumns], pieces.Line{Sign: ' ', Number: p.newLine, Text: line[p.signColumns:]}
	if strings.Contains(signs, "-") {
		added.Sign, added.Number = '-', p.oldLine
	} else if p.newLine++; strings.Contains(signs, "+") {
		added.Sign = '+'
	}
	// The old numbers are those of the first parent.
	if signs[0] == '-' || signs[0] == ' ' && added.Sign != '-' {
		p.oldLine++
	}
	s.lines = append(s.lines, added)
}

func (p *patchParser) addFact(line string) {
	s := p.last()
	if name, renamed := strings.CutPrefix(line, "rename to "); renamed {
		s.path = unquote(name)
	}
	if line == "GIT binary patch" || strings.HasPrefix(line, "Binary files ") {
		s.facts = append(s.facts, "binary")
	}
	for _, start := range []string{"new file ", "deleted file ", "old mode ", "new mode ", "rename from "} {
		if strings.HasPrefix(line, start) {
			s.facts = append(s.facts, strings.Replace(line, "file mode 100644", "file", 1))
		}
	}
}

// pathOfHeader relies on both names being the same. A rename gives its new one again below.
func pathOfHeader(line string) control.Path {
	if name, combined := strings.CutPrefix(line, "diff --cc "); combined {
		return unquote(name)
	}
	names := strings.TrimPrefix(line, "diff --git ")
	return control.Path(strings.TrimPrefix(string(unquote(names[:len(names)/2])), "a/"))
}

func unquote(name string) control.Path {
	path := control.Path(name)
	_ = path.UnmarshalText([]byte(name)) // what cannot be unquoted is shown as it is
	return path
}
