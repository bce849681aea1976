package operations

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// A linked worktree or a submodule is joined to its git directory from both ends: the work tree's
// .git file names the git directory, whose file "gitdir", or setting core.worktree, names the work tree.

// gitDirOf follows the .git file of a work tree, and says whether it leads into the workspace.
func (f *finder) gitDirOf(top repo.Dir, workTree string) (gitDir string, inside bool) {
	target, ok := top.Sub(workTree).Pointer(".git", "gitdir: ")
	if !ok {
		return "", false
	}
	return f.workspace.Rel(repo.Resolve(f.workspace.Abs(workTree), target))
}

// workTreeOf returns the absolute path of the work tree that a git directory names, or "".
func (f *finder) workTreeOf(ctx context.Context, top repo.Dir, gitDir string) (string, error) {
	if gitFile, ok := top.Sub(gitDir).Pointer("gitdir", ""); ok {
		return filepath.Dir(repo.Resolve(f.workspace.Abs(gitDir), gitFile)), nil
	}
	for _, file := range []string{"config.worktree", "config"} {
		config, err := repo.ReadConfigFile(ctx, top.Sub(gitDir), file)
		if err != nil && gitcmd.ExitCode(err) < 0 {
			return "", err
		}
		if workTree := config.Get("core.worktree"); workTree != "" {
			return repo.Resolve(f.workspace.Abs(gitDir), workTree), nil
		}
	}
	return "", nil
}

// leadsTo reports whether the .git file of a work tree names a git directory.
func (f *finder) leadsTo(top repo.Dir, workTree, gitDir string) bool {
	target, inside := f.gitDirOf(top, workTree)
	return inside && target == gitDir
}

// vouchForGitFiles passes a .git file that leads to a git directory which the real tree has, or
// that did and is removed. The hooks and settings behind it are the owner's.
func (f *finder) vouchForGitFiles() {
	isReal := func(inView string) bool {
		for from, to := range f.state.Moves {
			if below, inside := strings.CutPrefix(inView+"/", to+"/"); inside && f.isRealGitDir(path.Join(from, below)) {
				return true
			}
		}
		return f.moved(inView) == inView && f.isRealGitDir(inView)
	}
	for _, file := range f.gitFiles {
		workTree := f.moved(path.Dir(file))
		inView, inside := f.gitDirOf(f.view, workTree)
		_, wasInside := f.gitDirOf(f.real, path.Dir(file))
		if inside && isReal(inView) || wasInside && !f.view.Sub(workTree).Has(".git") {
			f.report.Vouched = append(f.report.Vouched, path.Join(workTree, ".git"))
		}
	}
}

// refuseDeadGitFiles stops a work tree whose git directory, below a real .git, was discarded or deleted.
func (f *finder) refuseDeadGitFiles() {
	for _, file := range f.gitFiles {
		workTree := f.moved(path.Dir(file))
		gitDir, inside := f.gitDirOf(f.view, workTree)
		holder, _, inGit := repo.SplitAtGit(gitDir)
		isNew := !f.real.Has(file)
		if isNew && inside && inGit && f.real.HasDir(path.Join(holder, ".git")) && !f.view.Sub(gitDir).Has("HEAD") {
			gitFile := path.Join(workTree, ".git")
			f.add(overlaystore.Operation{
				Name: fmt.Sprintf("the new work tree %q", workTree), When: []string{gitFile},
				Obstacle: fmt.Sprintf("its git directory %q has gone", gitDir),
				Remedy:   fmt.Sprintf("Run `stagefs discard %q` to land its files alone, and commit again.", gitFile),
			})
		}
	}
}

// isRealGitDir holds only below a .git, since elsewhere a session's hooks would land unnamed.
func (f *finder) isRealGitDir(dir string) bool {
	place, ok := f.workspace.Locate(dir)
	return ok && len(place.Names) == 0
}

func (f *finder) judgeLink(ctx context.Context, gitDir string) error {
	inReal, inView := f.real.Sub(gitDir).Has("HEAD"), f.view.Sub(f.moved(gitDir)).Has("HEAD")
	if path.Base(gitDir) == ".git" || !inReal && !inView {
		return nil
	}
	now, err := f.workTreeOf(ctx, f.view, f.moved(gitDir))
	if err != nil {
		return err
	}
	if !inReal {
		f.judgeNew(gitDir, now)
		return f.judgeBranchOfNew(ctx, gitDir)
	}
	before, err := f.workTreeOf(ctx, f.real, gitDir)
	switch {
	case err != nil:
	case inView:
		f.judgeKept(gitDir, before, now)
	case f.real.Sub(gitDir).Has("gitdir"):
		f.judgeRemovedWorktree(gitDir, before)
	}
	return err
}

