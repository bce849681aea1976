// Package daemon is the way into a workspace's daemon: it finds the workspace of a directory,
// connects to its daemon, starts one on demand, and is that daemon's entry point.
//
// Starting runs the current executable as "daemon serve ROOT", which must call Serve. The daemon
// itself is in control/internal/server.
//
// A client may connect just as an idle daemon closes its socket. So a connection counts only once
// a call has been answered on it; from then on the daemon is not idle.
package daemon
