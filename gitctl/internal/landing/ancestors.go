package landing

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// addAncestors finds the version to merge from for each path that both the session and the owner's
// newer commits changed. That is the pinned commit's, or that of a newer one which the session has
// merged or rebased on.
func (in *inspection) addAncestors(ctx context.Context, s *survey, w *worktree) error {
	if w.base.Commit == w.real.Commit || w.real.Commit == "" || len(in.state.Changed) == 0 {
		return nil
	}
	// The owner may have rewritten and pruned it.
	if gone, err := repo.Missing(ctx, s.git(), []string{cmp.Or(w.base.Commit, s.format.EmptyID("tree"))}); gone != nil || err != nil {
		return err
	}
	newer, err := s.treeChanges(ctx, w.dir, w.base.Commit, w.real.Commit)
	if err != nil {
		return err
	}
	ancestors := map[string]repo.Entry{}
	for name, change := range newer {
		if _, changed := slices.BinarySearch(in.state.Changed, name); changed && change.before.Mode != repo.ModeSubmodule {
			ancestors[name] = change.before
		}
	}
	if len(ancestors) == 0 {
		return nil
	}
	integrated, err := s.integratedChanges(ctx, w)
	if err != nil {
		return err
	}
	if in.report.Ancestors == nil {
		in.report.Ancestors = map[string]*overlaystore.Version{}
	}
	var entries []repo.Entry
	for name, entry := range ancestors {
		if change, found := integrated[name]; found && change.after.Mode != repo.ModeSubmodule {
			entry, in.report.Integrated = change.after, append(in.report.Integrated, name)
		}
		if entry.ID == "" {
			in.report.Ancestors[name] = nil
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

// integratedChanges returns what the owner's newer commits changed, as far as the view's HEAD has them.
func (s *survey) integratedChanges(ctx context.Context, w *worktree) (map[string]treeChange, error) {
	if w.view.Commit == w.base.Commit || w.view.Commit == "" {
		return nil, nil
	}
	if err := s.copyObjects(); err != nil {
		return nil, err
	}
	// Git fails where the histories have nothing in common, or the session's is damaged.
	common, err := s.git().Line(ctx, "merge-base", w.view.Commit, w.real.Commit)
	if gitcmd.ExitCode(err) > 0 || common == w.base.Commit {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if w.base.Commit != "" {
		if newer, err := s.commitsBetween(ctx, []string{common}, []string{w.base.Commit}, "--max-count=1"); newer == nil || err != nil {
			return nil, err
		}
	}
	return s.treeChanges(ctx, w.dir, w.base.Commit, common)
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
