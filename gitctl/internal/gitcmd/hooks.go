package gitcmd

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"sync"
)

// hookEvents are those that the commands of stagefs could set off.
var hookEvents = []string{
	"reference-transaction", "post-index-change", "post-checkout", "post-merge", "post-rewrite", "pre-rebase", "pre-auto-gc", "pre-push",
	"pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit", "applypatch-msg", "pre-applypatch", "post-applypatch",
}

// hooksOff returns the settings that stop hook files, and hooks that are set in the configuration.
var hooksOff = sync.OnceValue(func() []string {
	settings := []string{"core.hooksPath=" + os.DevNull}
	for _, event := range hookEvents {
		settings = append(settings, "hook."+event+".enabled=false")
	}
	return settings
})

// disablesHooksByName reports whether git is one of the first releases with hooks in the
// configuration, which may have no switch for a whole event.
var disablesHooksByName = sync.OnceValue(func() bool {
	var version strings.Builder
	cmd := exec.Command("git", "version")
	cmd.Stdout = &version
	if err := runUnlessStalled(cmd, "version"); err != nil {
		return true // the git that answers later may be one of them
	}
	return strings.HasPrefix(version.String(), "git version 2.54.") || strings.HasPrefix(version.String(), "git version 2.55.")
})

// withoutNamedHooks returns g with each hook of its configuration turned off, where git needs that.
func (g Git) withoutNamedHooks(ctx context.Context, verb string) (Git, error) {
	if g.Isolated || verb == "config" || !disablesHooksByName() {
		return g, nil
	}
	keys, err := g.Lookup(ctx, "config", "--name-only", "--get-regexp", `^hook\..*\.event$`)
	for _, key := range Split(keys, "\n") {
		// Not -c, which would cut a name at an equals sign.
		g.options = append(g.options, "--config-env="+strings.TrimSuffix(key, "event")+"enabled=STAGEFS_FALSE")
	}
	return g.WithEnv("STAGEFS_FALSE=false"), err
}
