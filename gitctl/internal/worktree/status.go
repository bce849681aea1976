// Package worktree does what needs a view's work tree or index, or changes its refs. The git
// program does all of it, inside the session's sandbox, so every repository format works.
//
// Trap: `git diff` rewrites the index even without optional locks, and that would be staged. Only
// the plumbing commands are safe for reading.
package worktree

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/inview"
)

// Status is what `git status` says.
type Status struct {
	// Branch is empty when HEAD is detached, and Head before the first commit.
	Branch, Head, Upstream string
	Ahead, Behind          int
	Files                  []FileStatus
}

// FileStatus is a path that differs between HEAD, the index and the work tree.
type FileStatus struct {
	Path, OldPath string
	// Index and WorkTree are the letters of `git status --porcelain=v2`; "?" for an untracked file.
	Index, WorkTree string
	Conflict        bool
}

// ReadStatus returns the status, with files sorted by path.
func ReadStatus(ctx context.Context, r *inview.Repository) (Status, error) {
	out, err := r.Git().WithConfig("status.renames=true").
		Output(ctx, "", "status", "--porcelain=v2", "-z", "--branch", "--ahead-behind", "--untracked-files=all")
	if err != nil {
		return Status{}, err
	}
	var status Status
	records := gitcmd.Split(out, "\x00")
	for i := 0; i < len(records); i++ {
		kind, rest, _ := strings.Cut(records[i], " ")
		if kind == "#" {
			status.readHeader(rest)
			continue
		}
		file, ok := parseFileStatus(kind, rest)
		if kind == "2" {
			if i++; i < len(records) {
				file.OldPath = r.InWorkspace(records[i])
			}
		}
		if !ok {
			return Status{}, fmt.Errorf("git status printed a record of the unknown kind %.20q", kind)
		}
		file.Path = r.InWorkspace(file.Path)
		status.Files = append(status.Files, file)
	}
	slices.SortStableFunc(status.Files, func(a, b FileStatus) int { return strings.Compare(a.Path, b.Path) })
	return status, nil
}

func (s *Status) readHeader(header string) {
	switch name, value, _ := strings.Cut(header, " "); {
	case name == "branch.oid" && value != "(initial)":
		s.Head = value
	case name == "branch.head" && value != "(detached)":
		s.Branch = value
	case name == "branch.upstream":
		s.Upstream = value
	case name == "branch.ab":
		_, _ = fmt.Sscanf(value, "+%d -%d", &s.Ahead, &s.Behind) // "+? -?" leaves them 0
	}
}

func parseFileStatus(kind, record string) (FileStatus, bool) {
	var count int
	switch kind {
	case "?":
		return FileStatus{Path: record, Index: "?", WorkTree: "?"}, true
	case "1":
		count = 8
	case "2":
		count = 9
	case "u":
		count = 10
	default:
		return FileStatus{}, false
	}
	fields := strings.SplitN(record, " ", count)
	if len(fields) != count || len(fields[0]) != 2 {
		return FileStatus{}, false
	}
	return FileStatus{Path: fields[count-1], Index: fields[0][:1], WorkTree: fields[0][1:], Conflict: kind == "u"}, true
}
