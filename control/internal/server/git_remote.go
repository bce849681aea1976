package server

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"os"
	"strings"

	"stagefs/control"
	"stagefs/gitctl"
)

func (c *conn) gitClone(ctx context.Context, params control.GitCloneParams) (control.GitHead, error) {
	depth, err := gitNumber("depth", params.Depth, 0, math.MaxInt32)
	if err != nil {
		return control.GitHead{}, err
	}
	if params.URL == "" {
		return control.GitHead{}, invalidf("git.clone needs url")
	}
	return inGitView(ctx, c, params.GitParams, func(view gitctl.View, dir string) (control.GitHead, error) {
		head, err := view.Clone(ctx, dir, gitctl.CloneOptions{
			URL: string(params.URL), Branch: string(params.Branch), Depth: depth, Credentials: (*gitctl.Credentials)(params.Credentials),
		})
		return wireHead(head), err
	})
}

func gitRemote(name control.Path, credentials *control.GitCredentials) gitctl.RemoteOptions {
	return gitctl.RemoteOptions{Remote: string(name), Credentials: (*gitctl.Credentials)(credentials)}
}

func (c *conn) gitFetch(ctx context.Context, params control.GitFetchParams) (control.GitFetch, error) {
	return inRepository(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitFetch, error) {
		fetched, err := repository.Fetch(ctx, gitRemote(params.Remote, params.Credentials), params.Prune)
		return wireFetch(fetched), err
	})
}

func wireFetch(fetched gitctl.Fetched) control.GitFetch {
	return control.GitFetch{
		Remote: control.Path(fetched.Remote), Updated: convert(fetched.Updated, wireRefUpdate), Refused: convert(fetched.Refused, wireRefUpdate),
	}
}

func wireRefUpdate(update gitctl.RefUpdate) control.GitRefUpdate {
	return control.GitRefUpdate{Ref: control.Path(update.Ref), Old: update.Old, New: update.New}
}

func (c *conn) gitPull(ctx context.Context, params control.GitPullParams) (control.GitPull, error) {
	return inWholeWorkTree(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitPull, error) {
		pulled, err := repository.Pull(ctx, gitRemote(params.Remote, params.Credentials), string(params.Branch))
		return control.GitPull{GitFetch: wireFetch(pulled.Fetched), GitHead: wireHead(pulled.Head), Moved: pulled.Moved}, err
	})
}

func (c *conn) gitPush(ctx context.Context, params control.GitPushParams) (control.GitPush, error) {
	if err := c.checkRemoteWrites(); err != nil {
		return control.GitPush{}, err
	}
	return inRepository(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitPush, error) {
		pushed, err := repository.Push(ctx, gitctl.PushOptions{
			Options: gitRemote(params.Remote, params.Credentials), Ref: string(params.Ref), Force: params.Force, SetUpstream: params.SetUpstream,
		})
		return control.GitPush{Remote: control.Path(pushed.Remote), GitRefUpdate: wireRefUpdate(pushed.Update)}, err
	})
}

func (c *conn) gitDeleteRemoteBranch(ctx context.Context, params control.GitDeleteBranchParams) (control.GitRef, error) {
	if err := c.checkRemoteWrites(); err != nil {
		return control.GitRef{}, err
	}
	return inRepository(ctx, c, params.GitParams, func(repository gitctl.Repository) (control.GitRef, error) {
		target, err := repository.DeleteRemoteBranch(ctx, gitRemote(params.Remote, params.Credentials), string(params.Name), params.Force)
		return control.GitRef{Name: params.Name, Target: target}, err
	})
}

// withoutCredentials returns a call's parameters as a host may show them to a person, or log them.
func withoutCredentials(params json.RawMessage) json.RawMessage {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(params, &members) // bad parameters are the call's failure
	all := len(members)
	maps.DeleteFunc(members, func(name string, _ json.RawMessage) bool { return strings.EqualFold(name, "credentials") })
	if len(members) < all {
		params, _ = json.Marshal(members) // they were JSON a moment ago
	}
	return params
}

// checkRemoteWrites reads the settings that the daemon's own environment names: a caller's could
// name a file that the caller wrote.
func (s *Server) checkRemoteWrites() error {
	loaded, err := s.loadSettings(os.Environ())
	if err == nil && loaded.AllowRemoteWrites {
		return nil
	}
	message := "a change to a remote cannot be staged or undone, and your settings do not allow one; nothing was sent"
	if err != nil {
		message += "\n" + err.Error()
	}
	return control.NewError(control.Rejected, message, "Set `allow_remote_writes = true` in your own ~/.config/stagefs/config.toml.")
}
