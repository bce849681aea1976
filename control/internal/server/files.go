package server

import (
	"context"

	"stagefs/control"
	"stagefs/control/internal/files"
	"stagefs/overlaystore"
)

func fileMethods() []method {
	read, write := (*conn).session, (*conn).sessionToWrite
	return []method{
		onFiles("fs.list", (*files.Service).List, read, func(p control.ListParams) string { return p.Session }).readOnly().bulky().
			asTool("fs_list", "path depth max_entries include_hidden",
				"List a directory, by default the top of the project, to a depth of 1."),
		onFiles("fs.read", (*files.Service).Read, read, func(p control.ReadParams) string { return p.Session }).readOnly().bulky().
			asTool("fs_read", "path! offset max_bytes",
				"Read a file, with the hash that fs_patch expects. offset is in bytes. A binary file comes as base64."),
		onFiles("fs.write", (*files.Service).Write, write, func(p control.WriteParams) string { return p.Session }).
			asTool("fs_write", "path! content! encoding overwrite",
				"Create or replace a whole file, and its parent directories. encoding is utf8 (default) or base64."),
		onFiles("fs.patch", (*files.Service).Patch, write, func(p control.PatchParams) string { return p.Session }).
			asTool("fs_patch", "path! content! expected_hash! encoding",
				"Replace a file's whole content, only if it still has the hash that fs_read gave. On stale_base, read it again."),
		onFiles("fs.delete", (*files.Service).Delete, write, func(p control.DeleteParams) string { return p.Session }).
			asTool("fs_delete", "path! recursive", "Delete a file or a directory."),
		onFiles("fs.move", (*files.Service).Move, write, func(p control.MoveParams) string { return p.Session }).
			asTool("fs_move", "from! to! create_parents overwrite", "Move or rename a file or a directory."),
		onFiles("fs.mkdir", (*files.Service).Mkdir, write, func(p control.MkdirParams) string { return p.Session }).
			additive().asTool("fs_mkdir", "path! recursive", "Make a directory."),
	}
}

func onFiles[Params, Result any](
	name string,
	serve func(*files.Service, context.Context, files.Session, Params) (Result, error),
	find func(*conn, string) (*overlaystore.Session, error),
	requested func(Params) string,
) method {
	return handle(name, func(c *conn, ctx context.Context, params Params) (result Result, err error) {
		session, err := find(c, requested(params))
		if err != nil {
			return result, err
		}
		return serve(c.files, ctx, files.Session{Session: session, InRun: c.restricted(), Writer: overlaystore.CallWriter(name)}, params)
	}).alsoInRuns()
}
