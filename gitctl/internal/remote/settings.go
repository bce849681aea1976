package remote

import (
	"cmp"
	"context"

	"stagefs/gitctl/internal/inview"
	"stagefs/gitctl/internal/repo"
	"stagefs/overlaystore"
)

// Options names a remote of a repository. The default is the current branch's, or else origin.
type Options struct {
	Remote      string
	Credentials *Credentials
}

// local is a repository about to talk to one of its remotes.
type local struct {
	*inview.Repository
	// config is all that git sees in the view, so it is the session's word.
	config repo.Config
	head   repo.Head
	remote string
}

func prepare(ctx context.Context, r *inview.Repository, remote string) (*local, error) {
	if _, err := r.ClassicConfig(ctx); err != nil {
		return nil, err
	}
	listing, err := r.Git().Output(ctx, "", "config", "--list", "-z")
	if err != nil {
		return nil, err
	}
	l := &local{Repository: r, config: repo.ParseConfig(listing)}
	l.head, err = r.Head(ctx)
	l.remote = cmp.Or(remote, l.ofBranch(l.head.Branch(), "remote"), "origin")
	return l, err
}

func (l *local) ofBranch(branch, key string) string {
	return l.config.Get("branch." + branch + "." + key)
}

func (l *local) refspecs() repo.Refspecs { return l.config.Refspecs(l.remote) }

func (l *local) connect(ctx context.Context, service string, given *Credentials) (*connection, error) {
	text := "." // the upstream is a branch of this same repository
	if l.remote != "." {
		if inview.CheckName(ctx, "remote", l.remote) != nil {
			// It may be a URL, with a password.
			return nil, cmp.Or(ctx.Err(), inview.Errorf(overlaystore.ErrInvalid, "remote must be the name of a remote, such as origin"))
		}
		if l.config.Get("remote."+l.remote+".url") == "" {
			return nil, inview.Errorf(overlaystore.ErrNotFound, "there is no remote %q", l.remote)
		}
		args := []string{"remote", "get-url"}
		if service == receivePack {
			args = append(args, "--push")
		}
		var err error
		if text, err = l.Git().Line(ctx, append(args, "--", l.remote)...); err != nil {
			return nil, err
		}
	}
	at, err := parseAddress(l.View.Workspace, l.Path, text)
	if err != nil {
		return nil, err
	}
	return connect(ctx, l.View, l.Path, at, service, given)
}
