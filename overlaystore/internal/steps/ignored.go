package steps

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"strings"
)

const (
	// Up to this many paths, one question to git costs less than first asking about directories.
	fewPaths = 2000
	// Most ignored trees begin within this many directories of the top.
	shallow     = 2
	maxVerdicts = 50_000
)

// question is how git is asked about a path: a directory's ends in a slash.
func question(path string, isDir bool) string {
	if isDir {
		return path + "/"
	}
	return path
}

// verdicts remembers what git said under one set of rules, by question.
type verdicts struct {
	rules   uint64
	ignored map[string]bool
}

// ignores answers for a path that learn has been given.
func (v *verdicts) ignores(path string, isDir bool) bool {
	if v.ignored[question(path, isDir)] {
		return true
	}
	for end := strings.LastIndexByte(path, '/'); end > 0; end = strings.LastIndexByte(path[:end], '/') {
		if v.ignored[path[:end+1]] {
			return true
		}
	}
	return false
}

// learn asks git what it has not been asked, and returns the questions that it said yes to. If git
// fails, nothing counts as ignored: keeping too much loses nothing.
func (v *verdicts) learn(ctx context.Context, git Git, rules uint64, questions []string) (ignored []string) {
	if v.ignored == nil || v.rules != rules || len(v.ignored) > maxVerdicts {
		v.rules, v.ignored = rules, map[string]bool{}
	}
	open := map[string]bool{}
	for _, asked := range questions {
		// What is in a git directory goes with its work tree, whatever its name.
		if at := strings.Index("/"+asked+"/", "/.git/"); at >= 0 {
			asked = asked[:at]
		}
		path, isDir := strings.CutSuffix(asked, "/")
		if _, known := v.ignored[asked]; known || asked == "" || v.ignores(path, isDir) {
			continue
		}
		open[asked] = true
		for end := strings.LastIndexByte(path, '/'); end > 0 && !open[path[:end+1]]; end = strings.LastIndexByte(path[:end], '/') {
			open[path[:end+1]] = true
		}
	}
	rounds := []func(string) bool{func(string) bool { return true }}
	if len(open) > fewPaths {
		isDir := func(asked string) bool { return strings.HasSuffix(asked, "/") }
		rounds = slices.Insert(rounds, 0, func(asked string) bool { return isDir(asked) && strings.Count(asked, "/") <= shallow })
	}
	for _, inRound := range rounds {
		round := slices.DeleteFunc(slices.Collect(maps.Keys(open)), func(asked string) bool {
			_, known := v.ignored[asked]
			return known || !inRound(asked) || v.ignores(strings.CutSuffix(asked, "/"))
		})
		if len(round) == 0 {
			continue
		}
		answers, err := git.Ignored(ctx, round)
		if err != nil {
			slog.Warn("cannot tell which paths of a step are ignored", "error", err)
			return ignored
		}
		for i, asked := range round {
			if v.ignored[asked] = answers[i]; answers[i] {
				ignored = append(ignored, asked)
			}
		}
	}
	return ignored
}
