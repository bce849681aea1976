package main_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRealEditsShowInAWarmMount(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p d/deep; echo one | tee f d/deep/g; ln -s f link`)
	mount := p.mount()
	for _, edit := range []string{
		`echo two > f`,
		`echo a longer line >> f`,
		`echo s > f`,
		`echo saved > f.tmp; mv f.tmp f`,
		`chmod 700 f d`,
		`ln -sfn d link`,
		`touch absent`,
		`mv d e`,
		`echo moved >> e/deep/g`,
		`mkdir -p d/deep; echo again > d/deep/g`,
		`rm -r e f; mkdir f; echo file > e`,
	} {
		// Fill the kernel's caches, the negative one included.
		fingerprintOf(t, mount)
		_, _ = os.Lstat(mount + "/absent")
		p.sh(edit)
		// No stagefs command runs here, since any would bring the view up to date.
		waitUntil(t, "the view shows: "+edit, func() bool {
			return p.shExit(anyExit, `list() { find "$1" -mindepth 1 -printf '%P %M %l\n' | sort; }
				diff -r --no-dereference . `+mount+`; diff <(list .) <(list `+mount+`)`).exit == 0
		})
	}
	wantEqual(t, "changes", p.changes(), "")
}

func TestRemovingAStagedFileSparesTheRealOneThatItCovered(t *testing.T) {
	t.Parallel()
	for _, removal := range []string{`rm d/f`, `mv d/f moved`, `if rm -r d; then exit 1; fi`} {
		for _, between := range []string{`stagefs status`, `stagefs daemon stop`} {
			p := newProject(t)
			p.sh(`mkdir d`)
			p.staged(`echo staged > d/f`)
			p.sh(`echo real > d/f; ` + between)
			wantEqual(t, "before "+removal, p.staged(`cat d/f`), "staged\n")
			wantEqual(t, "after "+removal, p.staged(removal+`; cat d/f`), "real\n")
			wantEqual(t, "the real file after commit", p.sh(`stagefs commit >&2; cat d/f`), "real\n")
		}
	}
}

func TestRealEditsShowAtOnceToTheNextCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.mount()
	p.sh(`for n in $(seq 20); do echo $n > f; touch new-$n; test "$(stagefs run -- cat f new-$n)" = $n; done`)
}

func TestStagedContentHidesRealEdits(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo base | tee edited deleted other`)
	p.mount()
	p.staged(`echo staged > edited; rm deleted; cat other`)
	p.sh(`echo owner | tee edited deleted other`)
	wantEqual(t, "the view", p.staged(`grep '' *`), "edited:staged\nother:owner\n")
}

func TestReadersNeverSeeHalfASave(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	// Each version's letter tells its length.
	version := func(letter byte) []byte { return bytes.Repeat([]byte{letter}, 1+int(letter)*7919%300000) }
	noError(t, os.WriteFile(p.path("f"), version(0), 0o644))
	mount := p.mount()
	for letter := byte(1); letter < 60; letter++ {
		noError(t, os.WriteFile(p.path("f.tmp"), version(letter), 0o644))
		noError(t, os.Rename(p.path("f.tmp"), p.path("f")))
		waitUntil(t, "the save shows", func() bool {
			got, err := os.ReadFile(mount + "/f")
			if errors.Is(err, syscall.ESTALE) {
				return false // The file was replaced between open and read.
			}
			noError(t, err)
			if len(got) == 0 || !bytes.Equal(got, version(got[0])) {
				t.Fatalf("during save %d, read %d bytes that are no version of the file", letter, len(got))
			}
			return got[0] == letter
		})
	}
}

func TestOpenReaderKeepsAReplacedRealFile(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	want := p.sh(`seq 500000 | tee f`)
	file, err := os.Open(p.mount() + "/f")
	noError(t, err)
	defer file.Close()
	start := make([]byte, 10)
	_, err = io.ReadFull(file, start)
	noError(t, err)
	p.sh(`echo new > f.tmp; mv f.tmp f`)
	wantEqual(t, "a new reader", p.staged(`cat f`), "new\n")
	rest, err := io.ReadAll(file)
	noError(t, err)
	wantEqual(t, "the old reader got the old content", string(start)+string(rest) == want, true)
}

