package landing

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// addAncestors finds the pinned commit's version of each path that both the session and the
// owner's newer commits changed.
func (in *inspection) addAncestors(ctx context.Context, s *survey, w *worktree) error {
	if w.base.Commit == w.real.Commit || w.real.Commit == "" || len(in.state.Changed) == 0 {
		return nil
	}
	pinned := w.base.Commit
	if pinned == "" {
		pinned = s.format.EmptyID("tree")
	}
	// The owner may have rewritten and pruned it.
	if gone, err := repo.Missing(ctx, s.git(), []string{pinned}); gone != nil || err != nil {
		return err
	}
	out, err := w.Git().Output(ctx, "", "diff-tree", "-r", "-z", "--no-renames", pinned, w.real.Commit)
	if err != nil {
		return err
	}
	if in.report.Ancestors == nil {
		in.report.Ancestors = map[string]*overlaystore.Version{}
	}
	var entries []repo.Entry
	for record := range slices.Chunk(gitcmd.Split(out, "\x00"), 2) {
		// The record is ":OLDMODE NEWMODE OLDID NEWID STATUS", then the path.
		fields := strings.Fields(strings.TrimPrefix(record[0], ":"))
		entry := repo.Entry{Path: record[1], Mode: fields[0], ID: fields[2]}
		if _, changed := slices.BinarySearch(in.state.Changed, path.Join(w.dir, entry.Path)); !changed || entry.Mode == repo.ModeSubmodule {
			continue
		}
		if entry.ID == s.format.ZeroID() {
			in.report.Ancestors[path.Join(w.dir, entry.Path)] = nil
		} else {
			entries = append(entries, entry)
		}
	}
	versions, err := checkOut(ctx, s.workspace, w.Repository, entries)
	for i, version := range versions {
		in.report.Ancestors[path.Join(w.dir, entries[i].Path)] = version
	}
	return err
}

// checkOut returns entries as the real repository would write them, with its filters and line ends.
// They share one unlinked file, which is closed when the last of them is garbage.
func checkOut(ctx context.Context, workspace repo.Workspace, repository repo.Repository, entries []repo.Entry) ([]*overlaystore.Version, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	dir, remove, err := workspace.TempDir()
	if err != nil {
		return nil, err
	}
	defer remove()
	git := repo.OwnIndex(repository.Git(), filepath.Join(dir, "index"))
	if err := repo.SetEntries(ctx, git, entries); err != nil {
		return nil, err
	}
	files := filepath.Join(dir, "files")
	if err := git.Run(ctx, "", "checkout-index", "--all", "--prefix="+files+"/"); err != nil {
		return nil, err
	}
	all, err := os.Create(filepath.Join(dir, "all"))
	if err != nil {
		return nil, err
	}
	versions := make([]*overlaystore.Version, len(entries))
	var end int64
	for i, entry := range entries {
		mode, size, err := appendContent(all, filepath.Join(files, entry.Path))
		if err != nil {
			return nil, err
		}
		start := end
		end += size
		versions[i] = &overlaystore.Version{Mode: mode, Size: size, Open: func() (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(all, start, size)), nil
		}}
	}
	return versions, nil
}

func appendContent(to *os.File, name string) (fs.FileMode, int64, error) {
	if target, err := os.Readlink(name); err == nil {
		size, err := to.WriteString(target)
		return fs.ModeSymlink | 0o777, int64(size), err
	}
	file, err := os.Open(name)
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0, 0, err
	}
	size, err := io.Copy(to, file)
	return info.Mode(), size, err
}
