package mounts

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// OwnSSHConfig covers the files that ssh's system configuration includes with copies that belong
// to the user. ssh insists that they belong to the user or to root, and in a user namespace root's
// files seem to belong to nobody.
func (l *Layout) OwnSSHConfig(config string) {
	if os.Geteuid() == 0 {
		return
	}
	copies := map[string][]byte{}
	collectIncluded(config, filepath.Dir(config), copies)
	if len(copies) > 0 {
		l.fail(l.coverWithCopies(copies, filepath.Dir(config)))
	}
}

// coverWithCopies borrows a directory for a moment: older kernels bind only from attached mounts.
func (l *Layout) coverWithCopies(copies map[string][]byte, borrowed string) error {
	if err := unix.Mount("tmpfs", borrowed, "tmpfs", 0, ""); err != nil {
		return err
	}
	var err error
	for path, content := range copies {
		copied := filepath.Join(borrowed, strconv.Itoa(len(l.layers)))
		if err = os.WriteFile(copied, content, 0o444); err != nil {
			break
		}
		tree, cloneErr := Clone(copied)
		l.add(layer{path: path, tree: tree, seal: true}, cloneErr)
	}
	return errors.Join(err, unix.Unmount(borrowed, unix.MNT_DETACH))
}

// collectIncluded adds the files that config includes, at any depth, by their resolved paths.
// What cannot be read is left for ssh to complain about.
func collectIncluded(config, base string, copies map[string][]byte) {
	text, _ := os.ReadFile(config)
	for _, pattern := range includePatterns(string(text)) {
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(base, pattern)
		}
		matches, _ := filepath.Glob(pattern)
		for _, match := range matches {
			path, err := filepath.EvalSymlinks(match)
			if _, seen := copies[path]; err != nil || seen || !needsCopy(path) {
				continue
			}
			if content, err := os.ReadFile(path); err == nil {
				copies[path] = content
				collectIncluded(path, base, copies)
			}
		}
	}
}

// needsCopy is false for a file that others can write, which ssh is right to refuse.
func needsCopy(path string) bool {
	var stat syscall.Stat_t
	return syscall.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Mode&0o022 == 0
}

func includePatterns(config string) (patterns []string) {
	const keyword = "include"
	for line := range strings.Lines(config) {
		line = strings.TrimSpace(line)
		if len(line) <= len(keyword) || !strings.EqualFold(line[:len(keyword)], keyword) {
			continue
		}
		arguments := strings.TrimLeft(line[len(keyword):], " \t=")
		for _, word := range regexp.MustCompile(`"[^"]*"|'[^']*'|\S+`).FindAllString(arguments, -1) {
			if strings.HasPrefix(word, "#") {
				break
			}
			patterns = append(patterns, strings.Trim(word, `"'`))
		}
	}
	return patterns
}
