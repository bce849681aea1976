package landing

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/gitctl/internal/textmerge"
	"stagefs/overlaystore"
)

const (
	// maxText is the most that is compared by lines.
	maxText = 8 << 20
	// maxHashed is the most that is read at all. A larger file is known by its size.
	maxHashed = 1 << 30
)

// content is a file or a blob, in a form in which the two can be compared without running a filter.
// The zero value is no file.
type content struct {
	exists, isLink, executable bool
	size                       int64
	sha256                     string
	// text has line feeds for line ends. It is nil for what is binary or large.
	text []byte
}

// identical compares the bytes.
func (c content) identical(other content) bool {
	return c.exists == other.exists && c.isLink == other.isLink && c.size == other.size && c.sha256 == other.sha256
}

// equal also allows for git's conversion of line ends.
func (c content) equal(other content) bool {
	return c.identical(other) || c.text != nil && other.text != nil && bytes.Equal(c.text, other.text)
}

var lfsPointer = regexp.MustCompile(`^version https://git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize \d+\n$`)

// readContent takes the content that write produces. A Git LFS pointer gives the file behind it.
func (s *survey) readContent(mode fs.FileMode, write func(io.Writer) error) (content, error) {
	sum, start := sha256.New(), &prefix{limit: maxText}
	if err := write(io.MultiWriter(sum, start)); err != nil {
		return content{}, err
	}
	c := content{exists: true, isLink: mode&fs.ModeSymlink != 0, size: start.total, sha256: hex.EncodeToString(sum.Sum(nil))}
	c.executable = !c.isLink && mode&0o100 != 0
	if pointer := lfsPointer.FindSubmatch(start.kept); pointer != nil {
		id := string(pointer[1])
		stored, err := s.fileContent(s.view.dir, path.Join("lfs/objects", id[:2], id[2:4], id))
		if stored.exists || err != nil {
			stored.executable = c.executable
			return stored, err
		}
	}
	if !c.isLink && start.total <= maxText && !bytes.Contains(start.kept, []byte{0}) {
		c.text = append([]byte{}, bytes.ReplaceAll(start.kept, []byte("\r\n"), []byte("\n"))...)
	}
	return c, nil
}

// prefix keeps the first bytes that are written to it, and counts them all.
type prefix struct {
	kept         []byte
	limit, total int64
}

func (p *prefix) Write(data []byte) (int, error) {
	p.kept = append(p.kept, data[:min(int64(len(data)), max(0, p.limit-p.total))]...)
	p.total += int64(len(data))
	return len(data), nil
}

func (s *survey) versionContent(version *overlaystore.Version) (content, error) {
	if version == nil {
		return content{}, nil
	}
	if version.Size > maxHashed {
		return content{exists: true, size: version.Size}, nil
	}
	return s.readContent(version.Mode, func(to io.Writer) error {
		file, err := version.Open()
		if err != nil {
			return err
		}
		_, err = io.Copy(to, file)
		return errors.Join(err, file.Close())
	})
}

func (s *survey) fileContent(dir repo.Dir, name string) (content, error) {
	info, err := dir.Stat(name)
	if info == nil || info.Mode()&fs.ModeType&^fs.ModeSymlink != 0 {
		return content{}, err
	}
	return s.versionContent(&overlaystore.Version{Mode: info.Mode(), Size: info.Size(), Open: func() (io.ReadCloser, error) {
		if info.Mode().IsRegular() {
			return dir.Tree.Open(dir.Sub(name).Path)
		}
		target, err := dir.Tree.Readlink(dir.Sub(name).Path)
		return io.NopCloser(strings.NewReader(target)), err
	}})
}

func (s *survey) entryContent(ctx context.Context, entry repo.Entry) (content, error) {
	mode := fs.FileMode(0o644)
	switch entry.Mode {
	case "", repo.ModeSubmodule:
		return content{}, nil
	case repo.ModeLink:
		mode = fs.ModeSymlink
	case repo.ModeExecutable:
		mode = 0o755
	}
	blob, err := s.readContent(mode, func(to io.Writer) error { return s.git().Stream(ctx, nil, to, "cat-file", "blob", entry.ID) })
	if gitcmd.ExitCode(err) > 0 {
		// A partial clone may lack it. It then equals nothing else.
		return content{exists: true, sha256: entry.ID}, nil
	}
	return blob, err
}

// matches compares a file with an entry, and spares asking git in the usual cases.
func (s *survey) matches(ctx context.Context, file content, entry repo.Entry) (bool, error) {
	if !file.exists || entry.ID == "" {
		return file.exists == (entry.ID != ""), nil
	}
	if file.text != nil && s.format.ObjectID("blob", file.text) == entry.ID {
		return true, nil
	}
	blob, err := s.entryContent(ctx, entry)
	return file.equal(blob), err
}

// hunk replaces the lines of a text from start up to end.
type hunk struct {
	start, end  int
	replacement string
}

// touches counts neighbours too, as a merge does.
func (h hunk) touches(others []hunk) bool {
	return slices.ContainsFunc(others, func(other hunk) bool { return h.start <= other.end && other.start <= h.end })
}

// within reports whether one of the others makes this change, perhaps with more around it.
func (h hunk) within(others []hunk) bool {
	return slices.ContainsFunc(others, func(other hunk) bool {
		return other.start <= h.start && h.end <= other.end && strings.Contains(other.replacement, h.replacement)
	})
}

// hunksFrom returns, for each of the others, the hunks that turn a text into it; none if it is no text.
func (s *survey) hunksFrom(ctx context.Context, from content, others ...content) ([][]hunk, error) {
	all := make([][]hunk, len(others))
	for i, other := range others {
		if other.text == nil || other.equal(from) {
			continue
		}
		edits, err := textmerge.Edits(ctx, s.workspace, from.text, other.text)
		if err != nil {
			return nil, err
		}
		lines := strings.SplitAfter(string(other.text), "\n")
		for _, edit := range edits {
			all[i] = append(all[i], hunk{edit.OldStart, edit.OldEnd, strings.Join(lines[edit.NewStart:edit.NewEnd], "")})
		}
	}
	return all, nil
}
