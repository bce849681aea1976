package events

import (
	"maps"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/overlaystore"
)

const (
	// MaxPaths is the most that one event names.
	MaxPaths = 1000
	// maxBurst bounds the paths that wait to be published.
	maxBurst = 20 * MaxPaths
)

type change struct {
	kind   overlaystore.EventKind
	source overlaystore.Source
}

// burst is the net effect of some changes. Each path is in it once, so its events have no order.
type burst struct {
	changes map[string]change
	// lost is the source of changes that did not fit; empty if all did.
	lost overlaystore.Source
}

func (b *burst) add(event overlaystore.Event) {
	earlier, seen := b.changes[event.Path]
	switch {
	case !seen && len(b.changes) >= maxBurst:
		if b.lost == "" || event.Source != overlaystore.FromMount {
			b.lost = event.Source
		}
		return
	case earlier.kind == overlaystore.EventCreated && event.Kind == overlaystore.EventModified:
		event.Kind = overlaystore.EventCreated
	case seen && earlier.kind != overlaystore.EventCreated && event.Kind == overlaystore.EventCreated:
		event.Kind = overlaystore.EventModified
	case b.changes == nil:
		b.changes = map[string]change{}
	}
	b.changes[event.Path] = change{event.Kind, event.Source}
}

// events leaves out what is inside .git, for which there is git.changed.
func (b *burst) events() []control.FilesChanged {
	var events []control.FilesChanged
	filling := map[change]int{}
	for _, name := range slices.Sorted(maps.Keys(b.changes)) {
		if _, inGit := belowGit(name); inGit {
			continue
		}
		how := b.changes[name]
		at, started := filling[how]
		if !started || len(events[at].Paths) == MaxPaths {
			at, filling[how] = len(events), len(events)
			events = append(events, control.FilesChanged{Kind: string(how.kind), Source: string(how.source)})
		}
		events[at].Paths = append(events[at].Paths, control.Path(name))
	}
	if b.lost != "" {
		events = append(events, control.FilesChanged{
			Paths: []control.Path{"."}, Kind: string(overlaystore.EventModified), Source: string(b.lost), Truncated: true,
		})
	}
	return events
}

// belowGit returns what follows a ".git" component of a path, and whether anything does.
func belowGit(name string) (string, bool) {
	_, rest, found := strings.Cut("/"+name, "/.git/")
	return rest, found
}

// related reports whether one path is at or below the other.
func related(a, b string) bool {
	return strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/")
}
