// Package agent runs headless turns of an agent CLI in a session, and decides what becomes of their work.
//
// Manager.Plan turns parameters and settings into a Turn, or refuses them. Manager.Run waits for the
// session's earlier turns, takes a checkpoint, and makes one or more calls of the CLI: the first for
// the request, and one for each message that arrives meanwhile. Then come the gates, in this order:
// answer, only, check, commit. Package adapter knows the CLIs, and the daemon lends a Host for all
// that involves a mount or a client.
//
// Traps:
//
//   - Once the CLI has started, the gates and the memory are seen to even if the context has ended.
//   - The prompt only tells the agent of its gates. They hold by what the store shows afterwards.
//   - Nothing here writes to the real tree. Host.Commit does.
package agent
