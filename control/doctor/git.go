package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
)

// Reading a sparse index takes git 2.36.
const oldestGitMinor = 36

func checkGit(ctx context.Context) Check {
	const install = "Run `sudo apt-get install git`, or install your system's git package."
	command := exec.CommandContext(ctx, "git", "version")
	command.Dir = "/" // the current directory may be a dead mount
	output, err := command.CombinedOutput()
	answer := strings.TrimSpace(string(output))
	if errors.Is(err, exec.ErrNotFound) {
		return failed(install, "git is not in PATH")
	}
	var major, minor int
	if _, malformed := fmt.Sscanf(answer, "git version %d.%d", &major, &minor); err != nil || malformed != nil {
		return failed("Make `git version` work. "+install, "`git version` answers %.200q", answer)
	}
	if major < 2 || major == 2 && minor < oldestGitMinor {
		return warning(fmt.Sprintf("Install git 2.%d or later.", oldestGitMinor), "%s lacks options that stagefs uses", answer)
	}
	return passed("%s", answer)
}
