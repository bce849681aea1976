package main

import "stagefs/control"

// describePublished words the result of commit --branch with no message.
func describePublished(p *page, result control.CommitResult, dryRun bool) {
	switch {
	case len(result.Git) == 0:
		p.linef("The branch %s has the session's commits already.", result.Branch)
	case dryRun:
		p.linef("Would put the branch %s at %.12s.", result.Branch, result.Commit)
	default:
		p.linef("The branch %s is at %.12s; `stagefs undo` takes that back. The real tree and the session are as they were.", result.Branch, result.Commit)
	}
	for _, repository := range result.Git {
		describeCommits(p, repository, false)
	}
	p.notes(result.Notes)
	if dryRun {
		p.linef("Digest: %s", result.Digest)
	}
}
