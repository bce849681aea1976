package main_test

import "testing"

func TestFileContent(t *testing.T) {
	compareWithPlain(t, []behaviour{{
		name: "overwriting leaves no tail",
		base: `for f in cached cold emptied; do seq 3000 > $f; done`,
		script: `cat cached > /dev/null; echo short | tee cached > cold; : > emptied; echo end >> emptied
			wc -c *; cat *`,
	}, {
		name: "truncation down and up gives zeros",
		base: `seq 5000 > f; echo abc > g`,
		script: python(`
read("f"); os.truncate("f", 5); os.truncate("f", 9000); print(read("f").rstrip(b"\0"), len(read("f")))
os.truncate("g", 6); print(read("g"))`),
	}, {
		name: "earlier descriptors see later writes",
		base: `printf 0123456789 > f`,
		script: python(`
warm, cold = os.open("f", O_RDONLY), os.open("f", O_RDONLY)
os.pread(warm, 4, 0)
writer = os.open("f", O_WRONLY); os.pwrite(writer, b"ab", 3); os.pwrite(writer, b"z", 12)
print(os.pread(warm, 99, 0))
os.posix_fadvise(cold, 0, 0, os.POSIX_FADV_DONTNEED); print(os.pread(cold, 99, 0))`),
	}, {
		name:   "a small write into a large file",
		base:   `seq 1500000 > large`,
		script: `printf patch | dd of=large bs=1 seek=5000001 conv=notrunc status=none; sha256sum large`,
	}, {
		name:   "copies of equal content stay separate",
		base:   `echo twin | tee a b c`,
		script: `echo more >> a; truncate -s 2 b; grep '' a b c`,
	}, {
		name: "parallel appends lose nothing",
		base: `echo start > log`,
		script: `for writer in 1 2 3 4; do for n in $(seq 200); do echo "$writer $n" >> log; done & done; wait
			sort -o log log; wc log`,
	}, {
		name: "parallel first writes share one copy",
		base: `seq 400000 > f`,
		script: `for n in $(seq 8); do printf "<$n>" | dd of=f bs=3 seek=${n}0000 conv=notrunc status=none & done; wait
			grep -o '<.>' f`,
	}, {
		name: "open flags",
		base: `echo kept > f; ln -s absent dangling; mkdir d`,
		script: python(`
attempt(can_open, "f", O_CREAT | O_EXCL); attempt(can_open, "f", O_CREAT | O_WRONLY)
attempt(can_open, "f", os.O_DIRECTORY); attempt(can_open, "d", O_WRONLY); attempt(can_open, "f/x", O_CREAT)
attempt(can_open, "dangling", os.O_NOFOLLOW); attempt(can_open, "dangling", O_CREAT | O_EXCL)
attempt(can_open, "dangling", O_CREAT | O_WRONLY)
attempt(os.write, os.open("f", O_RDONLY), b"x"); attempt(os.write, os.open("f", O_WRONLY | O_APPEND | os.O_SYNC), b"x")
print(read("f"))`),
	}, {
		name: "fallocate",
		base: `seq 10000 | tee grown kept > punched`,
		script: python(`
for name, mode, at in (("grown", 0, 40000), ("kept", KEEP_SIZE, 40000), ("punched", KEEP_SIZE | PUNCH_HOLE, 100), ("new", 0, 0)):
    fd = os.open(name, O_RDWR | O_CREAT, 0o644); read(name)
    attempt(fallocate, fd, mode, at, 20000)
    print(os.fstat(fd).st_size, read(name).count(0))
print(os.fstat(fd).st_blocks * 512 >= 20000)`),
	}, {
		name: "sparse files stay sparse",
		base: `truncate -s 48M image; echo data | dd of=image bs=1M seek=16 conv=notrunc status=none`,
		script: python(`
for name in ("image", "new"):
    fd = os.open(name, O_RDWR | O_CREAT, 0o644); os.pwrite(fd, b"x", 32 << 20)
    attempt(os.lseek, fd, 0, os.SEEK_DATA); attempt(os.lseek, fd, 0, os.SEEK_HOLE); attempt(os.lseek, fd, 64 << 20, os.SEEK_DATA)`),
		inspect: python(`print([os.stat(name).st_blocks < 2048 for name in ("image", "new")])`),
	}, {
		name: "copying inside the kernel",
		base: `seq 100000 > source; seq 10 > target`,
		script: python(`
source, target = os.open("source", O_RDONLY), os.open("target", O_RDWR)
read("target"); attempt(os.copy_file_range, source, target, 3000, 10, 5)
attempt(os.sendfile, os.open("sent", O_CREAT | O_WRONLY, 0o644), source, 7, 5000)`) + `cp source whole; cksum *`,
	}, {
		name: "mappings",
		base: `head -c 20000 /dev/zero | tee shared private > watched`,
		script: python(`
fd = os.open("shared", O_RDWR); shared = mmap.mmap(fd, 0); os.close(fd)
shared[5000:5002] = b"hi"; print(read("shared")[5000:5002]); shared.close()
private = mmap.mmap(os.open("private", O_RDONLY), 0, access=mmap.ACCESS_COPY)
private[0] = 1; print(read("private")[0])
watched = mmap.mmap(os.open("watched", O_RDONLY), 0, access=mmap.ACCESS_READ); print(watched[9])
os.pwrite(os.open("watched", O_WRONLY), b"\7", 9); print(watched[9])
fd = os.open("new", O_CREAT | O_RDWR, 0o644); os.ftruncate(fd, 5000)
new = mmap.mmap(fd, 0); new[4999] = 65; new.flush()`),
	}, {
		name: "an unlinked file lives on",
		base: `echo unread > cold; echo edited > warm`,
		script: python(`
cold, warm = os.open("cold", O_RDWR), os.open("warm", O_RDWR)
os.write(warm, b"E")
for name, fd in (("cold", cold), ("warm", warm)):
    os.unlink(name); write(name, b"successor")
    print(os.pread(fd, 99, 0))
    os.pwrite(fd, b"++", 7); os.ftruncate(fd, 8); os.fchmod(fd, 0o640); os.utime(fd, (1, 2)); os.fsync(fd)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    s = os.fstat(fd)
    print(read("/proc/self/fd/%d" % fd), s.st_nlink, oct(s.st_mode), s.st_mtime, s.st_ino == os.stat(name).st_ino, read(name))`),
	}, {
		name: "O_TMPFILE",
		base: `mkdir d`,
		script: python(`
here = os.open(".", O_RDONLY)
for name, flags in (("d/named", 0), ("never", O_EXCL)):
    fd = os.open("d", os.O_TMPFILE | O_RDWR | flags, 0o640); os.write(fd, b"draft")
    print(os.fstat(fd).st_nlink, os.listdir("d"))
    attempt(os.link, "/proc/self/fd/%d" % fd, name, dst_dir_fd=here, follow_symlinks=True)
    os.write(fd, b" two"); print(os.fstat(fd).st_nlink, os.pread(fd, 99, 0))`),
	}, {
		name: "a program runs, and is replaced while it does",
		base: `cp /bin/bash program`,
		script: `./program -c 'cp program next; mv next program; echo still running'
			printf '#!/bin/sh\necho script\n' > tool; ./tool 2> /dev/null || echo "status $?"; chmod +x tool; ./tool`,
	}})
}
