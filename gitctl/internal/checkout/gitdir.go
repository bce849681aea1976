package checkout

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

const (
	sparsePatterns = "info/sparse-checkout"
	excludeFile    = "info/exclude"
	// PackedRefs is the file in which the view has the real refs.
	PackedRefs = "packed-refs"
	// BookkeepingDir is what follows the session's name in the refs that stagefs keeps for it.
	BookkeepingDir = "base"
)

// addGitDir adds what the view's git directory has of its own.
func (d *describer) addGitDir() {
	addFile := func(name string, content []byte) {
		d.layout.Add(&overlaystore.GroundFile{Path: name, Mode: syscall.S_IFREG | 0o666, Content: content})
	}
	addDir := func(name string, dir overlaystore.GroundDir) {
		dir.Path = path.Join(d.GitDir, name)
		d.layout.Dirs = append(d.layout.Dirs, dir)
	}
	addDir(".", overlaystore.GroundDir{Origin: d.Real.CommonDir})
	addDir("refs", overlaystore.GroundDir{Closed: true})
	head := d.Commit
	// A directory must be in the layout for a real file in it to be left out.
	partlyShown := []string{"refs/heads", "refs/tags", "info", "logs/refs"}
	if d.Dir == "." {
		head = "ref: " + repo.BranchPrefix + d.spec.Branch
		partlyShown = append(partlyShown, path.Dir("logs/"+repo.BranchPrefix+d.spec.Branch))
	}
	for _, name := range partlyShown {
		addDir(name, overlaystore.GroundDir{})
	}
	addFile(path.Join(d.GitDir, "HEAD"), []byte(head+"\n"))
	addFile(path.Join(d.GitDir, "index"), d.index)
	// These belong to a work tree, so the owner's later changes to them are not the session's.
	for _, name := range []string{sparsePatterns, "config.worktree"} {
		if content, err := os.ReadFile(filepath.Join(d.Real.GitDir, name)); err == nil {
			addFile(path.Join(d.GitDir, name), content)
		}
	}
	if pointer := path.Join(d.Dir, ".git"); pointer != d.GitDir {
		target, _ := filepath.Rel(d.Dir, d.GitDir) // both are relative to the workspace
		addFile(pointer, []byte("gitdir: "+target+"\n"))
	}
	for _, name := range []string{"refs", PackedRefs, "reftable", "config", excludeFile} {
		d.layout.Followed = append(d.layout.Followed, filepath.Join(d.Real.CommonDir, name))
	}
	// Otherwise each session's bookkeeping would have every other one read all refs again.
	d.layout.Unwatched = append(d.layout.Unwatched, filepath.Join(d.Real.CommonDir, "refs/stagefs"))
}

// sharesGitFile reports whether the view shows a name of the real git directory. It does not show
// those that belong to the owner's work tree, or hold refs.
func (c *Checkout) sharesGitFile(r *Repository, name string) bool {
	private := []string{
		"logs/HEAD", "logs/refs/stash", "logs/refs/stagefs", "logs/" + repo.BranchPrefix + c.spec.Branch, sparsePatterns,
		"reftable", "rebase-merge", "rebase-apply", "sequencer", "config.worktree",
	}
	if r.Format.Reftable {
		private = append(private, "worktrees") // their HEADs are in tables, which git in the view does not read
	}
	if slices.Contains(private, name) || strings.HasSuffix(name, ".lock") {
		return false
	}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	// ORIG_HEAD, MERGE_MSG and their like.
	inCapitals := strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == ""
	return !inCapitals && !slices.ContainsFunc([]string{"index", "sharedindex", PackedRefs, "gc.", "fsmonitor--daemon"}, hasPrefix)
}

// Follow implements overlaystore.GroundSource.
func (c *Checkout) Follow(ctx context.Context) (files map[string][]byte, newRules bool, err error) {
	files = map[string][]byte{}
	for _, r := range c.Repositories {
		// A submodule that the owner has deleted must not take the session with it.
		if r.Dir != "." && !repo.Disk(r.Real.GitDir).Has("HEAD") {
			continue
		}
		changed, err := c.followRules(ctx, r)
		if err == nil {
			err = c.followRefs(ctx, r, files)
		}
		if err == nil && (r.Relocated || r.Format.Reftable) {
			err = c.followConfig(ctx, r)
			files[path.Join(r.GitDir, "config")] = []byte(r.config.inView)
		}
		if err != nil {
			return nil, false, err
		}
		newRules = newRules || changed
	}
	return files, newRules, nil
}

func (c *Checkout) followRefs(ctx context.Context, r *Repository, files map[string][]byte) error {
	out, err := r.Real.Git().Output(ctx, "", "for-each-ref", "--format=%(objectname) %(refname) %(symref)")
	own, refs := "", repo.Refs{}
	if r.Dir == "." {
		own = repo.BranchPrefix + c.spec.Branch
		refs[own] = r.Commit
	}
	for _, line := range gitcmd.Split(out, "\n") {
		fields := strings.Split(line, " ")
		switch id, name, target := fields[0], fields[1], fields[2]; {
		case !isShared(name) || own != "" && Clash(name, own):
		case target != "":
			files[path.Join(r.GitDir, name)] = []byte("ref: " + target + "\n")
		default:
			refs[name] = id
		}
	}
	files[path.Join(r.GitDir, PackedRefs)] = PackRefs(refs)
	return err
}

// isShared leaves out the refs of the owner's work tree, and those that keep commits for sessions.
func isShared(ref string) bool {
	switch names := strings.Split(ref, "/"); names[1] {
	case "stash", "bisect", "worktree", "rewritten":
		return false
	case "stagefs":
		return len(names) < 5 || names[3] != BookkeepingDir
	}
	return true
}

// Clash reports whether two refs cannot both exist. As with files, "a" rules out "a/b".
func Clash(a, b string) bool {
	return a == b || strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a+"/")
}

// PackRefs returns the content of a packed-refs file.
func PackRefs(refs repo.Refs) []byte {
	packed := []byte("# pack-refs with: sorted \n")
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		packed = append(packed, refs[name]+" "+name+"\n"...)
	}
	return packed
}

// UnpackRefs reads one.
func UnpackRefs(packed string) repo.Refs {
	refs := repo.Refs{}
	for line := range strings.Lines(packed) {
		if id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); repo.IsID(id) {
			refs[name] = id
		}
	}
	return refs
}

// followConfig takes out of the real configuration what does not hold for the view's git directory.
func (c *Checkout) followConfig(ctx context.Context, r *Repository) error {
	text, err := repo.Disk(r.Real.CommonDir).Read("config")
	if err != nil || text == r.config.real {
		return err
	}
	dir, remove, err := c.workspace.TempDir()
	if err != nil {
		return err
	}
	defer remove()
	file := filepath.Join(dir, "config")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		return err
	}
	const wasNotSet = 5
	for _, key := range []string{"extensions.refstorage", "core.worktree", "core.bare"} {
		err := gitcmd.Git{Dir: "/", Isolated: true}.Run(ctx, "", "config", "--file", file, "--unset-all", key)
		if err != nil && gitcmd.ExitCode(err) != wasNotSet {
			return err
		}
	}
	edited, err := os.ReadFile(file)
	if err == nil {
		r.config.real, r.config.inView = text, string(edited)
	}
	return err
}
