package server

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"stagefs/control"
	"stagefs/control/internal/hunks"
	"stagefs/overlaystore"
)

func (c *conn) hunks(ctx context.Context, params control.HunksParams) (control.Hunks, error) {
	if len(params.Paths) == 0 {
		return control.Hunks{}, invalidf("paths must name the changes to show")
	}
	if len(params.Paths) > control.MaxHunkPaths {
		return control.Hunks{}, control.NewError(control.TooLarge, fmt.Sprintf("session.hunks takes up to %d paths", control.MaxHunkPaths), "")
	}
	share := c.takeHomeShare(params.Session, &params.Paths, nil)
	inHome, err := c.homeHunks(ctx, share)
	if err != nil || share.alone {
		return control.Hunks{Files: inHome}, err
	}
	paths, err := c.sessionPaths(params.Session, params.Paths)
	if err != nil {
		return control.Hunks{}, err
	}
	session, err := c.session(params.Session)
	if err != nil {
		return control.Hunks{}, err
	}
	comparisons, err := compare(ctx, session, params, paths)
	if err != nil {
		return control.Hunks{}, err
	}
	files := make([]control.FileHunks, len(comparisons))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, comparison := range comparisons {
		group.Go(func() error {
			file, err := hunks.Divide(ctx, c.git, comparison)
			if err == nil {
				files[i] = file.Describe()
			}
			if err == nil && params.Steps {
				nameSteps(ctx, session, files[i])
			}
			return err
		})
	}
	err = group.Wait()
	return control.Hunks{Files: slices.Concat(files, inHome)}, err
}

func compare(ctx context.Context, session *overlaystore.Session, params control.HunksParams, paths []string) ([]overlaystore.Comparison, error) {
	if params.From == "" && params.Uncommitted {
		return session.CompareUncommitted(ctx, paths)
	} else if params.From == "" {
		return session.Compare(ctx, paths)
	}
	since, err := session.DiffBetween(ctx, params.From, "", overlaystore.Selection{}, false)
	diffs := slices.DeleteFunc(since.Files, func(diff overlaystore.FileDiff) bool { return !slices.Contains(paths, diff.Path) })
	return convert(diffs, func(diff overlaystore.FileDiff) overlaystore.Comparison {
		return overlaystore.Comparison{Path: diff.Path, Old: diff.Old, New: diff.New}
	}), err
}

// partMaker is hunks.File.With for a commit, and hunks.File.Without for a discard.
type partMaker func(*hunks.File, control.Choice) (*overlaystore.Part, error)

// choose puts a client's choices in a selection, with their hunks turned into content. The store
// checks each version again while nothing can write.
func (c *conn) choose(
	ctx context.Context, session *overlaystore.Session, selected *overlaystore.Selection, choices []control.Choice, makePart partMaker,
) error {
	if choices == nil {
		return nil
	}
	if len(selected.Paths) > 0 || selected.Ignored {
		return invalidf("select names each change itself, so it takes no paths or ignored")
	}
	var err error
	if selected.Choices, err = c.wholeChoices(session.Name(), choices); err != nil {
		return err
	}
	partial := map[string]int{}
	var paths []string
	for i, choice := range selected.Choices {
		if choices[i].Hunks != nil {
			partial[choice.Path], paths = i, append(paths, choice.Path)
		}
	}
	if paths == nil {
		return nil
	}
	comparisons, err := session.Compare(ctx, paths)
	if err != nil {
		return err
	}
	// A choice in a branch session may have been made among only its uncommitted work.
	if session.Branch() != nil {
		uncommitted, err := session.CompareUncommitted(ctx, paths)
		if comparisons = append(comparisons, uncommitted...); err != nil {
			return err
		}
	}
	for _, comparison := range comparisons {
		i := partial[comparison.Path]
		if comparison.Version != choices[i].Version {
			continue
		}
		file, err := hunks.Divide(ctx, c.git, comparison)
		if err != nil {
			return err
		}
		if selected.Choices[i].Part, err = makePart(file, choices[i]); err != nil {
			return err
		}
	}
	if stale := slices.DeleteFunc(paths, func(path string) bool { return selected.Choices[partial[path]].Part != nil }); len(stale) > 0 {
		return overlaystore.Stale(stale)
	}
	return nil
}

// wholeChoices checks the choices, and converts them without their hunks.
func (c *conn) wholeChoices(session string, choices []control.Choice) ([]overlaystore.Choice, error) {
	if len(choices) == 0 {
		return nil, invalidf("select is empty; leave it out to mean every change")
	}
	paths, err := c.sessionPaths(session, convert(choices, func(choice control.Choice) control.Path { return choice.Path }))
	if err != nil {
		return nil, err
	}
	converted, seen := make([]overlaystore.Choice, len(choices)), map[string]bool{}
	for i, choice := range choices {
		switch name := choice.Path.Display(); {
		case seen[paths[i]]:
			return nil, invalidf("select has %s twice", name)
		case choice.Version == "":
			return nil, invalidf("select needs the version of %s that was shown", name)
		case choice.Hunks == nil && choice.Mode:
			return nil, invalidf("mode goes with hunks; for only the mode of %s, give an empty list of them", name)
		case choice.Hunks == nil && len(choice.Edits) > 0:
			return nil, invalidf("edits go with hunks; for only the edits of %s, give an empty list of them", name)
		case choice.Hunks != nil && len(choice.Hunks)+len(choice.Edits) == 0 && !choice.Mode:
			return nil, invalidf("the hunks of %s are empty; leave them out to mean the whole change", name)
		}
		converted[i], seen[paths[i]] = overlaystore.Choice{Path: paths[i], Version: choice.Version}, true
	}
	return converted, nil
}
