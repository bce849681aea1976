package confine

import (
	"os"
	"path/filepath"
	"strconv"

	"stagefs/control/internal/workspace"
	"stagefs/control/sandbox/internal/mounts"
)

// SeparateServers keeps programs that hand their work to a shared background server from sharing
// it across the edge of the view. It is for every run, confined or not: a server outside would do
// the run's work in the real tree, and one inside would stage the owner's.
func SeparateServers(layout *mounts.Layout, root, command string) error {
	root = workspace.Resolve(root)
	// Each program finds its server through these, and starts one where they are empty.
	meetingPlaces := []string{expand("$CLAUDE_CONFIG_DIR/daemon|~/.claude/daemon"), expand("$GRADLE_USER_HOME/daemon|~/.gradle/daemon")}
	if home := expand("$CODEX_HOME|~/.codex"); filepath.IsAbs(home) && (len(existing(home)) > 0 || filepath.Base(command) == "codex") {
		for _, dir := range []string{
			filepath.Join(home, "app-server-control"), filepath.Join(home, "app-server-daemon"), "/tmp/codex-daemon-" + strconv.Itoa(os.Geteuid()),
		} {
			if !within(root, workspace.Resolve(dir)) {
				_ = os.MkdirAll(dir, 0o700) // where this fails, Codex cannot make it either
				meetingPlaces = append(meetingPlaces, dir)
			}
		}
	}
	for _, dir := range existing(meetingPlaces...) {
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !within(root, dir) && !within(dir, root) {
			layout.Scratch(dir, "700")
		}
	}
	// Claude Code's server also holds a lock file, which the two would contend for. This turns it off.
	return os.Setenv("CLAUDE_CODE_DISABLE_AGENT_VIEW", "1")
}
