package control

import (
	"context"
	"time"
)

// GitLogParams are the parameters of git.log.
type GitLogParams struct {
	GitParams
	// Ref defaults to HEAD, and Limit to 100.
	Ref   Path   `json:"ref,omitempty"`
	Skip  int    `json:"skip,omitempty"`
	Limit int    `json:"limit,omitempty"`
	Paths []Path `json:"paths,omitzero"`
}

// GitLog is the result of git.log.
type GitLog struct {
	Commits List[GitCommit] `json:"commits"`
	HasMore bool            `json:"has_more"`
}

// GitCommit describes a commit.
type GitCommit struct {
	ID        string       `json:"id"`
	Parents   List[string] `json:"parents"`
	Author    GitSignature `json:"author"`
	Committer GitSignature `json:"committer"`
	Subject   string       `json:"subject"`
	Message   string       `json:"message"`
}

// GitSignature says who did something, and when.
type GitSignature struct {
	Name  string    `json:"name"`
	Email string    `json:"email"`
	Time  time.Time `json:"time"`
}

// GitLog calls git.log.
func (c *Client) GitLog(ctx context.Context, params GitLogParams) (GitLog, error) {
	return call[GitLog](ctx, c, "git.log", params)
}

// GitShowParams are the parameters of git.show.
type GitShowParams struct {
	GitParams
	// Ref defaults to HEAD.
	Ref Path `json:"ref,omitempty"`
	GitDiffFormat
	// Path asks for a file instead of the diff. MaxBytes defaults to 1 MiB.
	Path     Path `json:"path,omitempty"`
	Offset   int  `json:"offset,omitempty"`
	MaxBytes int  `json:"max_bytes,omitempty"`
}

// GitShow is the result of git.show. It has File if a path was asked for, and else Files.
type GitShow struct {
	Commit GitCommit         `json:"commit"`
	Files  List[GitFileDiff] `json:"files"`
	File   *GitFile          `json:"file,omitempty"`
}

// GitFile is a part of a file as a commit stores it.
type GitFile struct {
	Content string `json:"content"`
	// Encoding is "utf8", or "base64" for a binary file and for any other bytes.
	Encoding  string `json:"encoding"`
	Size      int64  `json:"size"`
	Binary    bool   `json:"binary"`
	Truncated bool   `json:"truncated"`
}

// GitShow calls git.show.
func (c *Client) GitShow(ctx context.Context, params GitShowParams) (GitShow, error) {
	return call[GitShow](ctx, c, "git.show", params)
}
