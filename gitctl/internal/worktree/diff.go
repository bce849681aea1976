package worktree

import (
	"cmp"
	"context"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/inview"
	"stagefs/overlaystore"
)

// DiffOptions says what to compare, as the arguments of `git diff` do.
type DiffOptions struct {
	Staged   bool
	From, To string
	Format
}

// Format says how much of a difference to give.
type Format struct {
	Paths                 []string
	Context, MaxFileBytes int
}

// FileDiff is the difference in one file.
type FileDiff struct {
	Path, OldPath string
	// Kind is "added", "modified", "deleted", "renamed" or "typechange".
	Kind string
	// OldMode and NewMode are in git's octal, and empty where there is no file.
	OldMode, NewMode                   string
	Added, Removed                     int
	Binary, Image, Conflict, Truncated bool
	Hunks                              []Hunk
}

// Hunk is a run of changed lines with their context.
type Hunk struct {
	OldStart, OldLines, NewStart, NewLines int
	Heading                                string
	Lines                                  []Line
}

// Line is a line of a hunk. Its number is 0 on the side that lacks it.
type Line struct {
	// Kind is "context", "added" or "removed".
	Kind, Text       string
	OldLine, NewLine int
	NoNewline        bool
}

// Diff compares the work tree, the index and revisions.
func Diff(ctx context.Context, r *inview.Repository, options DiffOptions) ([]FileDiff, error) {
	if options.To != "" && (options.From == "" || options.Staged) {
		return nil, inview.Errorf(overlaystore.ErrInvalid, "to needs from, and cannot go with staged")
	}
	if options.From == "" && !options.Staged {
		return compare(ctx, r, options.Format, "diff-files", "--ours")
	}
	from, err := baseTree(ctx, r, options.From)
	switch {
	case err != nil:
		return nil, err
	case options.Staged:
		return compare(ctx, r, options.Format, "diff-index", "--cached", from)
	case options.To == "":
		return compare(ctx, r, options.Format, "diff-index", from)
	}
	to, err := r.Resolve(ctx, options.To, "tree")
	if err != nil {
		return nil, err
	}
	return compare(ctx, r, options.Format, "diff-tree", "-r", from, to)
}

// DiffCommit compares a commit with its first parent, or with nothing if it has none.
func DiffCommit(ctx context.Context, r *inview.Repository, commit string, parents []string, format Format) ([]FileDiff, error) {
	revisions := slices.Concat(parents[:min(1, len(parents))], []string{commit})
	return compare(ctx, r, format, append([]string{"diff-tree", "-r", "--root", "--no-commit-id"}, revisions...)...)
}

// baseTree resolves a revision. The default is HEAD, or nothing before the first commit.
func baseTree(ctx context.Context, r *inview.Repository, revision string) (string, error) {
	if revision != "" && revision != "HEAD" {
		return r.Resolve(ctx, revision, "tree")
	}
	head, err := r.Lookup(ctx, "HEAD")
	if head != "" || err != nil {
		return head, err
	}
	config, err := r.Config(ctx)
	return config.Format().EmptyID("tree"), err
}

func compare(ctx context.Context, r *inview.Repository, format Format, command ...string) ([]FileDiff, error) {
	paths, err := r.Within(format.Paths)
	if err != nil {
		return nil, err
	}
	options := []string{"--raw", "-z", "--patch", "--find-renames", "--ita-invisible-in-index", "--unified=" + strconv.Itoa(format.Context)}
	git := r.Git().WithConfig("core.quotePath=true", "diff.suppressBlankEmpty=false")

	output, sink := io.Pipe()
	ran := make(chan error, 1)
	go func() {
		ran <- git.Stream(ctx, nil, sink, slices.Concat(command[:1], options, command[1:], []string{"--"}, paths)...)
		sink.Close()
	}()
	files, err := parseDiff(output, format.MaxFileBytes)
	_, _ = io.Copy(io.Discard, output)
	if err := cmp.Or(<-ran, err); err != nil {
		return nil, err
	}
	for i := range files {
		file := &files[i]
		file.Path, file.OldPath, file.Image = r.InWorkspace(file.Path), r.InWorkspace(file.OldPath), isImage(file.Path)
	}
	return files, nil
}

func isImage(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".apng", ".avif", ".bmp", ".gif", ".heic", ".ico", ".jpeg", ".jpg", ".png", ".svg", ".tif", ".tiff", ".webp":
		return true
	}
	return false
}
