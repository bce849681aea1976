package server

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/control/internal/homes"
	"stagefs/control/internal/hunks"
	"stagefs/overlaystore"
)

// homeOf returns what a session has staged in the home; nil if nothing, and on a run's socket, which
// must not read there what its run hides. One that is damaged must not stop work in the project: fsck tells of it.
func (c *conn) homeOf(session *overlaystore.Session) *homes.Staged {
	if c.restricted() {
		return nil
	}
	home, _ := c.homes.Of(session.Name())
	if home != nil {
		_, absent := session.Tree().Lstat("~")
		home.Spelt = absent == nil
	}
	return home
}

// homeShare is the part of a call that is about the home.
type homeShare struct {
	*homes.Staged
	paths   []string
	choices []control.Choice
	// alone says that the call names nothing else.
	alone bool
}

func (h homeShare) isNamed() bool { return len(h.paths)+len(h.choices) > 0 }

func (h homeShare) isRoot(dir control.Path) bool {
	if h.Staged == nil || dir == "" {
		return false
	}
	below, holds := h.Holds(path.Clean(string(dir)))
	return holds && below == "."
}

// takeHomeShare takes what lies in the home out of a call's paths and choices, which may be nil.
func (c *conn) takeHomeShare(requested string, paths *[]control.Path, choices *[]control.Choice) (share homeShare) {
	session, _ := c.sessionToRead(requested)
	if session == nil {
		return share // the call reports it in its turn
	}
	if share.Staged = c.homeOf(session); share.Staged == nil {
		return share
	}
	inHome := func(named control.Path) (string, bool) {
		name := path.Clean(string(named))
		if _, _, elsewhere := overlaystore.RootOf(session.Roots(), name); elsewhere {
			return "", false
		} else if name == ".." || strings.HasPrefix(name, "../") {
			name = c.absolute(named)
		}
		if _, elsewhere := inRoot(append(session.Roots(), overlaystore.Root{Dir: c.workspace.Root}), name); elsewhere {
			return "", false
		}
		return share.Holds(name)
	}
	*paths = slices.DeleteFunc(slices.Clone(*paths), func(named control.Path) bool {
		below, found := inHome(named)
		if found {
			share.paths = append(share.paths, below)
		}
		return found
	})
	others := len(*paths)
	if choices != nil {
		*choices = slices.DeleteFunc(slices.Clone(*choices), func(choice control.Choice) bool {
			below, found := inHome(choice.Path)
			if choice.Path = control.Path(below); found {
				share.choices = append(share.choices, choice)
			}
			return found
		})
		others += len(*choices)
	}
	share.alone = share.isNamed() && others == 0
	return share
}

func (c *conn) homeSelection(ctx context.Context, share homeShare, makePart partMaker) (overlaystore.Selection, error) {
	selected := overlaystore.Selection{Paths: share.paths}
	err := c.choose(ctx, share.Session, &selected, share.choices, makePart)
	return selected, share.Explain(err)
}

func (c *conn) homeChanges(ctx context.Context, session *overlaystore.Session, all bool) (*control.HomeChanges, error) {
	home := c.homeOf(session)
	if home == nil {
		return nil, nil
	}
	status, err := home.Status(ctx, all)
	if err != nil && ctx.Err() == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.notices = append(c.notices, "what is staged in the home cannot be listed: "+err.Error())
	}
	if len(status.Changes) == 0 {
		return nil, ctx.Err()
	}
	return &control.HomeChanges{Dir: control.Path(home.Home.Dir), Changes: convert(status.Changes, func(change overlaystore.Change) control.Change {
		if change.Path, change.Ignored, change.Guarded = home.Shown(change.Path), false, true; change.OldPath != "" {
			change.OldPath = home.Shown(change.OldPath)
		}
		return wireChange(change)
	})}, nil
}

// homeDiff shows the changes at and below the share's paths.
func (c *conn) homeDiff(ctx context.Context, share homeShare, params control.DiffParams) (control.Diff, error) {
	files, err := share.DiffToCommit(ctx, overlaystore.Selection{Paths: share.paths, Ignored: true})
	if err != nil {
		return control.Diff{}, share.Explain(err)
	}
	maker := c.git.OfRoot(overlaystore.Root{Dir: share.Home.Dir})
	if params.Root != "" {
		return c.wirePatchBy(ctx, maker, files, params.Stat, params.Stream)
	}
	for i, file := range files {
		files[i].Path = path.Join("~", file.Path)
	}
	diff, err := c.wirePatchBy(ctx, maker, files, params.Stat, params.Stream)
	diff.Files, diff.OtherRoots = nil, &control.OtherRoots{Files: diff.Files}
	return diff, err
}

func (c *conn) homeHunks(ctx context.Context, share homeShare) ([]control.FileHunks, error) {
	if !share.isNamed() {
		return nil, nil
	}
	comparisons, err := share.Compare(ctx, share.paths)
	var files []control.FileHunks
	for _, comparison := range comparisons {
		file, err := hunks.Divide(ctx, c.git, comparison)
		if err != nil {
			return nil, err
		}
		files = append(files, file.Describe())
		files[len(files)-1].Path = control.Path(share.Shown(comparison.Path))
	}
	return files, share.Explain(err)
}

