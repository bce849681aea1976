package views

import (
	"context"
	"strings"

	"stagefs/fusefs"
)

// homePrefix starts no session's name.
const homePrefix = ".home-"

// HomeOf returns the name under which a Manager has the mount of a session's home.
func HomeOf(session string) string { return homePrefix + session }

func isHome(name string) bool { return strings.HasPrefix(name, homePrefix) }

// UseHome is Use for what a session has staged in the home. That mount is never warmed, and has no steps.
func (m *Manager) UseHome(ctx context.Context, session string, open Opener) (*Lease, error) {
	return m.Use(ctx, HomeOf(session), open)
}

// Grant is fusefs.Mount.Grant, for a lease of UseHome.
func (l *Lease) Grant(pass fusefs.Pass) (end func(), err error) { return l.view.mount.Grant(pass) }
