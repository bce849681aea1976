package main_test

import (
	"strings"
	"testing"
)

func TestMetadata(t *testing.T) {
	compareWithPlain(t, []behaviour{{
		name: "read-only files",
		base: `for f in deleted moved replaced opened; do echo $f > $f; done; chmod a-w *`,
		script: python(`
attempt(can_open, "opened", O_WRONLY); attempt(os.truncate, "opened", 0); print(os.access("opened", os.W_OK))
attempt(os.unlink, "deleted"); attempt(os.rename, "moved", "replaced")
os.chmod("opened", 0o600); attempt(write, "opened", b"now"); os.chmod("opened", 0o400)`),
	}, {
		name: "read-only directories",
		base: `mkdir closed; echo 1 > closed/f; chmod 555 closed`,
		script: python(`
attempt(write, "closed/new", b""); attempt(os.unlink, "closed/f"); attempt(os.rename, "closed/f", "f")
os.makedirs("cache/module"); write("cache/module/f", b"x"); os.chmod("cache/module", 0o555); os.chmod("cache", 0o500)`),
	}, {
		name: "a descriptor keeps the rights that it was opened with",
		base: `echo old > old`,
		script: python(`
for name, mode in (("object", 0o444), ("secret", 0), ("old", 0)):
    fd = os.open(name, O_CREAT | O_RDWR, mode); os.fchmod(fd, mode)
    os.write(fd, b"payload"); os.ftruncate(fd, 4); os.fsync(fd); os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    print(os.pread(fd, 9, 0)); attempt(can_open, name, O_RDWR); os.fchmod(fd, 0o444)`),
	}, {
		name: "modes and the umask",
		base: `touch old; mkdir dir`,
		script: `(umask 077; touch private; mkdir vault); (umask 0; touch public; mkdir commons)
			chmod 4751 old; chmod 3775 dir; mkdir dir/inherits; stat -c '%n %a' * dir/*
			echo x >> old; stat -c %a old`,
	}, {
		name: "everything belongs to the user",
		base: `mkdir d; touch d/old`,
		script: `touch new; ln -s new link; chown -h "$(id -u):$(id -g)" new link d d/old; stat -c '%n %U %G' . * d/*
			chown 0 new 2> /dev/null || echo refused`,
	}, {
		name: "times keep their nanoseconds",
		base: `echo x | tee old moved; mkdir dir; ln -s old link; touch -d @1234567890.987654321 moved`,
		script: `echo y > new; touch -h -d @1400000000.123456789 old new dir link; touch -a -d @1300000000.5 new
			touch -d @-86400.25 early; mv moved renamed; chmod 600 renamed; ln old second
			stat -c '%n %.9Y' *; stat -c %.9X new`,
	}, {
		name: "what moves a modification time",
		base: `mkdir d e; echo x | tee d/f d/g d/h`,
		script: python(`
def moves(what, watched, change):
    os.utime(watched, (1000, 1000)); change()
    print(what, abs(os.stat(watched).st_mtime - time.time()) < 600)
moves("read", "d/f", lambda: read("d/f"))
moves("open", "d/f", lambda: can_open("d/f", O_WRONLY))
moves("chmod", "d/f", lambda: os.chmod("d/f", 0o600))
moves("write", "d/f", lambda: os.write(os.open("d/f", O_WRONLY), b"y"))
moves("truncate", "d/g", lambda: os.truncate("d/g", 1))
moves("O_TRUNC", "d/h", lambda: can_open("d/h", O_WRONLY | O_TRUNC))
moves("touch", "d/h", lambda: os.utime("d/h"))
moves("child written", "d", lambda: write("d/f", b"z"))
moves("create", "d", lambda: write("d/new", b""))
moves("mkdir", "d", lambda: os.mkdir("d/sub"))
moves("unlink", "d", lambda: os.unlink("d/g"))
moves("rename from", "d", lambda: os.rename("d/h", "e/h"))
moves("rename to", "d", lambda: os.rename("e/h", "d/h"))`),
	}, {
		name: "extended attributes",
		base: `echo x | tee edited moved plain; mkdir dir; for f in edited moved dir; do setfattr -n user.old -v "of $f" $f; done
			setfattr -n user.doomed -v 1 edited`,
		script: `echo y >> edited; mv moved renamed;` + python(`
attempt(os.getxattr, "plain", "user.none"); attempt(os.removexattr, "plain", "user.none"); attempt(os.listxattr, "plain")
attempt(os.setxattr, "edited", "user.old", b"", os.XATTR_CREATE); attempt(os.setxattr, "edited", "user.none", b"", os.XATTR_REPLACE)
attempt(os.setxattr, "edited", "user.empty", b""); attempt(os.setxattr, "edited", "user.binary", bytes(range(256)) * 4)
attempt(os.removexattr, "edited", "user.doomed"); attempt(os.getxattr, "edited", "user.doomed")`) + `cp -a edited copy 2>&1`,
		inspect: python(`
for name in sorted(os.listdir()): print(name, [(key, os.getxattr(name, key)) for key in sorted(os.listxattr(name))])`),
	}, {
		name: "hard links",
		base: `mkdir store; echo v1 > store/blob; echo other > store/other`,
		script: `ln store/blob a; ln a b; echo v2 >> b; chmod 640 a; stat -c '%h %a %s' store/blob a b
			stat -c %i store/blob a b | uniq | wc -l; rm store/blob; echo v3 >> a; stat -c %h b; cat b
			ln store/other survivor; rm -r store; cat survivor; mkdir dir;` +
			python(`attempt(os.link, "dir", "x"); attempt(os.link, "a", "b")`),
		inspect: `stat -c '%n %h' a b survivor`,
	}, {
		name: "symbolic links",
		base: `mkdir d; echo target > d/f; ln -s d/f relative; ln -s d to-dir; ln -s /dev/null outside`,
		script: `echo through >> relative; echo in > to-dir/g; echo gone > outside; ln -s loop loop; ln -s $'odd\n\xff' odd
			ln -s "$(printf 'x/%.0s' {1..1000})" long; ln -sfn d/g relative; ln -P loop loop2; ln -s "$PWD/d/f" absolute
			echo absolute >> absolute; cat d/f relative; stat -c '%n %s %F' [l-r]*;` + python(`attempt(read, "loop"); attempt(os.readlink, "d/f")`),
	}})
}

