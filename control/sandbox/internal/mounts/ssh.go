package mounts

import (
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// OwnSSHConfig covers the files of ssh's configuration that are not the user's with copies that are.
// ssh insists that they belong to the user or to root, and in a user namespace root's files seem to
// belong to nobody. It leaves alone those that isCovered picks.
func (l *Layout) OwnSSHConfig(isCovered func(path string) bool) {
	if os.Geteuid() == 0 {
		return
	}
	dirs := map[string]string{"/etc/ssh": "ssh_config", filepath.Join(os.Getenv("HOME"), ".ssh"): "config"}
	if account, err := user.Current(); err == nil { // ssh goes by this home, and not by HOME
		dirs[filepath.Join(account.HomeDir, ".ssh")] = "config"
	}
	copies := map[string][]byte{}
	for dir, name := range dirs {
		collect(filepath.Join(dir, name), dir, copies)
	}
	maps.DeleteFunc(copies, func(path string, _ []byte) bool {
		var stat syscall.Stat_t
		return isCovered(path) || syscall.Stat(path, &stat) != nil || int(stat.Uid) == os.Geteuid()
	})
	for path, content := range copies {
		l.replace(path, content)
	}
}

// collect adds a file and those that it includes.
func collect(config, base string, copies map[string][]byte) {
	path, err := filepath.EvalSymlinks(config)
	if _, seen := copies[path]; err != nil || seen || !needsCopy(path) {
		return
	}
	if content, err := os.ReadFile(path); err == nil {
		copies[path] = content
		collectIncluded(path, base, copies)
	}
}

// collectIncluded adds the files that config includes, at any depth, by their resolved paths.
// What cannot be read is left for ssh to complain about.
func collectIncluded(config, base string, copies map[string][]byte) {
	text, _ := os.ReadFile(config)
	for _, pattern := range includePatterns(string(text)) {
		if below, inHome := strings.CutPrefix(pattern, "~/"); inHome {
			pattern = filepath.Join(os.Getenv("HOME"), below)
		} else if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(base, pattern)
		}
		matches, _ := filepath.Glob(pattern)
		for _, match := range matches {
			collect(match, base, copies)
		}
	}
}

// needsCopy is false for a file that all can write, which ssh is right to refuse. So is one that a
// group can write, unless it is the user's own.
func needsCopy(path string) bool {
	var stat syscall.Stat_t
	if syscall.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	return stat.Mode&0o022 == 0 || stat.Mode&0o002 == 0 && int(stat.Uid) == os.Geteuid()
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
