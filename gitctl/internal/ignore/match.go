package ignore

import (
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/repo"
)

// maxPath leaves room below PATH_MAX for the name of a rule file.
const maxPath = 4000

// request is the record by which git is asked about a path, and with which it answers. git can open
// nothing past maxPath, and complains of each directory there, so those are left out.
func request(file string) string {
	if len(file) > maxPath {
		dir, name := path.Split(file)
		if name == probe {
			dir, name = path.Split(path.Clean(dir))
			name += "/" + probe
		}
		file = dir[:strings.LastIndexByte(dir[:min(len(dir), max(0, maxPath-len(name)))], '/')+1] + name
	}
	return "./" + file
}

// ignoredRequests returns those of the requests that git ignores. It does without --verbose, with
// which git crashes in deep directories.
func ignoredRequests(ctx context.Context, git gitcmd.Git, requests []string) (map[string]bool, error) {
	// In this order git reads the rules of each directory once.
	input := gitcmd.Join(slices.Sorted(slices.Values(requests)), "\x00")
	out, err := git.WithEnv("GIT_FLUSH=0").Output(ctx, input, "check-ignore", "--no-index", "--stdin", "-z")
	if err != nil && gitcmd.ExitCode(err) != 1 {
		return nil, err
	}
	ignored := map[string]bool{}
	for _, reply := range gitcmd.Split(out, "\x00") {
		ignored[reply] = true
	}
	return ignored, nil
}

// probe stands in for a directory, which git tells from a file only by looking at the disk. Every
// rule file ends by exempting this name, so DIR/probe is ignored exactly when DIR is.
const probe = "stagefs-probe-7f3a9c"

// match runs the queries against a skeleton of the view that holds only its rule files. It returns
// those that need another round, because their file has the name of a directory in this skeleton.
func (b *batch) match(ctx context.Context, tree *workTree, queries []query) (later []query, err error) {
	shadow, err := b.workspace.NewShadow(repo.Format{})
	if err != nil {
		return nil, err
	}
	defer shadow.Remove()
	frame := skeleton{root: filepath.Join(shadow.Dir, "tree"), made: map[string]bool{}}
	if err := b.build(frame, tree, queries); err != nil {
		return nil, err
	}
	git, err := b.gitFor(ctx, tree, shadow, frame.root)
	if err != nil {
		return nil, err
	}

	var now []query
	var requests []string
	for _, q := range queries {
		switch {
		case q.dir:
			now, requests = append(now, q), append(requests, request(q.path+"/"+probe))
		case frame.made[q.path]:
			later = append(later, q)
		default:
			now, requests = append(now, q), append(requests, request(q.path))
		}
	}
	ignored, err := ignoredRequests(ctx, git, requests)
	for i, q := range now {
		*q.answer = ignored[requests[i]]
	}
	return later, err
}

type skeleton struct {
	root string
	made map[string]bool
}

func (s skeleton) mkdir(dir string) error {
	if s.made[dir] {
		return nil
	}
	if dir != "." {
		if err := s.mkdir(path.Dir(dir)); err != nil {
			return err
		}
	}
	s.made[dir] = true
	return os.Mkdir(filepath.Join(s.root, dir), 0o700)
}

func (b *batch) build(frame skeleton, tree *workTree, queries []query) error {
	parents := map[string]bool{}
	for _, q := range queries {
		for dir := path.Dir(q.path); !parents[dir]; dir = path.Dir(dir) {
			parents[dir] = true
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(parents)) {
		var rules string
		if source, ok := b.rulesIn(path.Join(tree.dir, dir)); ok {
			// Git, too, goes on without a rule file that it cannot read.
			rules, _ = source.Read(".gitignore")
		}
		if rules == "" && dir != "." {
			continue
		}
		err := frame.mkdir(dir)
		if err == nil {
			err = os.WriteFile(filepath.Join(frame.root, dir, ".gitignore"), []byte(rules+"\n!"+probe+"\n"), 0o600)
		}
		// Leave out a path too long for git to open, and what is in a directory named .gitignore.
		isErr := func(errno error) bool { return errors.Is(err, errno) }
		if err != nil && !slices.ContainsFunc([]error{syscall.ENAMETOOLONG, syscall.EEXIST, syscall.ENOTDIR}, isErr) {
			return err
		}
	}
	return nil
}

// gitFor adds the rules that lie outside the work tree.
func (b *batch) gitFor(ctx context.Context, tree *workTree, shadow *repo.Shadow, workTree string) (gitcmd.Git, error) {
	if tree.real == nil {
		git := repo.Repository{GitDir: shadow.Dir}.GitIn(workTree)
		return git, b.viewCommonDir(tree.dir).Copy(shadow.Dir, "info/exclude")
	}
	git := tree.real.GitIn(workTree)
	excludes, err := git.Lookup(ctx, "config", "--type=path", "--get", "core.excludesFile")
	if excludes != "" {
		git = git.WithConfig("core.excludesFile=" + repo.Resolve(tree.real.WorkTree, excludes))
	}
	return git, err
}
