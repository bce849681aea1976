package control

import (
	"context"
	"time"
)

// The limits of comments. The file must be text of up to MaxHunkFileBytes.
const (
	// MaxComments is the most that a session has open. Resolved ones make room, the oldest first.
	MaxComments = 500
	// MaxCommentBytes is the longest text.
	MaxCommentBytes = 8 << 10
	// MaxCommentFileLines is the longest file.
	MaxCommentFileLines = 250_000
)

// Comment is a reviewer's remark on some lines.
type Comment struct {
	ID int `json:"id"`
	// Path, Line and EndLine are where those lines are in the view now, or what has taken their place.
	Path    Path `json:"path"`
	Line    int  `json:"line"`
	EndLine int  `json:"end_line"`
	// OldLine is set if it is about lines that the session removed: where they began before the change.
	OldLine int    `json:"old_line,omitempty"`
	Text    string `json:"text"`
	// Code is the lines as they were then. CodeCut says that they went on.
	Code    Text `json:"code"`
	CodeCut bool `json:"code_cut,omitempty"`
	// Outdated: the lines have been rewritten or deleted since, or the removed ones have come back.
	Outdated bool      `json:"outdated"`
	Resolved bool      `json:"resolved"`
	Created  time.Time `json:"created"`
}

// CommentParams are the parameters of comments.add.
type CommentParams struct {
	Session string `json:"session,omitempty"`
	Path    Path   `json:"path"`
	// Line counts from 1. EndLine is the last, if there are several.
	Line    int    `json:"line"`
	EndLine int    `json:"end_line,omitempty"`
	Text    string `json:"text"`
	// Old counts the lines in the file as it was before the session's change. A deleted file implies it.
	Old bool `json:"old,omitempty"`
	// Shown, if set, is the lines as the reviewer saw them. If they have moved since, the comment goes to
	// the nearest place that has them; if they have gone, it is a conflict.
	Shown Text `json:"shown,omitempty"`
}

// AddComment calls comments.add.
func (c *Client) AddComment(ctx context.Context, params CommentParams) (Comment, error) {
	return call[Comment](ctx, c, "comments.add", params)
}

// CommentsParams are the parameters of comments.list.
type CommentsParams struct {
	Session string `json:"session,omitempty"`
	// All also lists the resolved ones.
	All bool `json:"all,omitempty"`
}

// Comments is the result of comments.list, sorted by path and line.
type Comments struct {
	Comments List[Comment] `json:"comments"`
}

// Comments calls comments.list.
func (c *Client) Comments(ctx context.Context, params CommentsParams) (Comments, error) {
	return call[Comments](ctx, c, "comments.list", params)
}

// ResolveParams are the parameters of comments.resolve.
type ResolveParams struct {
	Session string `json:"session,omitempty"`
	IDs     []int  `json:"ids"`
	// Reopen takes a resolution back.
	Reopen bool `json:"reopen,omitempty"`
}

// ResolveResult is the result of comments.resolve.
type ResolveResult struct {
	// Open counts the comments that are left.
	Open int `json:"open"`
}

// ResolveComments calls comments.resolve.
func (c *Client) ResolveComments(ctx context.Context, params ResolveParams) (ResolveResult, error) {
	return call[ResolveResult](ctx, c, "comments.resolve", params)
}

// CommentsChanged is the event for a comment that was added, resolved or reopened.
type CommentsChanged struct{}

// EventType implements EventBody.
func (CommentsChanged) EventType() string { return "comments.changed" }
