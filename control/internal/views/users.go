package views

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"stagefs/control/internal/workspace"
)

// usersOf names some processes that keep a mount busy, as " by vim (pid 7)", or gives "". Reading
// the links in /proc does not touch what they point to.
func usersOf(dir string) string {
	const most = 5
	var names []string
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		links := []string{process + "/cwd", process + "/exe"}
		descriptors, _ := os.ReadDir(process + "/fd")
		for _, descriptor := range descriptors {
			links = append(links, process+"/fd/"+descriptor.Name())
		}
		if len(names) < most && slices.ContainsFunc(links, func(link string) bool {
			target, err := os.Readlink(link)
			return err == nil && workspace.Contains(dir, target)
		}) {
			name, _ := os.ReadFile(process + "/comm")
			names = append(names, fmt.Sprintf("%s (pid %s)", strings.TrimSpace(string(name)), filepath.Base(process)))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " by " + strings.Join(names, ", ")
}
