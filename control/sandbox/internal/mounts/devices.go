package mounts

import (
	"os"

	"golang.org/x/sys/unix"
)

// Devices replaces /dev with the few devices that any program expects. A read-only mount would
// not do: it stops no write to a disk or to another terminal.
func (l *Layout) Devices() {
	l.Hide("/dev")
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		if _, err := os.Stat("/dev/" + name); err == nil {
			l.bindReadOnly("/dev/"+name, "/dev/"+name)
		}
	}
	terminals, err := newFilesystem("devpts", "ptmxmode", "666", "mode", "600")
	l.add(layer{path: "/dev/pts", tree: terminals}, err)
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd",
		"stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
	} {
		l.add(layer{path: "/dev/" + name, link: target}, nil)
	}
	if terminal := terminalPath(); terminal != "" {
		l.bindReadOnly(terminal, "/dev/console") // ttyname searches /dev for it
	}
}

func terminalPath() string {
	for fd := range 3 {
		if _, err := unix.IoctlGetTermios(fd, unix.TCGETS); err != nil {
			continue
		}
		opened, _ := os.Stat(descriptorPath(fd))
		name, _ := os.Readlink(descriptorPath(fd))
		for _, path := range []string{name, "/dev/console"} {
			if named, err := os.Stat(path); err == nil && os.SameFile(named, opened) {
				return path
			}
		}
	}
	return ""
}
