// Package fusefs mounts a session. It translates the kernel's requests to calls on the session's
// view, and errors to errnos; the rules are all in package overlaystore.
//
// A round trip to this process costs about 20 µs, so the mount is fast by not being asked:
//
//   - OPEN, CREATE, OPENDIR and FLUSH answer ENOSYS, after which the kernel stops sending them. There
//     are no file handles and no RELEASE. I/O goes by node, and an unlinked file lives until FORGET.
//   - The kernel keeps names, missing names, attributes, listings, link targets and pages until the
//     view takes them back. Only where the real tree cannot be watched do they expire.
//   - The kernel checks permissions and keeps locks itself.
//
// Package warm fills the cache of names in idle time.
//
// It speaks go-fuse's raw protocol, since the view is already a tree of numbered nodes. Package device
// reads the requests.
//
// # Traps
//
//   - The kernel remembers ENOSYS, so no unknown error may become one.
//   - Passthrough would let a writer reach the real file, the writeback cache keeps stale sizes, and
//     atomic O_TRUNC needs OPEN. All three stay off.
//   - Invalidating a name waits for the requests in flight in its directory, so it is never done
//     from a handler. Doing it to a directory that still exists breaks getcwd below it.
//   - This process must never use its own mount: a request could wait for the thread that waits for it.
package fusefs
