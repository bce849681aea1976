package task

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"stagefs/gitctl/internal/repo"
)

// nextStep says how the branch goes on: to a remote if there is one, and else into From.
func (rv *review) nextStep(ctx context.Context) (string, error) {
	git, name := rv.top.Real.Git(), rv.target
	listing, err := git.Output(ctx, "", "config", "--list", "-z")
	if err != nil {
		return "", err
	}
	config := repo.ParseConfig(listing)
	var remotes []string
	for _, setting := range config {
		if remote, isURL := strings.CutSuffix(setting.Key, ".url"); isURL && strings.HasPrefix(remote, "remote.") {
			remotes = append(remotes, strings.TrimPrefix(remote, "remote."))
		}
	}
	preferred := []string{config.Get("branch." + name + ".pushremote"), config.Get("remote.pushdefault"), config.Get("branch." + name + ".remote"), "origin"}
	at := slices.IndexFunc(append(preferred, remotes...), func(remote string) bool { return slices.Contains(remotes, remote) })
	if at < 0 {
		return rv.nextMerge(ctx)
	}
	remote := append(preferred, remotes...)[at]
	pushed, err := resolve(ctx, git, remotePrefix+remote+"/"+name)
	if err != nil || pushed[0] == "" {
		return fmt.Sprintf("Next: `git push -u %q %q`", remote, name), err
	}
	if forward, err := isAncestor(ctx, git, pushed[0], rv.tip); err != nil || forward {
		return fmt.Sprintf("Next: `git push %q %q`", remote, name), err
	}
	return fmt.Sprintf("Next: `git push --force-with-lease %q %q`", remote, name), nil
}

func (rv *review) nextMerge(ctx context.Context) (string, error) {
	head, err := repo.ReadHead(ctx, repo.Disk(rv.top.Real.GitDir), rv.top.Real.Git(), nil)
	if from, isBranch := strings.CutPrefix(rv.spec.From, repo.BranchPrefix); isBranch && head.Ref != rv.spec.From && from != rv.target {
		return fmt.Sprintf("Next: `git switch %q`, then `git merge %q`", from, rv.target), err
	}
	return fmt.Sprintf("Next: `git merge %q`", rv.target), err
}
