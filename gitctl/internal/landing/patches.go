package landing

import (
	"context"
	"crypto/rand"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/patch"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// PatchRequest picks among the commits that arrive.
type PatchRequest struct {
	// Paths, in the workspace, limit each commit to what it changes at or below them.
	Paths []string
	// ID picks the commits whose names start with it.
	ID       string
	StatOnly bool
}

// CommitPatch is one commit with what it changes. Its paths are relative to the workspace.
type CommitPatch struct {
	ID, Branch, Author, Date, Message string
	Patch                             string
	Files                             []patch.Stat
}

// Patches calls emit for each commit that arrives, newest first in each repository.
func Patches(ctx context.Context, indexes *repo.Indexes, state overlaystore.GitState, request PatchRequest, emit func(CommitPatch) error) error {
	groups := groupStaged(indexes.Workspace, state.Staged)
	for _, dir := range slices.Sorted(maps.Keys(groups)) {
		err := withSurvey(ctx, indexes, state, dir, groups[dir], func(s *survey) error { return s.patches(ctx, request, emit) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) patches(ctx context.Context, request PatchRequest, emit func(CommitPatch) error) error {
	h, err := s.readNewHistory(ctx)
	if err != nil {
		return err
	}
	rest := slices.DeleteFunc(h.commits, func(commit *newCommit) bool { return !strings.HasPrefix(commit.id, request.ID) })
	for len(rest) > 0 && err == nil {
		// One run of git takes a few commits whose paths lie in the same work tree.
		const mostAtOnce = 64
		count := 1
		for count < min(len(rest), mostAtOnce) && rest[count].line.dir == rest[0].line.dir {
			count++
		}
		err, rest = s.emitPatches(ctx, rest[:count], request, emit), rest[count:]
	}
	return err
}

func (s *survey) emitPatches(ctx context.Context, commits []*newCommit, request PatchRequest, emit func(CommitPatch) error) error {
	dir := commits[0].line.dir
	pathspecs, found := pathspecsIn(dir, request.Paths)
	if !found {
		return nil
	}
	// The mark cannot occur in a message or a file.
	mark := rand.Text()
	run := func(options ...string) (map[string]string, error) {
		git, input, args := s.log(commits, slices.Concat(options, []string{"--find-renames", "--full-history", "--"}, pathspecs)...)
		out, err := git.WithEnv("GIT_LITERAL_PATHSPECS=1").Output(ctx, input, args...)
		byID := map[string]string{}
		for _, record := range strings.Split(out, mark+"commit ")[1:] {
			id, rest, _ := strings.Cut(record, mark)
			byID[id] = rest
		}
		return byID, err
	}
	start := "--format=" + mark + "commit %H" + mark
	described, err := run(start+strings.Join([]string{"%an <%ae>", "%ad", "%B", ""}, mark), "--numstat", "-z", "-c")
	var patches map[string]string
	if err == nil && !request.StatOnly {
		inDir := strings.TrimPrefix(dir+"/", "./")
		patches, err = run(start, "--patch", "--cc", "--no-ext-diff", "--no-textconv", "--src-prefix=a/"+inDir, "--dst-prefix=b/"+inDir)
	}
	for _, commit := range commits {
		fields := strings.Split(described[commit.id], mark)
		if len(fields) != 4 || err != nil {
			continue // it changes none of the paths
		}
		err = emit(CommitPatch{
			ID: commit.id, Branch: commit.line.branch(), Author: fields[0], Date: fields[1], Message: strings.TrimRight(fields[2], "\n"),
			Patch: strings.TrimLeft(patches[commit.id], "\n"), Files: parseStats(dir, fields[3]),
		})
	}
	return err
}

// pathspecsIn turns paths of the workspace into those of a work tree, and says whether any lies there.
func pathspecsIn(dir string, paths []string) (pathspecs []string, found bool) {
	for _, name := range paths {
		if _, holdsDir := repo.Below(name, dir); holdsDir || name == dir {
			return nil, true
		}
		if below, inside := repo.Below(dir, name); inside {
			pathspecs = append(pathspecs, below)
		}
	}
	return pathspecs, len(paths) == 0 || pathspecs != nil
}

// parseStats reads the records of --numstat -z. A rename's two names follow its counts.
func parseStats(dir, listing string) (stats []patch.Stat) {
	records := gitcmd.Split(listing, "\x00")
	for i := 0; i < len(records); i++ {
		fields := strings.SplitN(strings.TrimPrefix(records[i], "\n"), "\t", 3)
		if len(fields) != 3 {
			continue
		}
		stat := patch.Stat{Path: path.Join(dir, fields[2]), Binary: fields[0] == "-"}
		if fields[2] == "" {
			stat.OldPath, stat.Path = path.Join(dir, records[i+1]), path.Join(dir, records[i+2])
			i += 2
		}
		stat.Added, _ = strconv.Atoi(fields[0]) // "-" counts as none
		stat.Removed, _ = strconv.Atoi(fields[1])
		stats = append(stats, stat)
	}
	return stats
}
