package overlaystore

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"stagefs/overlaystore/internal/layer"
	"stagefs/overlaystore/internal/plan"
	"stagefs/overlaystore/internal/relpath"
)

// Operation is something that git did in a session, and that must land whole or not at all. Its
// paths are the view's, and each stands for all below it.
type Operation struct {
	// Name can be the subject of a sentence: "the sparse checkout".
	Name string
	// When has the changes that cannot land without the rest. WithGit says that the git state cannot either.
	When    []string
	WithGit bool
	// Takes land along. Needs are guarded, so the owner must name them. NeedsGit says that the git
	// state must land too.
	Takes, Needs []string
	NeedsGit     bool
	// Obstacle says why it cannot land at all, and Remedy what to do about that.
	Obstacle, Remedy string
}

// completion is a selection that grows until each git operation that it touches is whole.
type completion struct {
	*survey
	selection Selection
	landsGit  bool
	selected  map[*plan.Item]bool
	// leftOut has the changes that wait for the git state, in a commit of the files alone.
	leftOut  map[*plan.Item]bool
	failures []Failure
	remedies []string
	unnamed  []string
}

// selectWhole returns the items that a commit applies, and what stands in its way.
func (sv *survey) selectWhole(selection Selection, landsGit bool) *completion {
	c := &completion{survey: sv, selection: selection, landsGit: landsGit, selected: sv.ToCommit(selection), leftOut: map[*plan.Item]bool{}}
	for pending := slices.Clone(sv.git.Operations); ; {
		at := slices.IndexFunc(pending, c.touches)
		if at < 0 {
			break
		}
		c.complete(pending[at])
		pending = slices.Delete(pending, at, at+1)
	}
	c.leaveOutDirs()
	maps.DeleteFunc(c.selected, func(it *plan.Item, _ bool) bool { return c.leftOut[it] })
	return c
}

// leaveOutDirs leaves out a deleted directory that holds what is left out, and a new one that holds nothing else.
func (c *completion) leaveOutDirs() {
	if len(c.leftOut) == 0 {
		return
	}
	hasLeftOut, hasSelected := relpath.Set{}, relpath.Set{}
	for _, it := range slices.Backward(c.Items) {
		if hasLeftOut[it.Path] && (it.RemovesDir() || it.Kind == Added && !hasSelected[it.Path]) {
			c.leftOut[it] = true
		}
		if c.leftOut[it] {
			hasLeftOut[relpath.Dir(it.Path)] = true
		} else if c.selected[it] {
			hasSelected[relpath.Dir(it.Path)] = true
		}
	}
}

func (sv *survey) changesBelow(paths []string) (changes []*plan.Item) {
	for _, path := range paths {
		for _, it := range sv.Below(path) {
			if it.Kind != "" {
				changes = append(changes, it)
			}
		}
	}
	return changes
}

func (c *completion) touches(operation Operation) bool {
	named := plan.ScopeOf(c.selection.AllPaths()).Named
	return operation.WithGit && c.landsGit && c.git.Digest != "" ||
		slices.ContainsFunc(operation.Needs, func(path string) bool { return named[path] }) ||
		slices.ContainsFunc(c.changesBelow(operation.When), func(it *plan.Item) bool { return c.selected[it] })
}

func (c *completion) complete(operation Operation) {
	scope := plan.ScopeOf(c.selection.AllPaths())
	where := "."
	if paths := slices.Concat(operation.When, operation.Needs); len(paths) > 0 {
		where = paths[0]
	}
	if operation.Obstacle != "" {
		c.refuse(Failure{where, operation.Name + " cannot land: " + operation.Obstacle}, operation.Remedy)
		return
	}
	if operation.NeedsGit && !c.landsGit && c.git.Digest != "" {
		if !scope.Whole {
			c.refuse(Failure{where, operation.Name + " cannot land without the session's git commits, refs and index"},
				"Run `stagefs commit` for everything first.")
		}
		for _, it := range c.changesBelow(slices.Concat(operation.When, operation.Takes)) {
			c.leftOut[it] = true
		}
		return
	}
	along := slices.Clone(operation.Takes)
	for _, need := range operation.Needs {
		files := slices.DeleteFunc(c.changesBelow([]string{need}), func(it *plan.Item) bool { return it.Class != plan.Guarded || it.IsDir() })
		// Naming .git, or the top, is no sign that the owner has seen what is in it.
		named := func(it *plan.Item) bool {
			for above := range relpath.Upward(it.Path) {
				if scope.Named[above] || above == need {
					return scope.Named[above]
				}
			}
			return false
		}
		if slices.ContainsFunc(files, func(it *plan.Item) bool { return !named(it) }) && !slices.Contains(c.unnamed, need) {
			c.unnamed = append(c.unnamed, need)
			c.refuse(Failure{need, operation.Name + " needs it, and it lands only when named"}, "")
		}
		for _, it := range c.changesBelow([]string{need}) {
			along = append(along, it.Path)
		}
	}
	if len(along) > 0 && c.failures == nil {
		maps.Copy(c.selected, c.ToCommit(Selection{Paths: along, Ignored: c.selection.Ignored}))
	}
}

func (c *completion) refuse(failure Failure, remedy string) {
	c.failures = append(c.failures, failure)
	if remedy != "" && !slices.Contains(c.remedies, remedy) {
		c.remedies = append(c.remedies, remedy)
	}
}

// refusal is nil if the selection can land.
func (c *completion) refusal() error {
	if c.failures == nil {
		return nil
	}
	remedies := c.remedies
	if c.unnamed != nil {
		words := []string{"stagefs commit"}
		if c.selection.Ignored {
			words = append(words, "--ignored")
		}
		paths := c.selection.AllPaths()
		if len(paths) == 0 {
			paths = []string{relpath.Top}
		}
		for _, path := range slices.Concat(paths, c.unnamed) {
			words = append(words, fmt.Sprintf("%q", path))
		}
		remedies = append(remedies, "Look at that in `stagefs diff`, and then run `"+strings.Join(words, " ")+"`.")
	}
	err := newError(ErrConflict, strings.Join(remedies, " "), "commit refused: it would land half of a git operation; nothing was written")
	err.Failures = c.failures
	return err
}

// onlyRefreshed reports whether a real index differs from a base only in its cached stat data, which
// any `git status` may rewrite. That must not keep a worktree or repository from being removed.
func (s *Store) onlyRefreshed(path string, base *layer.Base) bool {
	if _, name := relpath.Split(path); name != "index" || !relpath.InGit(path) || !base.Kept {
		return false
	}
	before, err := s.openBody(base.Hash, base.Size)
	if err != nil {
		return false
	}
	defer before.Close()
	after, err := openIn(s.shared.Real, path)
	if err != nil {
		return false
	}
	defer after.Close()
	return s.git.Cosmetic(path, before, after)
}
