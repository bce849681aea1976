package control

import (
	"context"
	"encoding/base64"
	"time"
)

// ListParams are the parameters of fs.list. A zero Depth or MaxEntries means the default.
type ListParams struct {
	Session       string `json:"session,omitempty"`
	Path          Path   `json:"path,omitempty"`
	Depth         int    `json:"depth,omitempty"`
	MaxEntries    int    `json:"max_entries,omitempty"`
	IncludeHidden bool   `json:"include_hidden,omitempty"`
}

// Entry is one name in a listing.
type Entry struct {
	Path Path `json:"path"`
	// Type is "file", "directory", "symlink" or "other".
	Type  string    `json:"type"`
	Size  int64     `json:"size"`
	Mtime time.Time `json:"mtime"`
	// Mode holds the permission bits.
	Mode uint32 `json:"mode"`
}

// ListResult has the directories first, and each group sorted by path.
type ListResult struct {
	Entries   List[Entry] `json:"entries"`
	Truncated bool        `json:"truncated"`
	Revision  uint64      `json:"revision"`
}

// List calls fs.list.
func (c *Client) List(ctx context.Context, params ListParams) (ListResult, error) {
	return call[ListResult](ctx, c, "fs.list", params)
}

// ReadParams are the parameters of fs.read. A zero MaxBytes means the default.
type ReadParams struct {
	Session  string   `json:"session,omitempty"`
	Path     Path     `json:"path"`
	Encoding Encoding `json:"encoding,omitempty"`
	Offset   int64    `json:"offset,omitempty"`
	MaxBytes int64    `json:"max_bytes,omitempty"`
}

// ReadResult holds a part of a file. Size, Hash and Binary are about all of it.
type ReadResult struct {
	Content  string   `json:"content"`
	Encoding Encoding `json:"encoding"`
	Size     int64    `json:"size"`
	Hash     string   `json:"hash"`
	Binary   bool     `json:"binary"`
	// Truncated says that the file goes on after Content.
	Truncated bool   `json:"truncated"`
	Revision  uint64 `json:"revision"`
}

// Bytes returns the content, decoded.
func (r ReadResult) Bytes() ([]byte, error) {
	if r.Encoding == Base64 {
		return base64.StdEncoding.DecodeString(r.Content)
	}
	return []byte(r.Content), nil
}

// Read calls fs.read.
func (c *Client) Read(ctx context.Context, params ReadParams) (ReadResult, error) {
	return call[ReadResult](ctx, c, "fs.read", params)
}

// WriteParams are the parameters of fs.write.
type WriteParams struct {
	Session string `json:"session,omitempty"`
	Path    Path   `json:"path"`
	// Content is required, so that forgetting it cannot empty a file.
	Content  *string  `json:"content"`
	Encoding Encoding `json:"encoding,omitempty"`
	// CreateParents and Overwrite are true if nil.
	CreateParents *bool `json:"create_parents,omitempty"`
	Overwrite     *bool `json:"overwrite,omitempty"`
}

// WriteResult is the result of fs.write.
type WriteResult struct {
	Hash         string `json:"hash"`
	Created      bool   `json:"created"`
	BytesWritten int    `json:"bytes_written"`
	Revision     uint64 `json:"revision"`
}

// Write calls fs.write.
func (c *Client) Write(ctx context.Context, params WriteParams) (WriteResult, error) {
	return call[WriteResult](ctx, c, "fs.write", params)
}

// PatchParams are the parameters of fs.patch.
type PatchParams struct {
	WriteParams
	// ExpectedHash is what the file must hold, if given. A missing file hashes as empty.
	ExpectedHash string `json:"expected_hash,omitempty"`
}

// PatchOutcome says what fs.patch did.
type PatchOutcome string

// The outcomes. Only Applied has written anything.
const (
	Applied   PatchOutcome = "applied"
	StaleBase PatchOutcome = "stale_base"
	NoOp      PatchOutcome = "no_op"
)

// PatchResult is the result of fs.patch.
type PatchResult struct {
	Result PatchOutcome `json:"result"`
	// CurrentHash is what the call found, and AfterHash what it left.
	CurrentHash  string `json:"current_hash"`
	AfterHash    string `json:"after_hash"`
	Created      bool   `json:"created"`
	BytesWritten int    `json:"bytes_written"`
	Revision     uint64 `json:"revision"`
}

// Patch calls fs.patch.
func (c *Client) Patch(ctx context.Context, params PatchParams) (PatchResult, error) {
	return call[PatchResult](ctx, c, "fs.patch", params)
}

// ChangeResult is the result of fs.delete, fs.move and fs.mkdir.
type ChangeResult struct {
	Revision uint64 `json:"revision"`
}

// DeleteParams are the parameters of fs.delete.
type DeleteParams struct {
	Session   string `json:"session,omitempty"`
	Path      Path   `json:"path"`
	Recursive bool   `json:"recursive,omitempty"`
}

// Delete calls fs.delete.
func (c *Client) Delete(ctx context.Context, params DeleteParams) (ChangeResult, error) {
	return call[ChangeResult](ctx, c, "fs.delete", params)
}

// MoveParams are the parameters of fs.move.
type MoveParams struct {
	Session       string `json:"session,omitempty"`
	From          Path   `json:"from"`
	To            Path   `json:"to"`
	CreateParents bool   `json:"create_parents,omitempty"`
	Overwrite     bool   `json:"overwrite,omitempty"`
}

// Move calls fs.move.
func (c *Client) Move(ctx context.Context, params MoveParams) (ChangeResult, error) {
	return call[ChangeResult](ctx, c, "fs.move", params)
}

// MkdirParams are the parameters of fs.mkdir.
type MkdirParams struct {
	Session   string `json:"session,omitempty"`
	Path      Path   `json:"path"`
	Recursive bool   `json:"recursive,omitempty"`
}

// Mkdir calls fs.mkdir.
func (c *Client) Mkdir(ctx context.Context, params MkdirParams) (ChangeResult, error) {
	return call[ChangeResult](ctx, c, "fs.mkdir", params)
}
