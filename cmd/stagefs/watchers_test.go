package main_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/control"
)

// dirWatcher is inotify on one directory.
type dirWatcher struct {
	t    *testing.T
	file *os.File
	// seen has every event so far, as "kind name"; await has gone through the first passed of them.
	seen   []string
	passed int
}

func watchDir(t *testing.T, dir string) *dirWatcher {
	t.Helper()
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	noError(t, err)
	file := os.NewFile(uintptr(fd), "inotify")
	t.Cleanup(func() { file.Close() })
	_, err = unix.InotifyAddWatch(fd, dir, unix.IN_CREATE|unix.IN_MODIFY|unix.IN_DELETE)
	noError(t, err)
	return &dirWatcher{t: t, file: file}
}

func (w *dirWatcher) await(events ...string) {
	w.t.Helper()
	kinds := map[uint32]string{
		unix.IN_CREATE: "create", unix.IN_CREATE | unix.IN_ISDIR: "mkdir", unix.IN_MODIFY: "modify", unix.IN_DELETE: "delete",
	}
	noError(w.t, w.file.SetReadDeadline(time.Now().Add(30*time.Second)))
	buffer := make([]byte, 64<<10)
	for _, event := range events {
		for !slices.Contains(w.seen[w.passed:], event) {
			size, err := w.file.Read(buffer)
			if err != nil {
				w.t.Fatalf("waiting for %q: %v; seen: %q", event, err, w.seen)
			}
			for rest := buffer[:size]; len(rest) > 0; {
				end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[12:]))
				name := bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00")
				w.seen, rest = append(w.seen, kinds[binary.NativeEndian.Uint32(rest[4:])]+" "+string(name)), rest[end:]
			}
		}
	}
	w.passed = len(w.seen)
}

func TestWatchersInAMountAreWoken(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir src; echo old > src/f; touch src/gone; touch -d @1000000000 src/f`)
	mount := p.mount()
	watcher := watchDir(t, mount+"/src") // which nothing has listed
	p.sh(`rm src/gone`)
	watcher.await("delete gone")
	p.sh(`echo more >> src/f; mkdir src/d; ln -s f src/link; touch -d @1000000000 src/f`)
	watcher.await("modify f", "mkdir d", "create link")
	wantEqual(t, "changes", p.changes(), "")
	wantEqual(t, "the view", p.sh(`cd `+mount+`/src; stat -c '%n %F' *; stat -c %Y f`), "d directory\nf regular file\nlink symbolic link\n1000000000\n")

	p.stagefs("call", "fs.write", `{"path":"src/f","content":"new"}`)
	watcher.await("modify f")
	p.stagefs("call", "fs.write", `{"path":"src/src","content":"new"}`)
	watcher.await("create src", "modify src")
	p.stagefs("checkpoint", "both")
	p.stagefs("discard")
	watcher.await("modify f", "delete src")
	p.stagefs("restore", "both")
	watcher.await("modify f", "create src")
	p.stagefs("call", "fs.move", `{"from":"src/f","to":"src/g"}`)
	watcher.await("delete f", "create g")
	wantEqual(t, "the view", p.sh(`cd `+mount+`/src; echo *; cat g src`), "d g link src\nnewnew")
	wantEqual(t, "the real tree", p.sh(`cd src; echo *; cat f`), "d f link\nold\nmore\n")

	waitUntil(t, "only the daemon is left", func() bool { return len(p.processes()) == 1 })
	p.sh(`touch src/{1..2000}; stagefs unmount`) // while watchers are still being woken
	wantEqual(t, "files", p.sh(`ls src | wc -l`), "2003\n")
}

func TestWatchersInARunAreWokenButNotForHiddenFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`touch .env; mkfifo ../watching
		(cat ../watching; echo 1 > .env; rm .env; echo 1 > app.js) &
		stagefs run --hide .env -- node -e '
			fs.watch(".", (_, name) => { fs.writeFileSync("../first", name); process.exit() });
			fs.writeFileSync("../watching", "")'`)
	wantEqual(t, "the first event", p.sh(`cat ../first`), "app.js")
}

// What the helper is told about a name must never reach another program.
func TestWakingWatchersShowsNoFalseState(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	mount, client := p.mount(), p.apiClient()
	watcher := watchDir(t, mount)
	for round := range 25 {
		name := fmt.Sprint("n", round)
		_, err := client.Write(t.Context(), control.WriteParams{Path: control.Path(name), Content: &name})
		noError(t, err)
		_, err = client.Mkdir(t.Context(), control.MkdirParams{Path: control.Path(name + "d")})
		noError(t, err)
		dir, err := os.Open(mount + "/" + name + "d")
		noError(t, err)
		for range 300 {
			content, err := os.ReadFile(mount + "/" + name)
			opened, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", dir.Fd()))
			_, absent := os.Lstat(fmt.Sprint(mount, "/n", round-1))
			if string(content) != name || !strings.HasSuffix(opened, name+"d") || !os.IsNotExist(absent) {
				t.Fatalf("round %d: read %q (%v); the directory is %q; the deleted file gave %v", round, content, err, opened, absent)
			}
		}
		dir.Close()
		watcher.await("create " + name)
		_, err = client.Delete(t.Context(), control.DeleteParams{Path: control.Path(name)})
		noError(t, err)
	}
	watcher.await("delete n24")
}
