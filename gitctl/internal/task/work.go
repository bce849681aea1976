package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/branch"
	"stagefs/gitctl/internal/checkout"
	"stagefs/gitctl/internal/ignore"
	"stagefs/gitctl/internal/patch"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// readWork finds what `git add --all` would make of the view.
func (rv *review) readWork(ctx context.Context) error {
	for name, file := range rv.state.Files {
		if _, _, inGit := repo.SplitAtGit(name); !inGit {
			w, below := rv.owner(name)
			w.files[below] = file
		}
	}
	rv.stored.startCall()
	var untracked []string
	for _, w := range rv.trees {
		names, err := rv.placeFiles(w)
		if err != nil {
			return err
		}
		untracked = append(untracked, names...)
	}
	if len(untracked) > 0 {
		ignored, err := ignore.InViewAlone(ctx, rv.indexes, rv.state.View, untracked)
		if err != nil {
			return err
		}
		for i, name := range untracked {
			if w, below := rv.owner(name); ignored[i] {
				w.inWork[below] = repo.Entry{Path: below}
				delete(w.files, below)
			}
		}
	}
	for _, w := range rv.trees {
		if err := rv.identifyFiles(ctx, w); err != nil {
			return err
		}
		for _, name := range slices.AppendSeq(w.indexChanges(), maps.Keys(w.files)) {
			if entry := w.entry(w.inWork, name); w.withIndexedMode(entry) != entry {
				w.inWork[name] = w.withIndexedMode(entry)
			}
		}
	}
	return nil
}

// withIndexedMode gives a regular file the mode that git add would, where git does not trust the file's own.
func (w *workTree) withIndexedMode(entry repo.Entry) repo.Entry {
	plain := repo.Entry{Mode: patch.Mode(0o644)}
	if !w.IgnoresModes || kindOf(entry) != kindOf(plain) {
		return entry
	}
	entry.Mode = plain.Mode
	if indexed := w.indexed(entry.Path); kindOf(indexed) == kindOf(plain) {
		entry.Mode = indexed.Mode
	}
	return entry
}

// placeFiles settles the paths at which the work has no content of its own, and takes them out of
// w.files. It returns those that are in the view but not in the index.
func (rv *review) placeFiles(w *workTree) (untracked []string, err error) {
	names := slices.AppendSeq(w.indexChanges(), maps.Keys(w.files))
	for _, inner := range rv.trees {
		if parent, name := rv.owner(inner.Dir); parent == w {
			names = append(names, name)
		}
	}
	nested := map[string]bool{}
	for _, name := range distinct(names) {
		file, changed := w.files[name]
		indexed, inWorkspace := w.currentIndex().At(name), path.Join(w.Dir, name)
		inBase := rv.base.Has(inWorkspace)
		if !changed && !inBase && len(indexed) > 0 {
			// The session has added a real file that is ignored.
			if file.Version, err = versionIn(rv.state.View, inWorkspace); err != nil {
				return nil, err
			}
			w.files[name] = file
		}
		present := file.Version != nil || !changed && inBase
		switch {
		case w.inSubmodule(name):
			w.inWork[name] = repo.Entry{Path: name}
		case len(indexed) > 0 && indexed[0].Mode == repo.ModeSubmodule && !present:
			w.inWork[name] = rv.submoduleEntry(w, name)
		case !present && len(indexed) > 0 && indexed[0].SkipWorktree:
			w.inWork[name] = w.indexed(name)
		case !present:
			w.inWork[name] = repo.Entry{Path: name}
		case len(indexed) == 0:
			untracked, w.foreign[name] = append(untracked, inWorkspace), rv.inNestedRepository(w, path.Dir(name), nested)
			continue
		default:
			continue
		}
		delete(w.files, name)
	}
	return untracked, nil
}

// inSubmodule reports a path below a submodule that the session has added or moved, which is its own affair.
func (w *workTree) inSubmodule(name string) bool {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if w.indexed(dir).Mode == repo.ModeSubmodule {
			return true
		}
	}
	return false
}

