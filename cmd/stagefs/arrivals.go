package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"stagefs/control"
)

// Where the lists of commits are cut for people. JSON has more.
const (
	mostCommitsShown = 20
	mostPathsShown   = 40
)

func repositoryName(repository control.Repository) string {
	if repository.Path == "." {
		return "git"
	}
	return "git in " + repository.Path.Display()
}

// describeCommits lists the commits that arrive, under the branches that have them.
func describeCommits(p *page, repository control.Repository, landed bool) {
	seeAll := "`stagefs diff --commits`"
	if landed {
		seeAll = "`git log --all --patch`"
	}
	seeAll = p.reader.Complete(seeAll)
	if repository.Arrivals == nil { // an older daemon
		if repository.NewCommits > 0 {
			p.linef("%s: %s", repositoryName(repository), count(repository.NewCommits, "new commit"))
		}
		return
	}
	var headings []string
	under := map[string][]control.ArrivingCommit{}
	for _, commit := range repository.Commits {
		heading := whereCommitArrives(commit)
		if under[heading] == nil {
			headings = append(headings, heading)
		}
		under[heading] = append(under[heading], commit)
	}
	for _, heading := range headings {
		commits := under[heading]
		total := len(commits)
		if len(headings) == 1 {
			total = repository.NewCommits
		}
		p.linef("%s: %s on %s", repositoryName(repository), count(total, "new commit"), heading)
		for _, commit := range commits[:min(len(commits), mostCommitsShown)] {
			p.linef("  %.10s  %.120s  (%s)", commit.ID, commit.Subject, pathsOfCommit(commit))
		}
		if total > mostCommitsShown {
			p.linef("  and %d more; %s has them all", total-mostCommitsShown, seeAll)
		}
	}
	if older := repository.NewCommits - len(repository.Commits); older > 0 && len(headings) > 1 {
		p.linef("%s: %s; %s has them all", repositoryName(repository), count(older, "older commit"), seeAll)
	}
	if len(repository.Unseen) > 0 {
		p.linef("In those commits, but not in the pending diff; see %s:", seeAll)
		p.reasons(repository.Unseen[:min(len(repository.Unseen), mostPathsShown)])
	}
	if repository.UnseenCount > mostPathsShown {
		p.linef("  and %d more", repository.UnseenCount-mostPathsShown)
	}
}

func whereCommitArrives(commit control.ArrivingCommit) string {
	tag, isTag := strings.CutPrefix(commit.Ref, "refs/tags/")
	where := cmp.Or(commit.Branch, "a detached HEAD")
	switch {
	case isTag:
		return "the tag " + tag
	case strings.HasPrefix(commit.Ref, "refs/stagefs"):
		return where + ", kept aside as " + commit.Ref
	case commit.Branch == "" && commit.Ref != "HEAD":
		return commit.Ref
	}
	return where
}

func pathsOfCommit(commit control.ArrivingCommit) string {
	const most = 3
	if commit.PathCount == 0 || commit.PathCount > most {
		return count(commit.PathCount, "path")
	}
	names := make([]string, len(commit.Paths))
	for i, path := range commit.Paths {
		names[i] = path.Display()
	}
	return strings.Join(names, ", ")
}

// describeOutlook says what else a commit would do to a repository, and what would stop it.
func describeOutlook(p *page, repository control.Repository) {
	if repository.Arrivals == nil {
		return
	}
	var others []string
	for _, move := range repository.Refs {
		listed := slices.ContainsFunc(repository.Commits, func(commit control.ArrivingCommit) bool { return commit.Ref == move.Name })
		if move.Name == "HEAD" {
			branch, onBranch := strings.CutPrefix(move.New, "refs/heads/")
			if !onBranch {
				branch = fmt.Sprintf("the commit %.10s", move.New)
			}
			p.linef("%s: commit switches the real tree to %s", repositoryName(repository), branch)
		} else if !listed {
			others = append(others, move.Name)
		}
	}
	if others != nil {
		p.linef("%s: commit sets %s", repositoryName(repository), listSome(others))
	}
	if len(repository.TakenBack) > 0 {
		p.linef("Commit refuses these; `stagefs commit --no-git` lands the files alone:")
		p.reasons(repository.TakenBack)
	}
	if repository.Problem != "" {
		p.linef("%s: cannot land, though `stagefs commit --no-git` lands the files: %s", repositoryName(repository), repository.Problem)
	}
}
