package server

import (
	"context"

	"stagefs/control"
	"stagefs/gitctl"
)

func (c *conn) gitBranches(ctx context.Context, params control.GitParams) (control.GitBranches, error) {
	return inRepository(ctx, c, params, func(repository gitctl.Repository) (control.GitBranches, error) {
		branches, err := repository.Branches(ctx)
		return control.GitBranches{Branches: convert(branches, func(branch gitctl.Branch) control.GitBranch {
			return control.GitBranch{
				Name: control.Path(branch.Name), Commit: branch.Commit, Remote: branch.Remote, Current: branch.Current, Upstream: control.Path(branch.Upstream),
			}
		})}, err
	})
}

func (c *conn) gitTags(ctx context.Context, params control.GitParams) (control.GitTags, error) {
	return inRepository(ctx, c, params, func(repository gitctl.Repository) (control.GitTags, error) {
		tags, err := repository.Tags(ctx)
		return control.GitTags{Tags: convert(tags, func(tag gitctl.Tag) control.GitTag {
			return control.GitTag{
				Name: control.Path(tag.Name), Target: tag.Target, Annotated: tag.Tagger != nil, Message: tag.Message, Tagger: (*control.GitSignature)(tag.Tagger),
			}
		})}, err
	})
}

func (c *conn) gitCreateTag(ctx context.Context, params control.GitCreateTagParams) (control.GitRef, error) {
	return inRepository(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitRef, error) {
		target, err := repository.CreateTag(ctx, gitctl.TagOptions{Name: string(params.Name), Target: string(params.Target), Message: params.Message})
		return control.GitRef{Name: params.Name, Target: target}, err
	})
}

func (c *conn) gitDeleteBranch(ctx context.Context, params control.GitDeleteBranchParams) (control.GitRef, error) {
	if params.Remote != "" {
		return c.gitDeleteRemoteBranch(ctx, params)
	}
	if params.Credentials != nil {
		return control.GitRef{}, invalidf("credentials need remote")
	}
	return inRepository(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitRef, error) {
		target, err := repository.DeleteBranch(ctx, string(params.Name), params.Force)
		return control.GitRef{Name: params.Name, Target: target}, err
	})
}