// submoduleEntry goes by the submodule's HEAD once the session has moved that.
func (rv *review) submoduleEntry(w *workTree, name string) repo.Entry {
	entry := w.indexed(name)
	for _, inner := range rv.trees {
		if inner.Dir == path.Join(w.Dir, name) && inner.headOrBase() != inner.Commit {
			entry.ID = inner.headOrBase()
		}
	}
	return entry
}

func (rv *review) inNestedRepository(w *workTree, dir string, known map[string]bool) bool {
	if _, asked := known[dir]; !asked && dir != "." {
		known[dir] = repo.Dir{Tree: rv.state.View, Path: w.Dir}.Has(path.Join(dir, ".git")) || rv.inNestedRepository(w, path.Dir(dir), known)
	}
	return known[dir]
}

// storedKey stands for all that decides which entry git makes of a file. With no more than the content,
// it stands for the blob of the bare bytes.
type storedKey struct {
	content, path, attributes string
	mode                      fs.FileMode
}

// identifyFiles gives each of w.files its entry. Bytes that a tree has as they are need no git.
func (rv *review) identifyFiles(ctx context.Context, w *workTree) error {
	attributes := w.headOrBase()
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		if path.Base(name) == ".gitattributes" {
			attributes += " " + name + " " + w.files[name].Key
		}
	}
	keyOf := func(name string) storedKey {
		return storedKey{w.files[name].Key, path.Join(w.Dir, name), attributes, w.files[name].Mode}
	}
	var unknown []overlaystore.FileDiff
	for name, file := range w.files {
		bare, err := rv.bareEntry(w, file)
		if err != nil {
			return fmt.Errorf("reading %q: %w", path.Join(w.Dir, name), err)
		}
		bare.Path = name
		switch stored, known := rv.stored.get(keyOf(name)); {
		case bare == w.entry(w.inHead, name) || bare == w.entry(w.inReference, name) || w.foreign[name]:
			w.inWork[name] = bare
		case known && file.Key != "":
			w.inWork[name] = stored
		default:
			unknown = append(unknown, overlaystore.FileDiff{Path: name, New: file.Version})
		}
	}
	o, err := w.objects()
	if err != nil {
		return err
	}
	stored, err := rv.store(ctx, w, unknown, func(bench *checkout.Workbench) { bench.Git = w.withObjects(bench.Git, o).WithConfig("core.fsync=none") })
	for name, entry := range stored {
		w.inWork[name] = entry
		rv.stored.put(keyOf(name), entry)
	}
	return err
}

func (rv *review) bareEntry(w *workTree, file overlaystore.BranchFile) (repo.Entry, error) {
	key := storedKey{content: file.Key, mode: file.Mode}
	if entry, known := rv.stored.get(key); known && file.Key != "" {
		return entry, nil
	}
	content, err := file.Open()
	if err != nil {
		return repo.Entry{}, err
	}
	defer content.Close()
	entry := repo.Entry{Mode: patch.Mode(file.Mode)}
	if entry.ID, err = checkout.BlobID(w.Format, content, file.Size); err == nil {
		rv.stored.put(key, entry)
	}
	return entry, err
}

// store writes files as git add would, by the work's attributes, and returns their entries. direct says
// where the objects go.
func (rv *review) store(ctx context.Context, w *workTree, files []overlaystore.FileDiff, direct func(*checkout.Workbench)) (entries, error) {
	if len(files) == 0 {
		return nil, nil
	}
	all := slices.Clone(files)
	for name, file := range w.files {
		isAsked := func(diff overlaystore.FileDiff) bool { return diff.Path == name }
		if path.Base(name) == ".gitattributes" && !slices.ContainsFunc(files, isAsked) {
			all = append(all, overlaystore.FileDiff{Path: name, New: file.Version})
		}
	}
	bench, err := rv.base.NewWorkbench(ctx, w.Repository)
	if err != nil {
		return nil, err
	}
	defer bench.Remove()
	direct(bench)
	stored, err := branch.Store(ctx, bench.Git, w.headOrBase(), all)
	for _, extra := range all[len(files):] {
		delete(stored, extra.Path)
	}
	return stored, err
}

