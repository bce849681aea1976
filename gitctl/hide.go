package gitctl

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"stagefs/gitctl/internal/ignore"
	"stagefs/gitctl/internal/pattern"
	"stagefs/overlaystore"
)

// maxPatternBytes bounds all the patterns of a run, since each lookup goes through them.
const maxPatternBytes = 64 << 10

// HidingRule turns gitignore patterns into a rule for Session.Hide. Git holds the content of a
// tracked file, so the rule picks none: if one of patterns matches it that is an error, while those
// of untracked, which come first, pass over it.
func (w *Workspace) HidingRule(
	ctx context.Context, view overlaystore.Tree, patterns, untracked []string,
) (func(path string, isDir bool) bool, error) {
	all, err := w.parsePatterns(slices.Concat(untracked, patterns))
	if err != nil {
		return nil, &overlaystore.Error{Kind: overlaystore.ErrInvalid, Message: "cannot hide: " + err.Error()}
	}
	refusal := &overlaystore.Error{
		Kind: overlaystore.ErrInvalid, Message: "a tracked file cannot be hidden, since git holds its content; nothing was run",
		Remedy: "Narrow the pattern, or follow it with one that exempts the file, as in --hide '!PATH'.",
	}
	const mostNamed = 20
	type entry struct {
		path  string
		isDir bool
	}
	strict, spared := all[len(untracked):], map[entry]bool{{".", true}: true}
	err = ignore.Tracked(ctx, w.indexes, view, func(tracked ignore.TrackedPath) {
		at := entry{tracked.Path, tracked.IsDir}
		if spared[at] || all.Match(at.path, at.isDir) == "" {
			return
		}
		if by := strict.Match(at.path, at.isDir); by != "" && len(refusal.Failures) < mostNamed {
			refusal.Failures = append(refusal.Failures, overlaystore.Failure{Path: at.path, Reason: fmt.Sprintf("tracked, and matches %q", by)})
		} else if by == "" && !tracked.Genuine(view) {
			return
		}
		for ; !spared[at]; at = (entry{path.Dir(at.path), true}) {
			spared[at] = true
		}
	})
	if err != nil {
		return nil, err
	}
	if len(refusal.Failures) > 0 {
		return nil, refusal
	}
	return func(path string, isDir bool) bool { return !spared[entry{path, isDir}] && all.Match(path, isDir) != "" }, nil
}

func (w *Workspace) parsePatterns(lines []string) (pattern.List, error) {
	if len(strings.Join(lines, "\n")) > maxPatternBytes {
		return nil, fmt.Errorf("the patterns are longer than %d bytes in all", maxPatternBytes)
	}
	for _, line := range lines {
		// Below a root such as /app, that may well be a directory of the project.
		if below, absolute := strings.CutPrefix(line, w.paths.Root+"/"); absolute && strings.Count(w.paths.Root, "/") > 1 {
			return nil, fmt.Errorf("the pattern %q is an absolute path; write %q", line, "/"+below)
		}
	}
	return pattern.Parse(lines)
}