func (f *finder) judgeNew(gitDir, absWorkTree string) {
	entry := f.moved(gitDir)
	isWorktree := f.view.Sub(entry).Has("commondir")
	workTree, inside := f.workspace.Rel(absWorkTree)
	if inside && f.leadsTo(f.view, workTree, entry) {
		gitFile := path.Join(workTree, ".git")
		f.add(overlaystore.Operation{
			Name: fmt.Sprintf("the new %s %q", f.kindOf(f.view, entry), workTree), When: []string{entry, gitFile}, Takes: []string{entry, workTree}, NeedsGit: isWorktree,
		})
		if f.isIgnored(gitFile) {
			f.report.Withheld = append(f.report.Withheld, entry)
		}
		return
	}
	if stray := f.strayWorkTree(entry, absWorkTree); stray != "" {
		f.add(overlaystore.Operation{
			Name: fmt.Sprintf("the new %s %q", f.kindOf(f.view, entry), stray), When: []string{entry, path.Join(stray, ".git")},
			Obstacle: "it and its git directory do not name each other by their paths in the project", Remedy: f.repair(entry, stray),
		})
		if f.isIgnored(path.Join(stray, ".git")) {
			f.report.Withheld = append(f.report.Withheld, entry)
		}
	} else if isWorktree && !inside && existsOutside(absWorkTree) {
		f.add(overlaystore.Operation{Name: fmt.Sprintf("the new worktree %q", absWorkTree), When: []string{entry}, Takes: []string{entry}, NeedsGit: true})
	} else if isWorktree {
		// Its work tree has gone, so `git worktree prune` would drop it too.
		f.report.Absorbed = append(f.report.Absorbed, gitDir)
	}
}

// judgeBranchOfNew stops a new worktree whose branch the owner has deleted meanwhile. Git would not
// have let them, had it known of the worktree.
func (f *finder) judgeBranchOfNew(ctx context.Context, gitDir string) error {
	entry, commonDir := f.view.Sub(f.moved(gitDir)), path.Dir(path.Dir(gitDir))
	ref, onBranch := entry.Pointer("HEAD", "ref: ")
	refFile := path.Join(commonDir, ref)
	isWorktree := entry.Has("commondir") && !slices.Contains(f.report.Absorbed, gitDir)
	hasBranch := f.NewRefs[refFile] || f.real.Has(refFile)
	if !onBranch || !isWorktree || hasBranch || hasEmptyIndex(entry) {
		return nil
	}
	log, _ := entry.Read("logs/HEAD")
	log = strings.TrimSpace(log)
	newest := strings.Fields(log[strings.LastIndexByte(log, '\n')+1:])
	repository, isReal := repo.Open(f.workspace.Abs(commonDir))
	if !isReal || len(newest) < 2 || !repo.IsID(newest[1]) || strings.Trim(newest[1], "0") == "" {
		return nil
	}
	refs, err := repo.ReadRefs(ctx, repository.Git())
	if err != nil || refs[ref] != "" {
		return err
	}
	branch := repo.Head{Ref: ref}.Branch()
	f.add(overlaystore.Operation{
		Name: fmt.Sprintf("the new worktree on %q", branch), When: []string{entry.Path},
		Obstacle: "the real repository no longer has that branch",
		Remedy:   fmt.Sprintf("Run `git --git-dir %q branch %q %s`, and commit again.", repository.GitDir, branch, newest[1]),
	})
	return nil
}

// hasEmptyIndex tells a worktree whose branch has not had its first commit from one whose branch has gone.
func hasEmptyIndex(gitDir repo.Dir) bool {
	const countAt, headerSize = 8, 12
	index, _ := gitDir.Read("index")
	return len(index) < headerSize || index[countAt:headerSize] == "\x00\x00\x00\x00"
}

// strayWorkTree finds the work tree of a git directory that was made through a mount at another
// path, or moved without git.
func (f *finder) strayWorkTree(gitDir, named string) string {
	var candidates []string
	for _, file := range f.gitFiles {
		candidates = append(candidates, path.Dir(f.moved(file)))
	}
	for _, rest, found := strings.Cut(named, "/"); found; _, rest, found = strings.Cut(rest, "/") {
		candidates = append(candidates, rest)
	}
	for _, workTree := range candidates {
		if target, _ := f.view.Sub(workTree).Pointer(".git", "gitdir: "); strings.HasSuffix(target, "/"+gitDir) {
			return workTree
		}
	}
	return ""
}

