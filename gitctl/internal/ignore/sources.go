package ignore

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"stagefs/gitctl/internal/hooks"
	"stagefs/gitctl/internal/repo"
	"stagefs/gitctl/internal/settings"
)

// sources is what the answers in one work tree depend on, apart from its .gitignore files.
type sources struct {
	tree workTree
	// files has the settings and the rule files outside the work tree.
	files []string
	// rules and indexes describe those files and the indexes as they were last seen.
	rules, indexes string
	// tracked says of each path that a pattern picks whether an index has it. The queries have no answer.
	tracked map[query]bool
	hooks   hooks.Setting
}

func (b *batch) sourcesOf(ctx context.Context, dir string) (_ *sources, err error) {
	s := &sources{tree: workTree{dir: dir}, tracked: map[query]bool{}}
	if repository, ok := b.workspace.At(dir); ok {
		s.tree.real = &repository
	}
	if s.files, err = settings.IgnoreSources(ctx, s.tree.real); err != nil {
		return nil, err
	}
	s.rules, s.indexes = s.stateOfRules(b), s.stateOfIndexes(b)
	if s.tree.real != nil {
		s.hooks, err = hooks.SettingOf(ctx, b.workspace, *s.tree.real)
	}
	return s, err
}

func (s *sources) noteMatches(tree *workTree) {
	for _, q := range tree.matched {
		s.tracked[query{path: q.path, dir: q.dir}] = !*q.answer
	}
}

// recheck returns the paths of the workspace at and below which the answers may have changed.
func (s *sources) recheck(ctx context.Context, b *batch) (stale []string) {
	// The settings of any repository can put its hooks anywhere.
	if s.stateOfRules(b) != s.rules || s.tree.real != nil && s.hooks.Relinked(b.workspace, *s.tree.real) {
		return []string{"."}
	}
	state := s.stateOfIndexes(b)
	if state == s.indexes {
		return nil
	}
	s.indexes, stale = state, s.hooks.Dirs()
	if len(s.tracked) == 0 {
		return stale
	}
	indexes, err := b.readIndexes(ctx, &s.tree)
	if err != nil {
		return append(stale, s.tree.dir)
	}
	for q, wasTracked := range s.tracked {
		if q.trackedIn(indexes) != wasTracked {
			stale = append(stale, path.Join(s.tree.dir, q.path))
			delete(s.tracked, q)
		}
	}
	return stale
}

func (s *sources) stateOfRules(b *batch) string {
	var state strings.Builder
	repository, isReal := b.workspace.At(s.tree.dir)
	fmt.Fprintln(&state, isReal, repository.GitDir, repository.CommonDir)
	if !isReal {
		excludes, _ := b.viewCommonDir(s.tree.dir).Read("info/exclude")
		fmt.Fprintf(&state, "%t %q\n", b.viewGitDir(s.tree.dir).Has("HEAD"), excludes)
	}
	for _, file := range s.files {
		var content []byte
		// Reading a FIFO would hang. What cannot be read counts as empty, as it does for git.
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			content, _ = os.ReadFile(file)
		}
		fmt.Fprintf(&state, "%d %s", len(content), content)
	}
	return state.String()
}

func (s *sources) stateOfIndexes(b *batch) string {
	state := stateOfIndex(b.viewGitDir(s.tree.dir))
	if s.tree.real != nil {
		state += stateOfIndex(repo.Disk(s.tree.real.GitDir))
	}
	return state
}

// stateOfIndex goes by the checksum at the end of the file, and by its time, since git can be told to
// leave the checksum out.
func stateOfIndex(gitDir repo.Dir) string {
	info, _ := gitDir.Stat("index")
	if info == nil {
		return ""
	}
	var checksum [32]byte
	_ = gitDir.Stream("index", func(file io.Reader) error { // one that cannot be read has none
		_, err := file.(io.ReaderAt).ReadAt(checksum[:], max(0, info.Size()-int64(len(checksum))))
		return err
	})
	return fmt.Sprintln(info.Size(), info.ModTime().UnixNano(), checksum)
}

// stateOfRealDir changes when a real directory gets or loses a name, or its rules change.
func (b *batch) stateOfRealDir(dir string) string {
	onDisk := repo.Disk(filepath.Join(b.workspace.Root, dir))
	info, _ := onDisk.Stat(".")
	if info == nil {
		return ""
	}
	rules, _ := onDisk.Read(".gitignore")
	return fmt.Sprint(info.ModTime().UnixNano(), " ", rules)
}
