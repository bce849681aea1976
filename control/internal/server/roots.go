package server

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/homes"
	"stagefs/control/internal/workspace"
	"stagefs/overlaystore"
)

// addRoots gives a session the directories that a run names, and the git directories that they and the
// project have outside themselves. home is the caller's, or empty.
func (s *Server) addRoots(ctx context.Context, session *overlaystore.Session, also []control.Path, home string) error {
	var added []overlaystore.Root
	for _, dir := range slices.Concat(also, movedBehindLinks(session.Roots())) {
		root, err := s.rootAt(string(dir), home)
		if err != nil {
			return err
		}
		if root.Path != "" {
			added = append(added, root)
		}
	}
	if session.Immediate() && added == nil {
		return nil
	} else if err := refuseImmediate(session, "stage another directory"); err != nil {
		return err
	}
	for _, root := range s.git.GitRoots(slices.Concat(session.Roots(), added)) {
		if s.obstacleTo(root.Dir) == "" { // else it stays read-only
			added = append(added, root)
		}
	}
	if err := s.refuseStagedInHome(ctx, session, added); err != nil {
		return err
	}
	return session.AddRoots(ctx, added)
}

// movedBehindLinks returns where roots are now whose paths have become symbolic links. A run would
// follow those to the real files.
func movedBehindLinks(roots []overlaystore.Root) (dirs []control.Path) {
	for _, root := range roots {
		if dir := workspace.Resolve(root.Dir); dir != root.Dir && !root.Git {
			if info, err := os.Stat(dir); err == nil && info.IsDir() {
				dirs = append(dirs, control.Path(dir))
			}
		}
	}
	return dirs
}

// refuseStagedInHome keeps a new root from covering changes that the session has made there as part
// of the home. No run would see them again, and their paths would mean the root's files.
func (s *Server) refuseStagedInHome(ctx context.Context, session *overlaystore.Session, added []overlaystore.Root) error {
	home, _ := s.homes.Of(session.Name())
	for _, root := range added {
		if _, _, known := overlaystore.RootOf(session.Roots(), root.Path); home == nil || known || root.Git {
			continue
		}
		below, inHome := homes.Below(home.Home.Dir, root.Dir)
		if !inHome {
			continue
		}
		changed, err := home.ChangedIn(ctx, below)
		if err != nil {
			return err
		} else if changed != "" {
			return control.NewError(control.Rejected,
				fmt.Sprintf("cannot also stage %s: the session has changed %s as part of the home; nothing was run",
					control.Path(root.Dir).Display(), control.Path(home.Shown(changed)).Display()),
				"Commit or discard the changes in that directory first; `stagefs status --all` lists them.")
		}
	}
	return nil
}

// rootAt returns the zero Root for a directory of the project.
func (s *Server) rootAt(named, home string) (overlaystore.Root, error) {
	refuse := func(reason, remedy string) (overlaystore.Root, error) {
		return overlaystore.Root{}, control.NewError(control.Invalid,
			fmt.Sprintf("cannot also stage %s: %s; nothing was run", control.Path(named).Display(), reason), remedy)
	}
	if reason := s.obstacleTo(named); reason != "" && named != home && !workspace.Contains(named, s.workspace.Root) {
		return refuse(reason, "") // before any look at the disk, which could wait on a view
	}
	dir := workspace.Resolve(named)
	path, inProject := homes.Below(s.workspace.Root, dir)
	switch info, err := os.Stat(dir); {
	case inProject:
		return overlaystore.Root{}, nil
	case err != nil || !info.IsDir():
		return refuse("there is no such directory", "")
	case home != "" && workspace.Contains(dir, workspace.Resolve(home)):
		return refuse("the home would be in it", "Use --home for that, or name a directory in it.")
	case workspace.Contains(dir, s.workspace.Root):
		return refuse("the project is in it", "Name the directories beside the project, each with its own --also.")
	case slices.Contains(strings.Split(path, "/"), ".git"):
		return refuse("it is part of a git directory", "Name its work tree. The project's own is staged by itself.")
	case s.obstacleTo(dir) != "":
		return refuse(s.obstacleTo(dir), "")
	}
	return overlaystore.Root{Path: path, Dir: dir}, nil
}

// obstacleTo says why the daemon must not read a directory; "" if it may.
func (s *Server) obstacleTo(dir string) string {
	overlaps := func(other string) bool { return workspace.Contains(dir, other) || workspace.Contains(other, dir) }
	if slices.ContainsFunc(s.workspace.PrivateDirs(), overlaps) {
		return "it overlaps stagefs's own files"
	}
	for _, mount := range s.views.List() {
		if overlaps(string(mount.Path)) {
			return "a view is mounted at " + mount.Path.Display()
		}
	}
	return ""
}

func wireRoot(root overlaystore.Root) control.Root {
	return control.Root{Path: control.Path(root.Path), Dir: control.Path(root.Dir), Git: root.Git}
}

