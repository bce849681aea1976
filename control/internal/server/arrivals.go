package server

import (
	"context"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

// wireRepositories joins what is known about each repository with what arrives in it.
func wireRepositories(repositories []overlaystore.Repository, all []overlaystore.Arrivals) control.List[control.Repository] {
	wired := convert(repositories, wireRepository)
	for _, arrivals := range all {
		at := slices.IndexFunc(wired, func(r control.Repository) bool { return string(r.Path) == arrivals.Repository })
		if at < 0 {
			at, wired = len(wired), append(wired, control.Repository{Path: control.Path(arrivals.Repository)})
		}
		wired[at].NewCommits = arrivals.NewCommits
		wired[at].Arrivals = &control.Arrivals{
			Commits: convert(arrivals.Commits, wireArrivingCommit),
			Refs:    convert(arrivals.Refs, func(move overlaystore.RefMove) control.RefMove { return control.RefMove(move) }),
			Unseen:  pathReasons(arrivals.Unseen), UnseenCount: arrivals.UnseenCount,
			TakenBack: pathReasons(arrivals.TakenBack), Problem: arrivals.Problem,
		}
	}
	return wired
}

func wireArrivingCommit(commit overlaystore.ArrivingCommit) control.ArrivingCommit {
	return control.ArrivingCommit{
		ID: commit.ID, Branch: commit.Branch, Ref: commit.Ref, Subject: commit.Subject, Paths: wirePaths(commit.Paths), PathCount: commit.PathCount,
	}
}

// patchOfCommits answers session.diff for the git commits that arrive.
func (s *Server) patchOfCommits(ctx context.Context, session *overlaystore.Session, paths []string, params control.DiffParams) (patch gitctl.Patch, err error) {
	if params.From != "" || params.Ignored {
		return patch, invalidf("the patches of commits have no starting point or ignored files to choose")
	}
	if strings.Trim(params.Commit, "0123456789abcdef") != "" {
		return patch, invalidf("%.80q is not the ID of a commit", params.Commit)
	}
	err = session.ReadGit(ctx, func(state overlaystore.GitState) (err error) {
		patch, err = s.git.Commits(ctx, state, gitctl.CommitsOptions{Paths: paths, ID: params.Commit, StatOnly: params.Stat})
		return err
	})
	return patch, err
}
