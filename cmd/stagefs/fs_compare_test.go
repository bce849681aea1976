package main_test

import (
	"os"
	"strings"
	"testing"
)

// A behaviour is something that programs do to a directory. A plain directory is the judge: the view
// must print the same, and hold the same tree.
type behaviour struct {
	name string
	// base prepares the tree, and script works on it.
	base, script string
	// inspect prints what a fingerprint lacks. Its output must survive a crash and a commit.
	inspect string
	// varies names the files whose bytes differ from one run to the next, besides .git.
	varies []string
}

// compareWithPlain runs each behaviour on files of the real tree, and again on files that the
// session itself has made and sealed.
func compareWithPlain(t *testing.T, behaviours []behaviour) {
	t.Parallel()
	for _, b := range behaviours {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			b.compare(newProject(t), func(p *project) { p.sh(b.base) })
		})
		if b.base == "" {
			continue
		}
		t.Run(b.name+", all staged", func(t *testing.T) {
			t.Parallel()
			b.compare(newProject(t), func(p *project) {
				p.staged(b.base)
				p.stagefs("status", "--all")
			})
		})
	}
}

func (b behaviour) compare(p *project, prepare func(*project)) {
	t := p.t
	p.setenv("GIT_AUTHOR_DATE", "1700000000 +0000")
	p.setenv("GIT_COMMITTER_DATE", "1700000000 +0000")
	varying := append([]string{".git"}, b.varies...)

	// The plain run uses the same path, because tools write it into their files.
	p.sh(b.base)
	wantOutput := p.sh(b.script)
	wantInspected := p.sh(b.inspect)
	wantTree := p.fingerprint().without(varying...)
	if wantOutput+wantInspected == "" {
		t.Fatal("the script prints nothing to compare")
	}
	noError(t, removeTree(p.real))
	noError(t, os.Mkdir(p.real, 0o755))

	prepare(p)
	untouched := p.fingerprint()
	mount := p.mount()
	wantEqual(t, "output in the view", p.staged(b.script), wantOutput)
	wantEqual(t, "inspecting the view", p.staged(b.inspect), wantInspected)
	view := fingerprintOf(t, mount)
	wantSameTree(t, "the view", view.without(varying...), wantTree)

	p.killDaemon()
	mount = p.mount()
	wantSameTree(t, "the view after a crash", fingerprintOf(t, mount), view)
	wantEqual(t, "inspecting the view after a crash", p.staged(b.inspect), wantInspected)
	wantSameTree(t, "the real tree before commit", p.fingerprint(), untouched)

	p.stagefs("commit", "--ignored")
	committed := view.without(".git").withoutSpecialFiles()
	wantSameTree(t, "the real tree after commit", p.fingerprint().without(".git").withoutSpecialFiles(), committed)
	wantSameTree(t, "the view after commit", fingerprintOf(t, mount).without(".git").withoutSpecialFiles(), committed)
	wantEqual(t, "inspecting the real tree after commit", p.sh(b.inspect), wantInspected)
	wantEqual(t, "pending after commit", p.changes("--all"), "")
}

// withoutSpecialFiles leaves out FIFOs and sockets, which hold nothing to commit.
func (f fingerprint) withoutSpecialFiles() fingerprint {
	return f.except(func(_, what string) bool { return strings.ContainsAny(what[:1], "pS") })
}

// python wraps a program, for system calls that no shell tool makes. In it, attempt(f, args...)
// prints what a call returns, or the name of its error.
func python(program string) string {
	return "python3 - <<'END'\n" + pythonPrelude + program + "\nEND\n"
}

const pythonPrelude = `
import ctypes, errno, fcntl, mmap, os, socket, stat, subprocess, sys, time
from os import O_APPEND, O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY
sys.stdout.reconfigure(line_buffering=True)
def attempt(call, *args, **options):
    try: print(call.__name__, call(*args, **options))
    except OSError as error: print(call.__name__, errno.errorcode[error.errno])
libc = ctypes.CDLL(None, use_errno=True)
def checked(result):
    if result < 0: raise OSError(ctypes.get_errno(), "")
NOREPLACE, EXCHANGE = 1, 2
def renameat2(old, new, flags): checked(libc.renameat2(-100, old.encode(), -100, new.encode(), flags))
KEEP_SIZE, PUNCH_HOLE = 1, 2
def fallocate(fd, mode, at, size): checked(libc.fallocate(fd, mode, ctypes.c_int64(at), ctypes.c_int64(size)))
def can_open(name, flags): os.close(os.open(name, flags, 0o644))
def read(name):
    with open(name, "rb") as file: return file.read()
def write(name, data):
    with open(name, "wb") as file: file.write(data)
`
