package control

import (
	"context"
	"time"
)

// SessionParams are the parameters of a method that takes only a session.
type SessionParams struct {
	Session string `json:"session,omitempty"`
}

// Session describes a session.
type Session struct {
	Name    string    `json:"name"`
	Mode    string    `json:"mode"`
	Created time.Time `json:"created"`
	// DiskBytes is the size of its staged content, without history.
	DiskBytes int64 `json:"disk_bytes"`
	// HistoryBytes is the size of the content that only its history has.
	HistoryBytes int64 `json:"history_bytes"`
	Runs         int   `json:"runs"`
	// Branch and From are empty for a live session.
	Branch string `json:"branch,omitempty"`
	From   string `json:"from,omitempty"`
	// Mount is empty unless the session is mounted.
	Mount Path `json:"mount"`
	// MountLasts is unset for a mount that goes by itself soon after its last run.
	MountLasts bool `json:"mount_lasts,omitempty"`
	// SessionFacts is nil in a brief list.
	*SessionFacts
}

// Sessions is the result of session.list.
type Sessions struct {
	Sessions List[Session] `json:"sessions"`
}

// Sessions calls session.list.
func (c *Client) Sessions(ctx context.Context) (Sessions, error) {
	return call[Sessions](ctx, c, "session.list", None{})
}

// SessionResult names the session that a method made or removed.
type SessionResult struct {
	Session string `json:"session"`
}

// CreateSession calls session.create.
func (c *Client) CreateSession(ctx context.Context, params SessionParams) (SessionResult, error) {
	return call[SessionResult](ctx, c, "session.create", params)
}

// ForkParams are the parameters of session.fork.
type ForkParams struct {
	From string `json:"from,omitempty"`
	To   string `json:"to"`
}

// ForkSession calls session.fork.
func (c *Client) ForkSession(ctx context.Context, params ForkParams) (SessionResult, error) {
	return call[SessionResult](ctx, c, "session.fork", params)
}

// RemoveParams are the parameters of session.remove.
type RemoveParams struct {
	Session string `json:"session,omitempty"`
	// Force drops pending changes that git does not ignore.
	Force bool `json:"force,omitempty"`
	// DryRun removes nothing, and answers with the session's Losses.
	DryRun bool `json:"dry_run,omitempty"`
	// Expect, if set, is the digest of those. A session that has changed since is not removed.
	Expect string `json:"expect,omitempty"`
}

// RemoveSession calls session.remove.
func (c *Client) RemoveSession(ctx context.Context, params RemoveParams) (SessionResult, error) {
	return call[SessionResult](ctx, c, "session.remove", params)
}

// MountParams are the parameters of session.mount.
type MountParams struct {
	Session string `json:"session,omitempty"`
	// From and Branch ask for a branch session, as in CreateParams.
	From   string `json:"from,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Dir is an absolute path. If it is empty, the daemon chooses.
	Dir        Path `json:"dir,omitempty"`
	AllowOther bool `json:"allow_other,omitempty"`
}

// Mount describes a session's mount.
type Mount struct {
	Session    string `json:"session"`
	Path       Path   `json:"path"`
	AllowOther bool   `json:"allow_other"`
	// Lasting is unset for a mount that goes by itself soon after its last run.
	Lasting bool `json:"lasting"`
	Runs    int  `json:"runs"`
}

// MountResult is the result of session.mount.
type MountResult struct {
	Mount
	// UnstagedDirs are git directories outside the workspace. Writes to them are not staged.
	UnstagedDirs List[Path] `json:"unstaged_dirs"`
	// LostIncludes are files of git settings that apply at the project's path, and not at the mount's.
	LostIncludes List[GitInclude] `json:"lost_includes"`
}

// GitInclude is a file that an includeIf section of git's configuration brings in.
type GitInclude struct {
	Condition string `json:"condition"`
	File      Path   `json:"file"`
}

// Mount calls session.mount.
func (c *Client) Mount(ctx context.Context, params MountParams) (MountResult, error) {
	return call[MountResult](ctx, c, "session.mount", params)
}

// UnmountResult is the result of session.unmount.
type UnmountResult struct {
	Session string `json:"session"`
	// Path is empty if the session was not mounted.
	Path Path `json:"path"`
}

// Unmount calls session.unmount.
func (c *Client) Unmount(ctx context.Context, params SessionParams) (UnmountResult, error) {
	return call[UnmountResult](ctx, c, "session.unmount", params)
}

// UseSession calls session.use. Later calls on this connection that name no session act on this one.
func (c *Client) UseSession(ctx context.Context, session string) error {
	_, err := call[None](ctx, c, "session.use", SessionParams{Session: session})
	return err
}
