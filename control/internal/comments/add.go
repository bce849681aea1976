package comments

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"stagefs/control"
	"stagefs/overlaystore"
)

// A comment quotes no more than this.
const (
	mostQuotedLines = 40
	mostQuotedBytes = 4 << 10
)

// Add puts a comment on lines of the file at path, which is params.Path made clean.
func (s *Service) Add(ctx context.Context, session *overlaystore.Session, path string, params control.CommentParams) (control.Comment, error) {
	text := strings.TrimSpace(strings.ReplaceAll(params.Text, "\r\n", "\n"))
	lines := span{params.Line - 1, cmp.Or(params.EndLine, params.Line)}
	switch {
	case text == "":
		return control.Comment{}, invalidf("the comment is empty")
	case len(text) > control.MaxCommentBytes:
		return control.Comment{}, control.NewError(control.TooLarge, "the comment is longer than the limit of 8 KiB", "")
	case params.Line < 1 || lines.End <= lines.Start:
		return control.Comment{}, invalidf("lines count from 1, and a range cannot end before it starts")
	}
	content, old, err := contentToComment(ctx, session, path, params.Old)
	if err != nil {
		return control.Comment{}, err
	}
	whole := outlineOf(content)
	if lines, err = locate(lines, whole, outlineOf([]byte(params.Shown)), control.Path(path)); err != nil {
		return control.Comment{}, err
	}
	r := record{FirstPath: control.Path(path), Outline: whole.name(), Comment: control.Comment{
		Path: control.Path(path), Line: lines.Start + 1, EndLine: lines.End, Text: text, Created: time.Now(),
	}}
	r.Code, r.CodeCut = quote(content, lines)
	if old {
		r.OldLine = r.Line
	}
	err = revise(session, func(l *ledger, annotations map[string][]byte) error {
		annotations[r.Outline] = whole.encode()
		return l.add(&r)
	})
	if err != nil || !old {
		return r.Comment, err
	}
	return (&tracker{Service: s, session: session}).track(ctx, r, whole)
}

// contentToComment reads the file in the view, or as it was if old is set or the session has deleted it.
func contentToComment(ctx context.Context, session *overlaystore.Session, path string, old bool) (_ []byte, isOld bool, _ error) {
	session.Settle()
	if !old {
		if content, err := readInView(session, path); !errors.Is(err, fs.ErrNotExist) {
			return content, false, err
		}
	}
	comparisons, err := session.Compare(ctx, []string{path})
	if err != nil {
		return nil, false, err
	}
	if len(comparisons) == 0 || comparisons[0].Old == nil {
		problem := "there is no file %s in the session"
		if old {
			problem = "the session has removed no lines from %s"
		}
		return nil, false, control.NewError(control.NotFound, fmt.Sprintf(problem, control.Path(path).Display()), "")
	}
	file, err := comparisons[0].Old.Open()
	if err != nil {
		return nil, false, err
	}
	defer file.Close()
	content, err := readText(file, comparisons[0].Old.Size, path)
	return content, true, err
}

// locate checks that a file has the lines, and finds them if they are not where they were shown.
func locate(lines span, whole, shown outline, path control.Path) (span, error) {
	if len(shown) == 0 {
		if lines.End > len(whole) {
			return lines, invalidf("%s has no line %d: it has %d", path.Display(), lines.End, len(whole))
		}
		return lines, nil
	}
	places := whole.places(shown)
	if places == nil {
		return lines, control.NewError(control.Conflict, fmt.Sprintf("those lines of %s have changed; the comment was not added", path.Display()),
			"Look at them again.")
	}
	distance := func(start int) int { return max(start-lines.Start, lines.Start-start) }
	nearest := slices.MinFunc(places, func(a, b int) int { return distance(a) - distance(b) })
	return span{nearest, nearest + len(shown)}, nil
}

func quote(content []byte, lines span) (code control.Text, cut bool) {
	all := slices.Collect(bytes.Lines(bytes.TrimPrefix(content, []byte(byteOrderMark))))
	quoted := bytes.Join(all[lines.Start:min(lines.End, lines.Start+mostQuotedLines)], nil)
	if len(quoted) > mostQuotedBytes {
		return control.Text(bytes.ToValidUTF8(quoted[:mostQuotedBytes], nil)), true
	}
	return control.Text(quoted), lines.End-lines.Start > mostQuotedLines
}

func invalidf(format string, args ...any) error {
	return control.NewError(control.Invalid, fmt.Sprintf(format, args...), "")
}
