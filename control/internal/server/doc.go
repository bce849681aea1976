// Package server is the daemon: it owns a workspace's store and mounts, and answers the control API.
//
// A Server holds the workspace's lock from Start until Run returns. It listens on endpoints: the
// owner's socket, and a restricted one for each run. A conn is one client of an endpoint, and each
// method of the API is a method of conn.
//
// To add a method, write func (c *conn) name(ctx, control.XParams) (control.XResult, error) and
// list it with handle in its file's table; methods.go joins the tables. Declare its properties
// there too, with the functions of properties.go. Every call goes through conn.dispatch,
// which checks the socket's rights, decodes strictly, and maps errors in errors.go.
// Get a session only through conn.sessionName or conn.session: they keep a run to its own.
// dispatch also records each call in the audit journal. To tell subscribers of
// something, give Server.events.Publish a control.EventBody.
//
// Traps:
//
//   - This process serves the mounts, so it must never stat, open or enter one. Package sandbox
//     starts the helpers that do.
//   - The daemon has the environment of whichever client came first. A method that runs the user's
//     programs takes the caller's as a parameter.
//   - A panic is not recovered. The store survives a dead daemon, but not one with a lock left held.
package server
