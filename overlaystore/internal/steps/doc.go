// Package steps divides a view's changes into steps, keeps them, and works out how to take them back.
//
// A step is the writes of one command, or of several that wrote at the same time. The [Recorder] takes
// the view's trail, leaves out what git ignores, and divides the rest into drafts. When a draft closes
// it becomes an [Entry] of the [Journal]: each path that changed, as it was before and after.
//
// Entries speak of paths in the view, not of layers, so they stay true through a commit and in a
// fork. Discard, restore, rewind, revert and their undo are entries too, without a number. So the
// journal explains every change to the view but the owner's: where a path does not begin an entry as
// it ended the last, the owner edited it. Going back merges across such a gap, and so keeps that edit.
//
// What a path held at some moment follows from the later entries alone, so the oldest can be dropped.
//
// The session's operations take turns, and the caller makes each use one.
package steps
