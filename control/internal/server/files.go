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
		onFiles("fs.list", (*files.Service).List, read, func(p control.ListParams) string { return p.Session }),
		onFiles("fs.read", (*files.Service).Read, read, func(p control.ReadParams) string { return p.Session }),
		onFiles("fs.write", (*files.Service).Write, write, func(p control.WriteParams) string { return p.Session }),
		onFiles("fs.patch", (*files.Service).Patch, write, func(p control.PatchParams) string { return p.Session }),
		onFiles("fs.delete", (*files.Service).Delete, write, func(p control.DeleteParams) string { return p.Session }),
		onFiles("fs.move", (*files.Service).Move, write, func(p control.MoveParams) string { return p.Session }),
		onFiles("fs.mkdir", (*files.Service).Mkdir, write, func(p control.MkdirParams) string { return p.Session }),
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
		return serve(c.files, ctx, files.Session{Session: session, InRun: c.restricted()}, params)
	}).alsoInRuns()
}
