// Package overlaystore keeps any number of sessions of staged changes over one real tree, and
// lands them there. It knows nothing of FUSE, git or sockets: a mount serves a [View] and is told
// what to forget through [Kernel], and version control takes part through [Git].
//
// A [Store] is a workspace's state directory, which one process opens at a time. A [Session] is a
// live view and its history. Paths are relative to the workspace and may hold any bytes.
//
// # Invariants
//
//   - Only commit, undo and their recovery write to the real tree, through package transaction.
//   - A change is in the log before its caller gets an answer.
//   - A body never changes, and only a collection deletes one; retained.go says which it keeps.
//   - Commit, discard, sync, restore and undo each replace the session's changes and update its
//     history in one durable batch. For commit and undo, that batch is also the moment from which
//     the changes to the real tree stand.
//   - An operation that drops staged content has first sealed it into its history entry.
//
// # How an operation works
//
// It takes a survey: a snapshot of the session as plain data (package layer), classified by the
// ignore rules (package plan) and sealed as far as it needs. One that changes the session freezes
// the view, so that programs wait to write, has package plan select and merge, and installs the
// layer that results.
//
// # Locks
//
// In order: Store.collecting, Store.operations, Session.operation, Store.realTreeTurn, the view's
// locks, Store.mu. Nothing waits for a mount while its view is frozen, since a program that waits to write holds the
// kernel's locks.
//
// # The state directory
//
//	manifest.db, log.N   sessions, their changes and history (package manifest)
//	work/SESSION/        files being written
//	bodies/              immutable content by hash; drafts/ holds those being made
//	grounds/TOKEN/       what a branch session needs of its base commit (package ground)
//	ballast              space that is given up when the disk is full
//	notices.json         what the owner had not been told when the store was closed
//	rescued/             real files that a recovery could neither put back nor delete
package overlaystore
