package ignore

import (
	"context"
	"maps"
	"slices"
	"strings"

	"stagefs/gitctl/internal/hooks"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Cache implements overlaystore.RulesCache. It notes what each answer depends on before it asks, so
// a change in between is found by the next Recheck.
type Cache struct {
	indexes *repo.Indexes
	// answers is keyed by directory, and then by the name of a file in it; "" is the directory itself.
	answers map[string]map[string]bool
	// repositories is keyed by the directories that have a .git, and by the top.
	repositories map[string]*sources
	// absent has the state in the real tree of each directory that the view lacks. Nothing watches
	// those, and their rules count for what the session deleted.
	absent map[string]string
}

// NewCache returns an empty cache.
func NewCache(indexes *repo.Indexes) *Cache {
	return &Cache{indexes: indexes, answers: map[string]map[string]bool{}, repositories: map[string]*sources{}, absent: map[string]string{}}
}

func splitQuestion(asked string) (dir, name string) {
	slash := strings.LastIndexByte(asked, '/')
	if slash < 0 {
		return ".", asked
	}
	return asked[:slash], asked[slash+1:]
}

// Ignored is InView, which it calls only for the paths that it does not know.
func (c *Cache) Ignored(ctx context.Context, view overlaystore.Tree, paths []string) ([]bool, error) {
	answers := make([]bool, len(paths))
	var unknown []string
	var positions []int
	for i, asked := range paths {
		dir, name := splitQuestion(asked)
		var known bool
		if answers[i], known = c.answers[dir][name]; !known {
			unknown, positions = append(unknown, asked), append(positions, i)
		}
	}
	if len(unknown) == 0 {
		return answers, nil
	}

	b := newBatch(c.indexes, view)
	fresh := b.addAll(unknown)
	if err := c.noteSources(ctx, b); err != nil {
		return nil, err
	}
	if err := b.answerAll(ctx); err != nil {
		return nil, err
	}
	for _, tree := range b.workTrees {
		c.repositories[tree.dir].noteMatches(tree)
	}
	for i, asked := range unknown {
		dir, name := splitQuestion(asked)
		if c.answers[dir] == nil {
			c.answers[dir] = map[string]bool{}
		}
		c.answers[dir][name], answers[positions[i]] = fresh[i], fresh[i]
	}
	return answers, nil
}

func (c *Cache) noteSources(ctx context.Context, b *batch) error {
	for dir, here := range b.places {
		if _, noted := c.absent[dir]; !noted && !here.inView {
			c.absent[dir] = b.stateOfRealDir(dir)
		}
		// A .git that is no repository yet becomes one when its HEAD is written.
		isWorkTree := here.owner != nil && here.owner.dir == dir
		mayBecomeOne := dir == "." || here.inView && b.view.Sub(dir).Has(".git")
		if c.repositories[dir] == nil && (isWorkTree || mayBecomeOne) {
			noted, err := b.sourcesOf(ctx, dir)
			if err != nil {
				return err
			}
			c.repositories[dir] = noted
		}
	}
	return nil
}

// UntrackedHooks is hooks.Untracked for paths that Ignored was asked about, or about their directories.
// It runs git only if some lie where a repository has its hooks.
func (c *Cache) UntrackedHooks(ctx context.Context, paths []string) ([]bool, error) {
	for _, noted := range c.repositories {
		if slices.ContainsFunc(paths, noted.hooks.Concerns) {
			return hooks.Untracked(ctx, c.indexes, paths)
		}
	}
	return make([]bool, len(paths)), nil
}

// Forget implements overlaystore.RulesCache.
func (c *Cache) Forget(paths []string) {
	if len(paths) == 0 {
		return
	}
	tops := make(map[string]bool, len(paths))
	for _, top := range paths {
		tops[top] = true
		dir, name := splitQuestion(top)
		delete(c.answers[dir], name)
	}
	forgetBelow(c.answers, tops)
	forgetBelow(c.repositories, tops)
	forgetBelow(c.absent, tops)
}

func forgetBelow[Value any](byDir map[string]Value, tops map[string]bool) {
	maps.DeleteFunc(byDir, func(dir string, _ Value) bool {
		for !tops[dir] && dir != "." {
			dir, _ = splitQuestion(dir)
		}
		return tops[dir]
	})
}

// Recheck implements overlaystore.RulesCache. It runs git only if an index has changed.
func (c *Cache) Recheck(ctx context.Context, view overlaystore.Tree) (stale []string) {
	b := newBatch(c.indexes, view)
	for dir, state := range c.absent {
		if b.stateOfRealDir(dir) != state {
			stale = append(stale, dir)
		}
	}
	for _, noted := range c.repositories {
		stale = append(stale, noted.recheck(ctx, b)...)
	}
	c.Forget(stale)
	return stale
}