func TestWorkingDirectorySurvivesChangesAroundIt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p a/b`)
	inside := filepath.Join(p.mount(), "a/b")
	got := p.sh(`stagefs() { command stagefs -C "$real" "$@" > /dev/null; }; real=$PWD; cd ` + inside + `
		touch "$real"/a/{sibling,b/child}; chmod 750 "$real/a/b"; stagefs status; env pwd -P
		echo 1 > mine; stagefs discard; env pwd -P
		echo 2 > mine; stagefs commit; env pwd -P; ls`)
	wantEqual(t, "output", got, inside+"\n"+inside+"\n"+inside+"\nchild\nmine\n")
}

func TestSharedMappingAcrossCommitAndDiscard(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`printf 000 > f`)
	file, err := os.OpenFile(p.mount()+"/f", os.O_RDWR, 0)
	noError(t, err)
	defer file.Close()
	memory, err := unix.Mmap(int(file.Fd()), 0, 3, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	noError(t, err)
	defer func() { noError(t, unix.Munmap(memory)) }()

	memory[0] = '1'
	p.stagefs("commit")
	wantEqual(t, "committed without msync", p.sh(`cat f`), "100")

	memory[1] = '2'
	wantEqual(t, "staged after the commit", p.changes(), "modified f")
	p.stagefs("discard")
	memory[2] = '3'
	noError(t, unix.Msync(memory, unix.MS_SYNC))
	wantEqual(t, "the view after discard", p.staged(`cat f`), "100")
	wantEqual(t, "the real file", p.sh(`cat f`), "100")
}

func TestARealEditThroughAnotherHardLinkShows(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]string{
		"under a staged file":      `echo one > f; stagefs run -- sh -c 'echo mine > d/g'`,
		"under a staged directory": `echo one > f; stagefs run -- mkdir d/g`,
		"deleted in the session":   `echo one | tee f d/g; stagefs run -- rm d/g`,
		"of a committed file":      `stagefs run -- sh -c 'ls d; echo one > f'; stagefs commit`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`mkdir d`)
			p.mount()
			p.sh(prepare)
			show := `cat f; stat -c %a f`
			wantEqual(t, "at first", p.staged(show), "one\n644\n")
			p.sh(`ln -f f d/g`)
			wantEqual(t, "linked", p.staged(show), "one\n644\n")
			p.sh(`echo two > d/g`)
			wantEqual(t, "written", p.staged(show), "two\n644\n")
			p.sh(`chmod 600 d/g`)
			wantEqual(t, "after chmod", p.staged(show), "two\n600\n")
		})
	}
}

func TestARealEditShowsAfterItsHardLinkHasGone(t *testing.T) {
	t.Parallel()
	for name, then := range map[string]string{
		"removed":   `rm g`,
		"replaced":  `echo other > t; mv t g`,
		"moved out": `mv g ..`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`echo one > f; ln f g; ln f h`)
			p.mount()
			show := `cat f h; stat -c %h f`
			wantEqual(t, "at first", p.staged(show), "one\none\n3\n")
			p.sh(fmt.Sprintf(`kill -STOP %[1]d; trap 'kill -CONT %[1]d' EXIT; echo two > g; %s`, p.daemonPID(), then))
			wantEqual(t, "afterwards", p.staged(show), "two\ntwo\n"+p.sh(`stat -c %h f`))
		})
	}
}

func TestARealLinkToAFileThatTheSessionWroteIsTheSameFile(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]string{
		"committed new":     `stagefs run -- sh -c 'echo one > f'; stagefs commit`,
		"committed changed": `echo old > f; stagefs run -- sh -c 'echo one > f'; stagefs commit`,
		"saved unchanged":   `echo one > f; stagefs run -- sh -c 'echo one > t; mv t f'; stagefs status`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.mount()
			p.sh(prepare + `; ln f g`)
			show := `cat g; stat -c %h g; stat -c %i f g | uniq | wc -l`
			wantEqual(t, "in the view", p.staged(`echo two >> f; `+show), "one\ntwo\n2\n1\n")
			p.stagefs("commit")
			wantEqual(t, "committed", p.sh(show), "one\ntwo\n2\n1\n")
		})
	}
}

func TestAHardLinkThatTheSessionBrokeStaysBroken(t *testing.T) {
	t.Parallel()
	for name, between := range map[string]string{
		"at once":            `:`,
		"after a restart":    `stagefs daemon stop`,
		"after a real touch": `touch f; stagefs status; stagefs daemon stop`,
		"after another link": `ln f ../h; stagefs status; stagefs daemon stop`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`mkdir d; echo one > f; ln f d/g; stagefs run -- sh -c 'cp f t; mv t f'; stagefs status; ` + between)
			p.staged(`echo G > d/g; echo F > f`)
			p.stagefs("commit")
			wantEqual(t, "committed", p.sh(`cat f d/g`), "F\nG\n")
		})
	}
}

func TestAFileSavedUnchangedFollowsItsRealOneDespiteALinkOutside(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo one > f; ln f ../outside; stagefs run -- sh -c 'cp f t; mv t f'; stagefs status; echo two >> f`)
	wantEqual(t, "the view", p.staged(`cat f`), "one\ntwo\n")
}

func TestHardLinkFromOutsideIsNeverWrittenThrough(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo shared > ../blob; ln ../blob f`)
	p.staged(`echo mine >> f; chmod 600 f`)
	p.stagefs("commit")
	wantEqual(t, "both names", p.sh(`cat f ../blob; stat -c %a f ../blob`), "shared\nmine\nshared\n600\n644\n")
}