// stagedRoots returns the roots that a sandbox is to put in place: those that exist, and lie in no other.
func (r *run) stagedRoots() (staged []control.Root) {
	session := r.lease.Session
	roots := session.Roots()
	if len(roots) == 0 || session.Immediate() {
		return nil
	}
	session.Settle()
	for _, root := range roots {
		outermost, _, _ := overlaystore.RootOf(roots, root.Path)
		if info, err := os.Lstat(root.Dir); err == nil && info.IsDir() && outermost == root && workspace.Resolve(root.Dir) == root.Dir {
			wired := wireRoot(root)
			wired.View = control.Path(filepath.Join(r.lease.Dir, overlaystore.Door(root)))
			staged = append(staged, wired)
		}
	}
	return staged
}

// unstagedBeside returns the git directories outside the project that a sandbox with these roots does not stage.
func (s *Server) unstagedBeside(staged []control.Root) []string {
	return slices.DeleteFunc(s.git.OutsideGitDirs(), func(dir string) bool {
		return slices.ContainsFunc(staged, func(root control.Root) bool { return workspace.Contains(string(root.Dir), dir) })
	})
}

// inRoot returns the session's path for a clean, absolute one in another root.
func inRoot(roots []overlaystore.Root, absolute string) (path string, found bool) {
	longest := 0
	for _, root := range roots {
		if below, inside := homes.Below(root.Dir, absolute); inside && len(root.Dir) > longest {
			path, found, longest = filepath.Join(root.Path, below), true, len(root.Dir)
		}
	}
	return path, found
}

// keepToProject makes "." mean the project alone, in a session that has changes in another root too.
// It then names the changes that pick takes. The store would take "." for everything.
func keepToProject(ctx context.Context, session *overlaystore.Session, paths []string, pick func(overlaystore.Change) bool) ([]string, error) {
	roots := session.Roots()
	isElsewhere := func(path string) bool {
		root, _, found := overlaystore.RootOf(roots, path)
		return found && !root.Git
	}
	if !slices.Contains(paths, ".") || !slices.ContainsFunc(roots, func(root overlaystore.Root) bool { return !root.Git }) {
		return paths, nil
	}
	status, err := session.Status(ctx, false)
	hasWorkElsewhere := slices.ContainsFunc(status.Changes, func(change overlaystore.Change) bool { return isElsewhere(change.Path) }) ||
		status.GitPending && slices.ContainsFunc(status.Repositories, func(r overlaystore.Repository) bool { return isElsewhere(r.Path) })
	if err != nil || !hasWorkElsewhere {
		return paths, err
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return path == "." })
	for _, change := range status.Changes {
		if !isElsewhere(change.Path) && pick(change) {
			paths = append(paths, change.Path)
		}
	}
	if len(paths) == 0 {
		return nil, control.NewError(control.NotFound, "the project has no such change, though another root has; nothing was changed",
			"Leave out the path to mean every root.")
	}
	return paths, nil
}

// patchOfRoot makes the patch of the root that a call asks for, with the paths that its files have in
// it; or else of all roots.
func (c *conn) patchOfRoot(
	ctx context.Context, session *overlaystore.Session, files []overlaystore.FileDiff, selected overlaystore.Selection, params control.DiffParams,
) (control.Diff, error) {
	if params.Root == "" && !slices.Equal(selected.Paths, []string{"."}) {
		return c.wirePatch(ctx, files, params.Stat, params.Stream)
	}
	roots, maker := session.Roots(), c.git
	var wanted overlaystore.Root
	if dir := c.absolute(params.Root); dir != c.workspace.Root {
		at := slices.IndexFunc(roots, func(root overlaystore.Root) bool { return root.Dir == dir && !root.Git })
		if at < 0 {
			return control.Diff{}, control.NewError(control.NotFound, fmt.Sprintf("%s is no root of session %s", params.Root.Display(), session.Name()),
				"Name the project, a directory that a run was given with --also, or ~ after a run with --home.")
		}
		wanted, maker = roots[at], c.git.OfRoot(roots[at])
	}
	var own []overlaystore.FileDiff
	for _, file := range files {
		root, _, elsewhere := overlaystore.RootOf(roots, file.Path)
		if below, inside := strings.CutPrefix(file.Path, wanted.Path+"/"); inside {
			file.Path = below
		} else if wanted.Path != "" || elsewhere && !root.Git {
			continue
		}
		own = append(own, file)
	}
	return c.wirePatchBy(ctx, maker, own, params.Stat, params.Stream)
}

// absolute takes a path that is absolute or starts from the project.
func (s *Server) absolute(path control.Path) string {
	if filepath.IsAbs(string(path)) {
		return filepath.Clean(string(path))
	}
	return filepath.Join(s.workspace.Root, string(path))
}
