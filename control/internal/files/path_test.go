package files

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"stagefs/control"
	"stagefs/gitctl"
	"stagefs/overlaystore"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// FuzzPathRules compares the resolver with the kernel's RESOLVE_BENEATH, in a tree with two links.
func FuzzPathRules(f *testing.F) {
	targets := []string{"d", "..", "../root/f", "d/../f", "d/l", "../l", "f/", "absent/..", ".", "/", "d//e/"}
	for _, name := range []string{"l", "l/f", "l/l/l", "d/l/e", "./d//l/", "d/../f", "/f", "f\x00", "", "f/x", "\xff"} {
		for _, top := range targets {
			for _, inner := range targets {
				f.Add(name, top, inner, len(top)%2 == 0)
			}
		}
	}
	root, state := filepath.Join(must(filepath.EvalSymlinks(f.TempDir())), "root"), f.TempDir()
	if err := errors.Join(os.MkdirAll(root+"/d/e", 0o755), os.WriteFile(root+"/f", nil, 0o644)); err != nil {
		f.Fatal(err)
	}
	store := must(overlaystore.Open(f.Context(), overlaystore.Options{Root: root, Dir: state + "/store", Git: gitctl.New(root, state)}))
	defer store.Close()
	session, service, top := must(store.Create("fuzz")), must(New(Config{Root: root})), must(os.Open(root))
	defer top.Close()

	f.Fuzz(func(t *testing.T, wire, topLink, innerLink string, follow bool) {
		name, err := Clean(control.Path(wire))
		if err != nil {
			return
		}
		if !filepath.IsLocal(name) || strings.Contains("/"+wire+"/", "/../") || strings.ContainsRune(name, 0) {
			t.Fatalf("%q was accepted as %q", wire, name)
		}
		for link, target := range map[string]string{root + "/l": topLink, root + "/d/l": innerLink} {
			os.Remove(link)
			_ = os.Symlink(target, link) // some targets cannot be stored, which leaves no link
		}
		how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW, Resolve: unix.RESOLVE_BENEATH}
		if follow {
			how.Flags = unix.O_PATH
		}
		fd, wantErr := unix.Openat2(int(top.Fd()), name, how)
		for wantErr == unix.EAGAIN { // any rename on the machine can cause this
			fd, wantErr = unix.Openat2(int(top.Fd()), name, how)
		}
		var want, got string
		switch wantErr {
		case nil:
			want = must(filepath.Rel(root, must(os.Readlink(fmt.Sprint("/proc/self/fd/", fd)))))
			unix.Close(fd)
		case unix.EXDEV:
			wantErr = errEscapes
		}
		var gotErr error
		_ = service.look(t.Context(), Session{Session: session}, "", func(c *call) error {
			var p place
			if p, gotErr = c.find(name, follow); gotErr == nil {
				got = p.last().path
			}
			return gotErr
		})
		// Unlike the kernel, the resolver goes on past a missing name, to say what could be made.
		if got != want || gotErr != wantErr && (wantErr != unix.ENOENT || gotErr != unix.ENAMETOOLONG) {
			t.Errorf("got %q, %v; the kernel has %q, %v", got, gotErr, want, wantErr)
		}
	})
}
