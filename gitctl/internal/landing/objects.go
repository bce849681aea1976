package landing

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
)

var (
	looseObject  = regexp.MustCompile(`^objects/[0-9a-f]{2}/[0-9a-f]{38,62}$`)
	packFile     = regexp.MustCompile(`^objects/pack/[^./][^/]*\.(pack|idx)$`)
	promisorFile = regexp.MustCompile(`^objects/pack/[^./][^/]*\.promisor$`)
	lfsObject    = regexp.MustCompile(`^lfs/objects/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{64}$`)
)

// stagedMatching leaves out the files that the session removed.
func (s *survey) stagedMatching(pattern *regexp.Regexp) []string {
	return slices.DeleteFunc(slices.Clone(s.staged), func(file string) bool { return !pattern.MatchString(file) || !s.view.dir.Has(file) })
}

// copyObjects puts the session's objects in the view's shadow.
func (s *survey) copyObjects() error {
	if s.holdsSessionObjects {
		return nil
	}
	s.holdsSessionObjects = true
	return s.view.dir.Copy(s.view.shadow.Dir, slices.Concat(s.stagedMatching(looseObject), s.stagedMatching(packFile))...)
}

// importObjects adds to the real repository every object that only the session has, reachable or
// not. They pass through index-pack, which names each by its content, so a damaged or forged file
// cannot take the place of a real object.
func (s *survey) importObjects(ctx context.Context) error {
	target := intent.Durable(s.real.Git())
	// What a partial clone fetched must stay marked, or the objects that it leaves out count as lost.
	for _, marker := range s.stagedMatching(promisorFile) {
		err := s.view.dir.Stream(strings.TrimSuffix(marker, "promisor")+"pack", func(pack io.Reader) error {
			return target.Stream(ctx, pack, nil, "index-pack", "--stdin", "--promisor")
		})
		if err != nil {
			return err
		}
	}
	listing, err := s.view.shadow.Git.Output(ctx, "", "cat-file", "--batch-all-objects", "--batch-check=%(objectname)", "--unordered")
	if err != nil {
		return err
	}
	// The base's shadow has no objects of its own. In the real repository, asking could start a fetch.
	missing, err := repo.Missing(ctx, s.base.shadow.Borrowing(s.real.CommonDir), gitcmd.Split(listing, "\n"))
	// Git answers for the empty tree whether it has it or not, but fsck does not.
	if emptyTree := s.format.EmptyID("tree"); strings.Contains(listing, emptyTree) {
		missing = append(missing, emptyTree)
	}
	if err != nil || missing == nil {
		return err
	}
	_, err = target.Feed(ctx, func(pack io.Writer) error {
		return s.view.shadow.Git.WithConfig("core.bigFileThreshold=16m").Stream(ctx, strings.NewReader(gitcmd.Join(missing, "\n")), pack,
			"pack-objects", "--stdout", "--quiet", "--delta-base-offset")
	}, "index-pack", "--stdin")
	return err
}

// checkComplete makes sure that the real repository has all that the plan will refer to.
func (s *survey) checkComplete(ctx context.Context, plan intent.Repository) error {
	var ids []string
	for _, move := range plan.Refs {
		ids = append(ids, move.New)
	}
	for _, w := range plan.Worktrees {
		if w.New.Commit != "" {
			ids = append(ids, w.New.Commit)
		}
		for _, change := range w.Index {
			for _, entry := range change.New {
				if entry.Mode != repo.ModeSubmodule && !entry.SkipWorktree {
					ids = append(ids, entry.ID)
				}
			}
		}
	}
	if ids == nil {
		return nil
	}
	return s.real.Git().Run(ctx, gitcmd.Join(ids, "\n"), "rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin", "--not", "--all")
}

func (s *survey) importLFS() error {
	for _, file := range s.stagedMatching(lfsObject) {
		if repo.Disk(s.real.CommonDir).Has(file) {
			continue
		}
		// Git LFS clears that directory of what an interrupted import leaves.
		draft := filepath.Join(s.real.CommonDir, "lfs/tmp", "stagefs-"+path.Base(file))
		target := filepath.Join(s.real.CommonDir, file)
		err := s.view.dir.Stream(file, func(content io.Reader) error {
			defer os.Remove(draft)
			sum := sha256.New()
			if err := repo.WriteFile(draft, io.TeeReader(content, sum), 0o666); err != nil {
				return err
			}
			if fmt.Sprintf("%x", sum.Sum(nil)) != path.Base(file) {
				return fmt.Errorf("%s does not have the content that its name promises", file)
			}
			if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
				return err
			}
			return repo.Publish(draft, target)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// shallowCommits returns the commits at which the history of any of the git directories is cut off.
func shallowCommits(gitDirs ...repo.Dir) ([]string, error) {
	var commits []string
	for _, gitDir := range gitDirs {
		content, err := gitDir.Read("shallow")
		if err != nil {
			return nil, err
		}
		for _, id := range strings.Fields(content) {
			if repo.IsID(id) {
				commits = append(commits, id)
			}
		}
	}
	slices.Sort(commits)
	return slices.Compact(commits), nil
}

// importShallow follows a session that fetched with a depth. The list of cut-off commits only
// describes which objects are there, so it moves with the objects and undo leaves it. It never
// hides history that the real repository has.
func (s *survey) importShallow(ctx context.Context) error {
	if !s.touched("shallow") {
		return nil
	}
	inView, err := shallowCommits(s.view.dir)
	if err != nil {
		return err
	}
	inReal, err := shallowCommits(repo.Disk(s.real.CommonDir))
	if err != nil {
		return err
	}
	git := s.base.shadow.Borrowing(s.real.CommonDir)
	var cut []string
	for _, id := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(inView, inReal)))) {
		_, cutInView := slices.BinarySearch(inView, id)
		if _, cutInReal := slices.BinarySearch(inReal, id); cutInView != cutInReal {
			parents, err := git.Output(ctx, "", "rev-parse", id+"^@")
			if err != nil {
				return err
			}
			if missing, err := repo.Missing(ctx, git, strings.Fields(parents)); err != nil {
				return err
			} else if missing == nil {
				continue
			}
		}
		cut = append(cut, id)
	}
	file := filepath.Join(s.real.CommonDir, "shallow")
	switch {
	case slices.Equal(cut, inReal):
		return nil
	case cut == nil:
		return os.Remove(file)
	}
	draft := file + "_stagefs" // git prune clears files named shallow_*
	if err := os.WriteFile(draft, []byte(gitcmd.Join(cut, "\n")), 0o666); err != nil {
		return err
	}
	return repo.Publish(draft, file)
}
