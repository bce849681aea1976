package overlaystore

import "stagefs/overlaystore/internal/view"

// The types through which a mount, or any other caller, uses a view as a filesystem.
type (
	// View is addressed by node. Its errors are errnos, and permissions are its caller's to check.
	// Each Attr that comes from looking up or making a name retains its node until Forget.
	View = view.Access
	// Attr describes a node.
	Attr = view.Attr
	// AttrChange lists attributes to set.
	AttrChange = view.AttrChange
	// NewNode describes a node to make.
	NewNode = view.NewNode
	// WriteOptions modifies a write.
	WriteOptions = view.WriteOptions
	// Kernel is a session's mount.
	Kernel = view.Kernel
	// Notice is one thing that a Kernel must forget.
	Notice = view.Notice
	// Event is a change to one path of a view.
	Event = view.Event
	// EventKind is what happened to the path.
	EventKind = view.EventKind
	// Source is who did it.
	Source = view.Source
)

// The kinds and sources of an Event.
const (
	EventCreated  = view.Created
	EventModified = view.Modified
	EventDeleted  = view.Deleted
	FromMount     = view.FromMount
	FromAPI       = view.FromAPI
	FromRealTree  = view.FromRealTree
)

const (
	// RootID is the node of the top directory.
	RootID = view.RootID
	// ShortLife is how long a volatile Attr may be kept.
	ShortLife = view.ShortLife
)

// What a Notice can be about.
const (
	StaleAttributes = view.Attributes
	StaleContent    = view.Content
	StaleName       = view.Name
	NameExpired     = view.Expiry
	NameAppeared    = view.Appeared
	NameChanged     = view.Changed
)

// Attach gives the session its mount, and returns the view for it to serve. A session has one
// mount at a time, so that all programs share a page cache and locks. Call detach when the kernel
// has let go.
func (s *Session) Attach(kernel Kernel) (served View, detach func(), err error) {
	if err := s.view.Attach(kernel); err != nil {
		return View{}, nil, newError(ErrExists, "Use that mount, or unmount it first.", "the session %q is already mounted", s.Name())
	}
	return s.view.Access(view.FromMount), s.view.Detach, nil
}

// View returns the view for callers other than its mount. After Settle, the mount shows their changes.
func (s *Session) View() View { return s.view.Access(view.FromAPI) }

// Observe sets the function that is told of each change to the view, or with nil removes it. It is
// called with the view locked, so it must return at once and must not use the session.
func (s *Session) Observe(observer func(Event)) { s.view.Observe(observer) }
