package checkout

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"

	"stagefs/gitctl/internal/pattern"
	"stagefs/gitctl/internal/repo"
)

// rules are the ignore rules of one repository: the commit's, then the owner's own.
type rules struct {
	// inCommit has the parsed IgnoreFiles, and ignoredDirs the answers for directories so far.
	inCommit    map[string]pattern.List
	ignoredDirs map[string]bool
	// outside is core.excludesFile followed by info/exclude.
	outside      pattern.List
	outsideText  string
	excludesFile string
}

// Shows implements overlaystore.GroundSource.
func (c *Checkout) Shows(name string, isDir bool) bool {
	if _, _, inGit := repo.SplitAtGit(name); inGit {
		r, below := c.InGitDir(name)
		return r != nil && c.sharesGitFile(r, below)
	}
	r, below := c.Owner(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	return r.ignores(below, isDir) || isDir && c.ignoresItself(name)
}

// ignoresItself reports a real directory that is ignored whatever is checked out, because it holds a
// .gitignore that says so. Virtual environments and many caches do.
func (c *Checkout) ignoresItself(dir string) bool {
	text, _ := repo.Disk(c.workspace.Abs(dir)).Read(".gitignore")
	return pattern.ParseFile(text).IgnoresAll() && !repo.Disk(c.workspace.Abs(dir)).Has(".git")
}

func (r *Repository) ignores(name string, isDir bool) bool {
	dir := path.Dir(name)
	if dir != "." && r.ignoresDir(dir) {
		return true
	}
	for {
		below, _ := repo.Below(dir, name)
		if ignored, decided := r.rulesIn(dir).Decide(below, isDir); decided {
			return ignored
		}
		if dir == "." {
			break
		}
		dir = path.Dir(dir)
	}
	ignored, _ := r.rules.outside.Decide(name, isDir)
	return ignored
}

func (r *Repository) ignoresDir(dir string) bool {
	ignored, known := r.rules.ignoredDirs[dir]
	if !known {
		ignored = r.ignores(dir, true)
		r.rules.ignoredDirs[dir] = ignored
	}
	return ignored
}

func (r *Repository) rulesIn(dir string) pattern.List {
	list, parsed := r.rules.inCommit[dir]
	if text := r.IgnoreFiles[dir]; !parsed && text != "" {
		list = pattern.ParseFile(text)
		r.rules.inCommit[dir] = list
	}
	return list
}

// followRules reads the rules that lie outside the commit, and reports whether they are new.
func (c *Checkout) followRules(ctx context.Context, r *Repository) (changed bool, err error) {
	if r.rules.excludesFile == "" {
		configured, err := r.Real.Git().Lookup(ctx, "config", "--type=path", "--get", "core.excludesFile")
		if err != nil {
			return false, err
		}
		usual := filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(os.Getenv("HOME"), ".config")), "git/ignore")
		r.rules.excludesFile = repo.Resolve(c.workspace.Abs(r.Dir), cmp.Or(configured, usual))
	}
	// Git, too, goes on without a rule file that it cannot read.
	users, _ := os.ReadFile(r.rules.excludesFile)
	owners, _ := os.ReadFile(filepath.Join(r.Real.CommonDir, excludeFile))
	text := string(users) + "\n" + strings.TrimPrefix(string(owners), "\uFEFF")
	c.mu.Lock()
	defer c.mu.Unlock()
	if text == r.rules.outsideText {
		return false, nil
	}
	r.rules.outsideText, r.rules.outside = text, pattern.ParseFile(text)
	clear(r.rules.ignoredDirs)
	return true, nil
}
