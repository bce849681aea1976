package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"stagefs/control"
	"stagefs/control/daemon"
)

// target is what a command acts on: a session, and a client of its workspace's daemon.
type target struct {
	daemon.Connection
	place   daemon.Place
	session string
	// patch takes the patch that a call is streaming.
	patch atomic.Pointer[patchSink]
}

// connect finds the workspace and the session, and starts the daemon if need be. The connection
// lasts until the process ends.
func (a *app) connect(ctx context.Context) (*target, error) {
	place, err := daemon.Find(a.dir)
	if err != nil {
		return nil, err
	}
	a.place = &place
	conn, err := daemon.Connect(ctx, place)
	if err != nil {
		return nil, err
	}
	reached := &target{Connection: conn, place: place, session: cmp.Or(a.session, place.Session)}
	if !a.json {
		conn.JoinRoots()
	}
	if err := a.showNotices(ctx, reached); err != nil {
		return nil, err
	}
	if !a.ownsSignals {
		a.attend(ctx, reached)
	}
	return reached, nil
}

func (a *app) showNotices(ctx context.Context, t *target) error {
	if !slices.Contains(t.Offers.Methods, "daemon.notices") {
		return nil
	}
	pending, err := t.Notices(ctx)
	for _, notice := range pending.Notices {
		a.warnf("%s", a.reader().Complete(notice))
	}
	return err
}

// paths turns PATH arguments into paths relative to the workspace. Of one outside it,
// the daemon says whether the session has it.
func (t *target) paths(arguments []string) ([]control.Path, error) {
	var paths []control.Path
	for _, argument := range arguments {
		path, err := t.place.Relative(argument)
		if elsewhere, found := t.outside(argument, err != nil); found {
			path, err = filepath.Rel(t.place.Root, elsewhere)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, control.Path(path))
	}
	return paths, nil
}

// outside follows links only on the way to the last name. It also knows a ~ that was quoted, as in a hint.
func (t *target) outside(argument string, leavesProject bool) (absolute string, found bool) {
	if first, rest, _ := strings.Cut(argument, "/"); first == "~" && os.Getenv("HOME") != "" && t.place.Dir != t.place.Top {
		if _, err := os.Lstat(filepath.Join(t.place.Dir, "~")); err != nil {
			return filepath.Join(t.place.Absolute(os.Getenv("HOME")), rest), true
		}
	}
	if !leavesProject || argument == "" {
		return "", false
	}
	if !filepath.IsAbs(argument) {
		argument = filepath.Join(t.atProjectPath(t.place.Dir), argument)
	}
	dir, name := filepath.Split(filepath.Clean(argument))
	return filepath.Join(t.place.Absolute(dir), name), true
}
