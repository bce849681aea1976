package checkout

import (
	"context"
	"path"
	"path/filepath"
	"strings"

	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// findSubmodules returns those that the owner has, with the commit that is wanted. The others are
// empty directories, as after a clone.
func (d *describer) findSubmodules(ctx context.Context) (submodules []*Repository, err error) {
	var names map[string]string
	for _, entry := range d.entries {
		if entry.number(modeAt) != modeSubmodule || entry.isSkipped() {
			continue
		}
		if names == nil {
			names = d.submoduleNames(ctx)
		}
		dir := path.Join(d.Dir, entry.path)
		real, found := d.workspace.At(dir)
		// The owner may be on a branch that lacks the submodule.
		if name := names[entry.path]; !found && filepath.IsLocal(name) && d.settings.Get("submodule."+name+".url") != "" {
			real, found = repo.Open(filepath.Join(d.Real.GitDir, "modules", name))
		}
		if !found || real.Git().Run(ctx, "", "cat-file", "-e", entry.id+"^{commit}") != nil {
			d.layout.Dirs = append(d.layout.Dirs, overlaystore.GroundDir{Path: dir, Closed: true})
			continue
		}
		submodule := &Repository{Dir: dir, Real: real, Commit: entry.id}
		if err := d.placeGitDir(ctx, submodule); err != nil {
			return nil, err
		}
		submodules = append(submodules, submodule)
	}
	return submodules, ctx.Err()
}

// submoduleNames maps paths to names. A commit need not have a .gitmodules that git can read.
func (d *describer) submoduleNames(ctx context.Context) map[string]string {
	out, _ := d.Git.Output(ctx, "", "config", "--blob", d.Commit+":.gitmodules", "--no-includes", "--list", "-z")
	names := map[string]string{}
	for _, setting := range repo.ParseConfig(out) {
		if name, isPath := strings.CutSuffix(strings.TrimPrefix(setting.Key, "submodule."), ".path"); isPath {
			names[setting.Value] = name
		}
	}
	return names
}

// placeGitDir leaves a submodule's git directory where it really is, if it works from there in the view.
func (d *describer) placeGitDir(ctx context.Context, submodule *Repository) error {
	real := submodule.Real
	config, err := repo.ReadConfig(ctx, repo.Disk(real.CommonDir))
	gitDir, inside := d.workspace.Rel(real.GitDir)
	_, _, belowGit := repo.SplitAtGit(gitDir)
	workTree := config.Get("core.worktree")
	leadsBack := workTree == "" || repo.Resolve(real.GitDir, workTree) == d.workspace.Abs(submodule.Dir)
	staysInPlace := inside && belowGit && leadsBack && real.GitDir == real.CommonDir && !d.Relocated
	if submodule.GitDir, submodule.Relocated = gitDir, !staysInPlace; submodule.Relocated {
		submodule.GitDir = path.Join(submodule.Dir, ".git")
	}
	return err
}