func TestInodeNumbersAreStable(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir -p d/sub; echo x | tee untouched written chmodded moved d/sub/child; ln -s written link`)
	p.staged(`echo n > new; mkdir newdir`)
	const before = `stat -c %i . untouched written chmodded link new newdir moved d d/sub/child`
	const after = `stat -c %i . untouched written chmodded link new newdir renamed e e/sub/child`
	want := p.staged(before)
	distinct := map[string]bool{}
	for number := range strings.FieldsSeq(want) {
		distinct[number] = true
	}
	wantEqual(t, "distinct numbers", len(distinct), 10)

	wantEqual(t, "after changes", p.staged(`echo y | tee -a written new d/sub/child > /dev/null
		chmod 600 chmodded; mv moved renamed; mv d e;`+after), want)
	p.stagefs("status")
	wantEqual(t, "after status", p.staged(after), want)
	p.stagefs("daemon", "stop")
	wantEqual(t, "after a restart", p.staged(after), want)
}

// Looking at files, or putting them back as they were, is no change.
func TestNoChangeIsNotStaged(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; mkdir d; echo x | tee a b c e d/f; git add .; git commit -qm start`)
	wantEqual(t, "git status", p.staged(`cat a d/f > /dev/null; : >> a; : <> b; touch c; echo x > e
		mv d t; mv t d; echo 1 > brief; rm brief; chmod +x a; chmod -x a; git status --porcelain`), "")
	wantEqual(t, "changes", p.changes("--all"), "")
	wantEqual(t, "diff", p.stagefs("diff"), "")
}
