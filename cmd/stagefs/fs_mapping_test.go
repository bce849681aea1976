package main_test

import (
	"fmt"
	"strings"
	"testing"
)

// dirtyMappings writes to many pages of the files in $VIEW, and holds them unsynced while $CHECK runs.
// That is no child of the writer, whose descriptors it would close, and so flush.
const dirtyMappings = `python3 - <<'END' | { read -r writer; eval "$CHECK"; kill -9 $writer; } || [ $? = 137 ]
import ctypes, mmap, os, time
os.chdir(os.environ["VIEW"])
held = []
for name in "plain", "unreadable", "protected":
    with open(name, "r+b") as file:
        held.append(mmap.mmap(file.fileno(), 0))
os.chmod("unreadable", 0o200)
for pages in held:
    pages[:] = b"1" * len(pages)
address = ctypes.addressof(ctypes.c_char.from_buffer(held[-1]))
assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), len(held[-1]), mmap.PROT_READ) == 0
print(os.getpid(), flush=True)
time.sleep(60)
END`

func TestMappedPagesAreInTheSessionWithoutASync(t *testing.T) {
	t.Parallel()
	// The daemon is killed at once, so a page that arrives late is lost.
	const saveAndKill = `stagefs checkpoint saved >/dev/null; kill -9 $DAEMON`
	const stop = `kill $DAEMON; while kill -0 $DAEMON; do sleep 0.01; done`
	for name, each := range map[string]struct{ view, check string }{
		"a mount":                        {`$(stagefs mount)`, saveAndKill},
		"a mount for other users":        {`$(stagefs mount --allow-other)`, saveAndKill},
		"a daemon that is stopping":      {`$(stagefs mount)`, stop},
		"the same, in immediate mode":    {`$(stagefs session mode immediate >&2; stagefs mount)`, stop},
		"a run, with its own mount path": {``, saveAndKill},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`for name in plain unreadable protected; do head -c 100k /dev/zero > $name; done; stagefs daemon start`)
			p.setenv("DAEMON", fmt.Sprint(p.daemonPID()))
			p.setenv("CHECK", each.check)
			if each.view == "" {
				p.stagedExit(1, "export VIEW=.; "+dirtyMappings)
			} else {
				p.sh("export VIEW=" + each.view + "; " + dirtyMappings)
			}
			if each.check == saveAndKill {
				p.stagefs("restore", "saved")
			}
			names := "plain unreadable protected"
			if strings.Contains(name, "immediate") {
				names = "plain protected" // no name leads to the third, and the mount has no nodes of ours
			}
			wantEqual(t, "bytes that were lost", p.staged(`chmod u+r unreadable; cat `+names+` | tr -d 1 | wc -c`), "0\n")
		})
	}
}