// existsOutside takes a work tree in any FUSE mount of stagefs for gone: the daemon must not wait for itself.
func existsOutside(workTree string) bool {
	mounts, _ := mountinfo.GetMounts(mountinfo.FSTypeFilter("fuse.stagefs"))
	if workTree == "" || slices.ContainsFunc(mounts, func(mount *mountinfo.Info) bool { return strings.HasPrefix(workTree, mount.Mountpoint+"/") }) {
		return false
	}
	_, err := os.Lstat(filepath.Join(workTree, ".git"))
	return !os.IsNotExist(err)
}

// judgeRemovedWorktree lets a worktree's git directory go when its files go, and not before.
func (f *finder) judgeRemovedWorktree(gitDir, absWorkTree string) {
	entry := f.moved(gitDir)
	workTree, inside := f.workspace.Rel(absWorkTree)
	operation := overlaystore.Operation{Name: fmt.Sprintf("the removal of the worktree %q", workTree), When: []string{entry}, Takes: []string{entry}}
	switch {
	case inside && !f.leadsTo(f.real, workTree, gitDir), !inside && !existsOutside(absWorkTree):
		f.vouch(gitDir)
	case inside && !f.view.Has(path.Join(f.moved(workTree), ".git")):
		operation.When = append(operation.When, path.Join(f.moved(workTree), ".git"))
		operation.Takes = append(operation.Takes, f.moved(workTree))
		operation.NeedsGit = true
		if f.isIgnored(f.moved(workTree)) {
			f.report.Withheld = append(f.report.Withheld, entry)
		} else {
			f.vouch(gitDir)
		}
	default:
		operation.Name = fmt.Sprintf("the removal of %q", entry)
		operation.Obstacle = fmt.Sprintf("the worktree %q still needs it", absWorkTree)
		operation.Remedy = fmt.Sprintf("Run `stagefs discard %q` to keep it.", path.Join(entry, "gitdir"))
		f.report.Withheld = append(f.report.Withheld, entry)
	}
	f.add(operation)
}

// judgeKept looks at a git directory that both sides have.
func (f *finder) judgeKept(gitDir, absBefore, absNow string) {
	before, wasInside := f.workspace.Rel(absBefore)
	now, isInside := f.workspace.Rel(absNow)
	entry, kind := f.moved(gitDir), f.kindOf(f.real, gitDir)
	wasJoined := wasInside && f.leadsTo(f.real, before, gitDir)
	isJoined := isInside && f.leadsTo(f.view, now, entry)
	ends := []string{path.Join(gitDir, "gitdir"), path.Join(gitDir, "config"), path.Join(gitDir, "config.worktree")}
	operation := overlaystore.Operation{Name: fmt.Sprintf("the move of the %s %q", kind, before)}
	if from := f.moveAround(before); wasInside && from != "" {
		operation.When = []string{f.state.Moves[from]}
	}
	switch {
	case absNow != absBefore || entry != gitDir && isJoined:
		if !wasInside {
			operation.Name = fmt.Sprintf("the move of the %s of %q", kind, gitDir)
		}
		if isInside {
			operation.When = append(operation.When, path.Join(now, ".git"))
		}
		for _, end := range ends {
			operation.When = append(operation.When, f.moved(end))
		}
		operation.Takes = slices.Clone(operation.When)
		operation.Needs = f.unvouched(append(ends, path.Join(before, ".git"))...)
		// What is outside the workspace has moved already.
		operation.WithGit = !wasInside
	case !wasJoined || isJoined:
		return
	case f.view.Has(path.Join(f.moved(before), ".git")) && operation.When != nil:
		operation.Obstacle, operation.Remedy = "it was moved without git, which would no longer find it", f.repair(entry, f.moved(before))
	case kind == "worktree" && !f.view.HasDir(f.moved(before)):
		operation.Name, operation.When = fmt.Sprintf("the removal of the worktree %q", before), []string{path.Join(f.moved(before), ".git")}
		operation.Obstacle, operation.Remedy = "git still has its entry", "Run `stagefs run -- git worktree prune`, and commit again."
	default:
		return
	}
	f.add(operation)
}

func (f *finder) kindOf(top repo.Dir, gitDir string) string {
	if top.Sub(gitDir).Has("commondir") {
		return "worktree"
	}
	return "submodule"
}

// repair says how to join a work tree of the view to its git directory again.
func (f *finder) repair(gitDir, workTree string) string {
	if f.kindOf(f.view, gitDir) == "worktree" {
		return fmt.Sprintf("Run `stagefs run -- git worktree repair %q`, and commit again.", f.workspace.Abs(workTree))
	}
	return "Move it back in the session, and then move it with git mv."
}
