package main_test

import "testing"

func TestDirectories(t *testing.T) {
	compareWithPlain(t, []behaviour{{
		name: "only an empty directory can be removed",
		base: `mkdir -p old/sub bare; touch old/sub/f plain`,
		script: python(`
attempt(os.rmdir, "old"); attempt(os.rmdir, "old/sub")
attempt(os.rmdir, "plain"); attempt(os.unlink, "bare")
write("bare/new", b""); attempt(os.rmdir, "bare")
os.unlink("old/sub/f"); attempt(os.rmdir, "old/sub"); attempt(os.rmdir, "old")
attempt(os.mkdir, "plain"); attempt(os.mkdir, "bare"); attempt(os.mkdir, "old/sub")`),
	}, {
		name: "a directory made again starts empty",
		base: `mkdir -p out/{css,img}; echo stale | tee out/index out/css/site out/img/logo`,
		script: `rm -r out; mkdir -p out/css; ls -AR out; test ! -e out/css/site; echo stale > out/index
			mv out out2; mkdir out;` + listTree,
	}, {
		name: "every type becomes every other",
		base: `make_file() { echo $1 > $1; }; make_dir() { mkdir $1; echo $1 > $1/in; }; make_link() { ln -s to-$1 $1; }
			for from in file dir link; do for to in file dir link none; do make_$from $from-$to; done; done`,
		script: `rm -r *; for from in file dir link; do
				echo new > $from-file; mkdir $from-dir; echo new > $from-dir/other; ln -s elsewhere $from-link
			done;` + listTree,
	}, {
		name:   "link counts follow subdirectories",
		base:   `mkdir -p a/{1,2,3} b; touch a/f`,
		script: `stat -c %h . a b; mkdir a/4; rmdir a/1 a/2; mv a/3 b; stat -c %h . a b`,
	}, {
		name: "a listing survives deletion and creation",
		base: `mkdir big; for n in $(seq 1500); do : > big/entry-with-a-name-that-fills-the-buffer-$n; done`,
		script: python(`
seen = []
for entry in os.scandir("big"):
    if entry.name.startswith("entry"):
        seen.append(entry.name)
        os.unlink(entry.path)
        if len(seen) % 500 == 0: write("big/added-%d" % len(seen), b"")
print(len(seen), len(set(seen)), sorted(os.listdir("big")))`),
	}, {
		name: "a rewound listing is current",
		base: `mkdir d; touch d/{a,b}`,
		script: python(`
fd = os.open("d", O_RDONLY)
for change in (lambda: 0, lambda: write("d/c", b""), lambda: os.unlink("d/a"), lambda: os.rename("d/b", "d/e")):
    change(); print(sorted(os.listdir(fd)))`),
	}, {
		name: "listings give types, inode numbers and dots",
		base: `mkdir dir; touch file; ln -s file link`,
		script: `mkfifo pipe; echo x >> file; mkdir dir/sub; ls -fa . dir | sort;` + python(`
for entry in sorted(os.scandir(), key=lambda e: e.name):
    print(entry.name, entry.is_dir(), entry.is_symlink(), entry.inode() == os.lstat(entry).st_ino)
print(os.stat("dir/sub/..").st_ino == os.stat("dir").st_ino)`) + `rm pipe`,
	}, {
		name: "a removed directory that is still open",
		base: `mkdir d`,
		script: python(`
fd = os.open("d", O_RDONLY); os.rmdir("d"); os.mkdir("d"); write("d/f", b"")
print(os.fstat(fd).st_nlink); attempt(os.listdir, fd); attempt(os.mkdir, "x", dir_fd=fd)`),
	}, {
		name: "everything can be synced",
		base: `mkdir old; echo 1 > old/f`,
		script: `mkdir new; echo 2 > new/f;` + python(`
for name in (".", "old", "old/f", "new", "new/f"):
    fd = os.open(name, O_RDONLY); attempt(os.fsync, fd); attempt(os.fdatasync, fd)
checked(libc.syncfs(fd))`),
	}, {
		name: "odd names",
		base: `mkdir $'dir\n'; for name in 'a b' -rf $'tab\t' $'\xff\xfe' '"quoted"' 'back\slash' é $'e\xcc\x81' Case case .wh.case; do
			echo "$name" > "./$name"; done`,
		script: `for name in ./* .wh.*; do [ -d "$name" ] || { echo more >> "$name"; cp "$name" $'dir\n'/; }; done
			mv $'\xff\xfe' $'\x80\r'; rm ./-rf; ls -AbR;` + python(`
attempt(write, "n" * 255, b""); attempt(write, "n" * 256, b""); attempt(os.stat, "n" * 256); attempt(os.mkdir, "n" * 256)`),
	}, {
		name:   "a deep tree",
		base:   `mkdir -p $(printf 'level/%.0s' {1..150})`,
		script: `cd $(printf 'level/%.0s' {1..150}); echo bottom > f; cd "$OLDPWD"; mv level top; find . -name f -printf '%d\n'`,
	}, {
		name:   "statfs",
		script: python(`s = os.statvfs("."); print(s.f_namemax, s.f_bsize, s.f_frsize * s.f_blocks, 0 < s.f_bavail <= s.f_blocks, s.f_files)`),
	}})
}
