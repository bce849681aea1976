package main_test

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/posixtest"
)

// Not parallel: one of the checks counts this process's descriptors.
func TestPosixSuite(t *testing.T) {
	p := newProject(t)
	mount := p.mount()
	defer time.AfterFunc(5*time.Minute, p.killEverything).Stop()
	for _, name := range slices.Sorted(maps.Keys(posixtest.All)) {
		if name == "FcntlFlockLocksFile" {
			continue // It wants a process to conflict with its own lock, which no local directory does.
		}
		skips := func(where, parent string) (skipped bool) {
			directory := filepath.Join(parent, name)
			noError(t, os.Mkdir(directory, 0o755))
			t.Run(name+"/"+where, func(t *testing.T) {
				defer func() { skipped = t.Skipped() }()
				posixtest.All[name](t, directory)
			})
			return skipped
		}
		if skips("view", mount) && !skips("plain", p.top) {
			t.Errorf("%s finds a feature missing that a plain directory has", name)
		}
	}
	wantSameTree(t, "the real tree", p.fingerprint(), fingerprint{})
}
