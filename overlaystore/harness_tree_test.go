package overlaystore_test

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"stagefs/overlaystore"
	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/relpath"
)

// A snapshot describes each path of a tree, but for the .git at its top.
type snapshot map[string]file

type file struct {
	mode fs.FileMode
	// content is the target of a symbolic link.
	content string
}

// String is as in "d/ d/f=text l->target run=text[755]". It leaves out the usual permissions.
func (s snapshot) String() string {
	var words []string
	for _, path := range s.paths() {
		f := s[path]
		word, usual := path+"="+f.content, fs.FileMode(0o644)
		switch f.mode.Type() {
		case fs.ModeDir:
			word, usual = path+"/", 0o755
		case fs.ModeSymlink:
			word, usual = path+"->"+f.content, 0o777
		}
		if f.mode.Perm() != usual {
			word += fmt.Sprintf("[%o]", f.mode.Perm())
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (s snapshot) paths() []string { return slices.SortedFunc(maps.Keys(s), relpath.Compare) }

// below returns the part that is at and below a path.
func (s snapshot) below(top string) snapshot {
	part := maps.Clone(s)
	maps.DeleteFunc(part, func(path string, _ file) bool { return !relpath.Set{top: true}.Covers(path) })
	return part
}

func (p *project) real() snapshot {
	p.t.Helper()
	return p.disk.snapshot(p.t)
}

func (d disk) snapshot(t tester) snapshot {
	t.Helper()
	found := snapshot{}
	noError(t, d.Walk(relpath.Top, func(path string, stat realtree.Stat) (err error) {
		if path == ".git" {
			return realtree.ErrSkip
		}
		f := file{mode: layer.FileMode(stat.Mode)}
		switch f.mode.Type() {
		case fs.ModeSymlink:
			f.content, err = d.Readlink(path)
		case 0:
			var fd int
			if fd, _, err = d.OpenRegular(path); err == nil {
				f.content, err = readAndClose(os.NewFile(uintptr(fd), path))
			}
		}
		found[path] = f
		return err
	}))
	delete(found, relpath.Top)
	return found
}

func readAndClose(reader io.ReadCloser) (string, error) {
	defer reader.Close()
	content, err := io.ReadAll(reader)
	return string(content), err
}

func (p *project) view() snapshot {
	p.t.Helper()
	p.session.Settle()
	found := snapshot{}
	p.must(found.add(p.session.Tree(), relpath.Top))
	return found
}

func (s snapshot) add(tree overlaystore.Tree, dir string) error {
	entries, err := tree.ReadDir(dir)
	for i := 0; err == nil && i < len(entries); i++ {
		path, f := relpath.Join(dir, entries[i].Name()), file{mode: entries[i].Mode()}
		if path == ".git" {
			continue
		}
		switch f.mode.Type() {
		case fs.ModeDir:
			err = s.add(tree, path)
		case fs.ModeSymlink:
			f.content, err = tree.Readlink(path)
		case 0:
			var reader overlaystore.File
			if reader, err = tree.Open(path); err == nil {
				f.content, err = readAndClose(reader)
			}
		}
		s[path] = f
	}
	return err
}
