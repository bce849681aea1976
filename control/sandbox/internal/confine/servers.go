package confine

import (
	"os"
	"path/filepath"
	"strconv"

	"stagefs/control/sandbox/internal/mounts"
)

// SeparateServers keeps programs that hand their work to a shared background server from sharing
// it across the edge of the view. It is for every run, confined or not: a server outside would do
// the run's work in the real tree, and one inside would stage the owner's.
func SeparateServers(layout *mounts.Layout, workspace, command string) error {
	workspace = resolved(workspace)
	// Each program finds its server through these, and starts one where they are empty.
	meetingPlaces := []string{below(claudeHome(), "daemon"), below(gradleHome(), "daemon")}
	if home := codexHome(); filepath.IsAbs(home) && (len(existing(home)) > 0 || filepath.Base(command) == "codex") {
		for _, dir := range []string{
			below(home, "app-server-control"), below(home, "app-server-daemon"), "/tmp/codex-daemon-" + strconv.Itoa(os.Geteuid()),
		} {
			if !within(workspace, resolved(dir)) {
				_ = os.MkdirAll(dir, 0o700) // where this fails, Codex cannot make it either
				meetingPlaces = append(meetingPlaces, dir)
			}
		}
	}
	for _, dir := range existing(meetingPlaces...) {
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !within(workspace, dir) && !within(dir, workspace) {
			layout.Scratch(dir, "700")
		}
	}
	// Claude Code's server also holds a lock file, which the two would contend for. This turns it off.
	return os.Setenv("CLAUDE_CODE_DISABLE_AGENT_VIEW", "1")
}