// commitWithHome lands the changes of the home that a commit names, together with the rest of it.
// They are no part of its check, nor of its digest unless they are all that it has.
func (c *conn) commitWithHome(ctx context.Context, params control.CommitParams, share homeShare) (result control.CommitResult, err error) {
	if params.Branch != "" || params.Message != "" {
		return result, invalidf("a change in the home cannot go into a git commit; commit it by itself")
	}
	session, err := c.session(params.Session)
	if err != nil {
		return result, err
	}
	options := overlaystore.CommitOptions{DryRun: true, Force: params.Force}
	if options.Selection, err = c.homeSelection(ctx, share, (*hunks.File).With); err == nil {
		err = share.CheckNamed(ctx, options.AllPaths())
	}
	if err != nil {
		return result, err
	}
	var landed overlaystore.CommitResult
	inHome := func() (err error) {
		landed, err = share.Commit(ctx, options)
		return share.Explain(err)
	}
	if share.alone {
		options.Expect = params.Expect
	}
	if err = inHome(); err == nil {
		err = share.CheckNoneComesAlong(ctx, options.AllPaths(), landed.Committed)
	}
	if err != nil {
		return result, err
	}
	// What lands is what has just been found to fit, however long the project's check takes.
	options.DryRun, options.Expect = false, landed.Digest
	if share.alone {
		if !params.DryRun {
			err = inHome()
		}
		result = wireCommit(overlaystore.CommitResult{Digest: landed.Digest})
		if params.Git {
			result.Notes = append(result.Notes, "The session's git commits, refs and index stay staged until a commit in the project.")
		}
	} else {
		inProject := func(begin func() error) (err error) {
			result, err = c.commitInProject(ctx, params, begin)
			return err
		}
		if params.DryRun {
			err = inProject(nil)
		} else {
			err = c.homes.CommitBoth(ctx, session, share.Staged, inProject, inHome)
		}
	}
	if err != nil {
		return control.CommitResult{}, err
	}
	result.OtherRoots = &control.OtherRoots{
		Paths: share.AllShown(landed.Committed), MergedPaths: share.AllShown(landed.Merged),
		EditedMeanwhilePaths: share.AllShown(landed.EditedMeanwhile), WentAlongPaths: share.AllShown(landed.WentAlong),
	}
	return result, nil
}

// beforeWriting has begin called once a commit has passed its check, or at once if it has none.
func beforeWriting(options *overlaystore.CommitOptions, begin func() error) error {
	check := options.Check
	switch {
	case begin == nil:
	case check == nil:
		return begin()
	default:
		options.Check = func(ctx context.Context, merged *overlaystore.Session) error {
			if err := check(ctx, merged); err != nil {
				return err
			}
			return begin()
		}
	}
	return nil
}

// discardWithHome also drops the changes of the home that are named, or all of them if nothing is.
func (c *conn) discardWithHome(ctx context.Context, params control.DiscardParams, share homeShare) (result control.DiscardResult, err error) {
	session, err := c.session(params.Session)
	if err != nil {
		return result, err
	}
	selected, err := c.homeSelection(ctx, share, (*hunks.File).Without)
	if err != nil {
		return result, err
	}
	err = c.homes.Together(session, share.Staged, func() (err error) {
		if !share.alone {
			if result, err = c.discardInProject(ctx, params); err != nil {
				return err
			}
		}
		dropped, err := share.Discard(ctx, selected)
		if len(dropped) > 0 {
			result.OtherRoots = &control.OtherRoots{Paths: share.AllShown(dropped)}
		}
		return share.Explain(err)
	})
	return result, err
}

// syncWithHome adds the home's half to a sync.
func (c *conn) syncWithHome(ctx context.Context, session *overlaystore.Session, inProject func() (control.SyncResult, error)) (result control.SyncResult, err error) {
	home := c.homeOf(session)
	if home == nil {
		return inProject()
	}
	err = c.homes.Together(session, home, func() (err error) {
		if result, err = inProject(); err != nil {
			return err
		}
		synced, err := home.Sync(ctx)
		for i, kept := range synced.Kept {
			synced.Kept[i].Path = home.Shown(kept.Path)
		}
		if len(synced.Merged)+len(synced.Marked)+len(synced.Kept) > 0 {
			result.OtherRoots = &control.OtherRoots{MergedPaths: home.AllShown(synced.Merged), MarkedPaths: home.AllShown(synced.Marked), Left: pathReasons(synced.Kept)}
		}
		return home.Explain(err)
	})
	return result, err
}

// undoWithHome takes back the last command, wherever it has acted. The home is staged in either mode.
func (c *conn) undoWithHome(ctx context.Context, session *overlaystore.Session, inProject func() (control.UndoResult, error)) (result control.UndoResult, err error) {
	home := c.homeOf(session)
	if home == nil {
		return inProject()
	}
	actedInProject, actedInHome := c.homes.ToUndo(session, home)
	if actedInProject {
		if result, err = inProject(); err != nil || !actedInHome {
			return result, err
		}
	}
	undone, err := home.Undo(ctx)
	if refusal, ok := errors.AsType[*overlaystore.Error](err); ok && actedInProject {
		refusal.Message = "the project's half was taken back, but in the home: " + refusal.Message
	}
	result.Session, result.Operation = session.Name(), undone.Operation
	result.OtherRoots = &control.OtherRoots{Paths: home.AllShown(undone.Paths), MergedPaths: home.AllShown(undone.Merged)}
	return result, home.Explain(err)
}
