// Package control is the control API of stagefs: its wire types, and a Go client.
//
// The API is JSON-RPC 2.0 with one message a line, on a unix socket. Dial connects to a daemon
// that is running; package control/daemon finds a workspace and starts its daemon on demand. This
// package imports nothing else of stagefs, so a client stays small.
//
// A method takes a ...Params value and gives a result; a refusal is an *Error with a Kind. An empty
// Session means the socket's own: "default", or the session of a run.
//
// Traps, for those who add to it:
//
//   - A JSON string cannot hold arbitrary bytes. Every file name is a Path, which is quoted on the
//     wire when it has to be.
//   - The daemon refuses unknown parameters, and may be older than its client. Give each optional
//     parameter omitempty, so that only a call which uses a new one fails.
//   - A list in a result is a List, so that it is never null.
package control
