package landing

import (
	"fmt"
	"strconv"
	"strings"

	"stagefs/gitctl/internal/repo"
)

// printable quotes a name that a terminal might act on.
func printable(name string) string {
	if quoted := strconv.Quote(name); quoted != `"`+name+`"` {
		return quoted
	}
	return name
}

func short(id string) string { return id[:min(len(id), 10)] }

// describe names a branch, or a detached commit.
func describe(head repo.Head) string {
	if head.Ref == "" {
		return short(head.Commit)
	}
	return head.Branch()
}

// refTitle names a ref as people do.
func refTitle(name string) string {
	if branch, ok := strings.CutPrefix(name, repo.BranchPrefix); ok {
		return "branch " + printable(branch)
	}
	if tag, ok := strings.CutPrefix(name, tagPrefix); ok {
		return "tag " + printable(tag)
	}
	return printable(name)
}

// list names the first few.
func list(names []string, title func(string) string) string {
	const shown = 8
	titles := make([]string, min(len(names), shown))
	for i := range titles {
		titles[i] = title(names[i])
	}
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(titles, ", "), len(names)-shown)
	}
	return strings.Join(titles, ", ")
}