// versionIn returns the regular file or link at a path of a tree, or nil.
func versionIn(tree overlaystore.Tree, name string) (*overlaystore.Version, error) {
	info, err := repo.Dir{Tree: tree, Path: "."}.Stat(name)
	switch {
	case info == nil:
		return nil, err
	case info.Mode().IsRegular():
		return &overlaystore.Version{Mode: info.Mode(), Size: info.Size(), Open: func() (io.ReadCloser, error) { return tree.Open(name) }}, nil
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := tree.Readlink(name)
		return versionOf(info.Mode(), target), err
	}
	return nil, nil
}

// newVersion returns what the view has for a change.
func (rv *review) newVersion(c *change) (*overlaystore.Version, error) {
	if file, changed := c.tree.files[c.new.Path]; changed {
		return file.Version, nil
	}
	// With a sparse checkout, the view need not have the file.
	if !hasContent(c.new) || !rv.base.Has(c.path) {
		return nil, nil
	}
	return versionIn(rv.state.Base, c.path)
}

func hasContent(entry repo.Entry) bool { return entry.ID != "" && entry.Mode != repo.ModeSubmodule }

// oldVersions returns the old side of each change, as git would check it out. All are compared with
// the same side, the reference or HEAD.
func (rv *review) oldVersions(ctx context.Context, changes []*change) (map[*change]*overlaystore.Version, error) {
	versions, missing := map[*change]*overlaystore.Version{}, map[*workTree][]*change{}
	for _, c := range changes {
		var err error
		switch {
		case !hasContent(c.old):
		case c.old == entryIn(c.tree.Index(), c.old.Path) && rv.base.Has(c.path):
			versions[c], err = versionIn(rv.state.Base, c.path)
		default:
			missing[c.tree] = append(missing[c.tree], c)
		}
		if err != nil {
			return nil, err
		}
	}
	for w, changes := range missing {
		if err := rv.checkOut(ctx, w, changes, versions); err != nil {
			return nil, err
		}
	}
	return versions, nil
}

// checkOut puts the old sides in one unlinked file, which is closed when the last of them is garbage.
func (rv *review) checkOut(ctx context.Context, w *workTree, changes []*change, versions map[*change]*overlaystore.Version) error {
	bench, err := rv.base.NewWorkbench(ctx, w.Repository)
	if err != nil {
		return err
	}
	defer bench.Remove()
	bench.Git = w.withObjects(bench.Git, rv.objects[w.Repository]).WithConfig("core.symlinks=false")
	names := make([]string, len(changes))
	for i, c := range changes {
		names[i] = c.old.Path
	}
	all, err := os.Create(filepath.Join(bench.Scratch, "all"))
	if err = cmp.Or(err, w.lendLFSObjects(bench.Scratch), bench.Git.Run(ctx, "", "read-tree", changes[0].oldTree)); err != nil {
		return err
	}
	var end int64
	return bench.CheckOut(ctx, names, func(i int, content *os.File) error {
		info, err := content.Stat()
		if err != nil {
			return err
		}
		mode, start := info.Mode(), end
		if changes[i].old.Mode == repo.ModeLink {
			mode = fs.ModeSymlink | 0o777
		}
		size, err := io.Copy(all, content)
		end += size
		versions[changes[i]] = &overlaystore.Version{Mode: mode, Size: size, Open: func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(all, start, size)), nil
		}}
		return err
	})
}

// lendLFSObjects gives a workbench the large files that only the session has.
func (s *side) lendLFSObjects(scratch string) (err error) {
	for _, file := range s.staged {
		if strings.HasPrefix(file, "lfs/objects/") {
			err = errors.Join(err, s.gitDir.Copy(scratch, file))
		}
	}
	return err
}

func readAll(version *overlaystore.Version) ([]byte, error) {
	content, err := version.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
