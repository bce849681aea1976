package homes

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/overlaystore"
)

// Staged is what one session has in a home. The Session's paths are relative to that.
type Staged struct {
	*overlaystore.Session
	Home *Home
	// Spelt says that ~ cannot stand for the home, since the project has a file of that name.
	Spelt bool
}

// Shown returns a path of the home as people and clients know it.
func (s *Staged) Shown(below string) string {
	if s.Spelt {
		return path.Join(s.Home.Dir, below)
	}
	return path.Join("~", below)
}

// AllShown is Shown for a list.
func (s *Staged) AllShown(paths []string) (shown control.List[control.Path]) {
	for _, below := range paths {
		shown = append(shown, control.Path(s.Shown(below)))
	}
	return shown
}

// Holds is the reverse of Shown, and also takes an absolute path. name must be clean.
func (s *Staged) Holds(name string) (below string, holds bool) {
	if path.IsAbs(name) {
		return Below(s.Home.Dir, name)
	}
	if first, rest, _ := strings.Cut(name, "/"); first == "~" && !s.Spelt {
		return path.Join(".", rest), true
	}
	return "", false
}

// Explain completes the paths that an error of the Session names.
func (s *Staged) Explain(err error) error {
	if refusal, ok := errors.AsType[*overlaystore.Error](err); ok {
		for i, failure := range refusal.Failures {
			refusal.Failures[i].Path = s.Shown(failure.Path)
		}
	}
	return err
}

// mostNamed bounds the paths in a refusal.
const mostNamed = 20

// CheckNamed refuses a path that would bring other changes along. A file in the home can run code at
// the next login, so each lands by its own name, or with a directory that comes or goes whole.
func (s *Staged) CheckNamed(ctx context.Context, paths []string) error {
	status, err := s.Status(ctx, false)
	if err != nil {
		return err
	}
	for _, named := range paths {
		info, err := s.Tree().Lstat(named)
		if err != nil && !slices.ContainsFunc(status.Changes, func(change overlaystore.Change) bool {
			return holds(named, change.Path) || holds(named, change.OldPath)
		}) {
			return control.NewError(control.NotFound, fmt.Sprintf("%q is neither in the session nor among its changes", s.Shown(named)),
				"Run `stagefs status --all` to see the changed paths.")
		}
		if stays := err == nil && info.IsDir() && hasDir(s.Home.Dir, named); !stays {
			continue
		}
		refusal := control.NewError(control.Invalid,
			fmt.Sprintf("commit refused: a change in the home lands only by its own name, and %s is a directory; nothing was written", control.Path(s.Shown(named)).Display()),
			"Name each change that you want; `stagefs status --all` lists them.")
		for _, change := range status.Changes {
			if change.Path != named && holds(named, change.Path) && !slices.Contains(paths, change.Path) && len(refusal.FailedPaths) < mostNamed {
				refusal.FailedPaths = append(refusal.FailedPaths, control.PathReason{Path: control.Path(s.Shown(change.Path)), Reason: "not named"})
			}
		}
		if len(refusal.FailedPaths) > 0 || named == "." {
			return refusal
		}
	}
	return nil
}

// CheckNoneComesAlong refuses a commit that would land more than its paths name. The store adds what a
// change cannot land without: the other names of a hard link, and the renames that it is part of.
func (s *Staged) CheckNoneComesAlong(ctx context.Context, paths, landing []string) error {
	status, err := s.Status(ctx, true)
	if err != nil {
		return err
	}
	changes, covering := map[string]overlaystore.Change{}, slices.Clone(paths)
	for _, change := range status.Changes {
		if changes[change.Path] = change; change.Kind == overlaystore.Renamed && slices.Contains(paths, change.OldPath) {
			covering = append(covering, change.Path)
		}
	}
	isCovered := func(name string) bool {
		return slices.ContainsFunc(covering, func(dir string) bool { return holds(dir, name) })
	}
	refusal := control.NewError(control.Invalid,
		"commit refused: a change in the home lands only by its own name, and these would land too; nothing was written",
		"Read them with `stagefs diff`, and name them as well if you want them.")
	for _, name := range landing {
		reason := ""
		switch change := changes[name]; {
		case change.Kind == overlaystore.Renamed && !slices.Contains(covering, name) && (!isCovered(name) || !isCovered(change.OldPath)):
			reason = "renamed from " + control.Path(s.Shown(change.OldPath)).Display()
		case !isCovered(name):
			reason = "tied to a named change by a hard link or a rename"
		}
		if reason != "" && len(refusal.FailedPaths) < mostNamed {
			refusal.FailedPaths = append(refusal.FailedPaths, control.PathReason{Path: control.Path(s.Shown(name)), Reason: reason})
		}
	}
	if len(refusal.FailedPaths) > 0 {
		return refusal
	}
	return nil
}

// ChangedIn returns a changed path in a directory; "" if there is none.
func (s *Staged) ChangedIn(ctx context.Context, dir string) (string, error) {
	status, err := s.Status(ctx, false)
	for _, change := range status.Changes {
		for _, name := range []string{change.Path, change.OldPath} {
			if holds(dir, name) {
				return name, nil
			}
		}
	}
	return "", err
}

func holds(dir, name string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}
