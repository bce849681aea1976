package events

import (
	"context"
	"log/slog"
	"path"
	"slices"
	"strings"
)

// watchBelow lists the directories at and below dirs, since a view follows the real tree only where
// it has been listed. It stays out of what git ignores, which may be huge, and in .git enters only
// the refs. found, if not nil, is given every path that it meets.
func (f *feed) watchBelow(ctx context.Context, dirs []string, found func(name string)) error {
	tree := f.session.Load().Tree()
	listed := map[string]bool{}
	for len(dirs) > 0 {
		var next []string
		for _, dir := range f.worthWatching(ctx, dirs) {
			if err := ctx.Err(); err != nil {
				return err
			}
			if listed[dir] {
				continue
			}
			listed[dir] = true
			infos, _ := tree.ReadDir(dir) // gone or unreadable: nothing to watch
			for _, info := range infos {
				name := path.Join(dir, info.Name())
				if info.IsDir() {
					next = append(next, name)
				}
				if found != nil {
					found(name)
				}
			}
		}
		dirs = next
	}
	return nil
}

func (f *feed) worthWatching(ctx context.Context, dirs []string) []string {
	var worth, questions []string
	for _, dir := range dirs {
		rest, inGit := belowGit(dir)
		first, _, _ := strings.Cut(rest, "/")
		switch {
		case dir == "." || path.Base(dir) == ".git" || slices.Contains([]string{"refs", "reftable"}, first):
			worth = append(worth, dir)
		case !inGit:
			questions = append(questions, dir+"/")
		}
	}
	if len(questions) == 0 {
		return worth
	}
	ignored, err := f.hub.config.Ignorer.Ignored(ctx, f.session.Load().Tree(), questions)
	if err != nil && ctx.Err() == nil {
		slog.Warn("watching ignored directories too", "error", err)
	}
	for i, dir := range questions {
		if err != nil || !ignored[i] {
			worth = append(worth, strings.TrimSuffix(dir, "/"))
		}
	}
	return worth
}
