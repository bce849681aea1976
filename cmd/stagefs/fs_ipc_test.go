package main_test

import "testing"

func TestProcessesMeetInTheView(t *testing.T) {
	compareWithPlain(t, []behaviour{{
		name:   "FIFOs",
		script: `mkdir run; mkfifo run/jobs; mv run/jobs run/queue; seq 3 > run/queue & wc -l < run/queue; wait; stat -c '%F %s' run/queue`,
	}, {
		name: "sockets",
		script: python(`
server = socket.socket(socket.AF_UNIX); server.bind("bound"); server.listen()
attempt(socket.socket(socket.AF_UNIX).bind, "bound")
os.link("bound", "linked"); os.rename("bound", "renamed")
for name in ("linked", "renamed", "bound"): attempt(socket.socket(socket.AF_UNIX).connect, name)
server.accept(); server.close(); attempt(socket.socket(socket.AF_UNIX).connect, "linked")
print(stat.S_ISSOCK(os.stat("linked").st_mode))`),
	}, {
		name: "locks hold across the first write and a rename",
		base: `echo 0123456789 > f`,
		script: python(`
def rival(name):
    if os.fork() == 0:
        fd = os.open(name, O_RDWR)
        attempt(fcntl.flock, fd, fcntl.LOCK_SH | fcntl.LOCK_NB)
        for start in (0, 5): attempt(fcntl.lockf, fd, fcntl.LOCK_EX | fcntl.LOCK_NB, 2, start)
        os._exit(0)
    os.wait()
fd = os.open("f", O_RDWR); fcntl.flock(fd, fcntl.LOCK_EX); fcntl.lockf(fd, fcntl.LOCK_EX, 4, 0)
rival("f")
os.write(fd, b"x"); os.rename("f", "g"); rival("g")
os.close(fd); rival("g")`),
	}, {
		name: "inotify reports what programs do",
		base: `mkdir src; echo 1 > src/a`,
		script: python(`
import struct
watch = libc.inotify_init()
MODIFY, CLOSE_WRITE, MOVED, CREATE, DELETE = 0x2, 0x8, 0xc0, 0x100, 0x200
checked(libc.inotify_add_watch(watch, b"src", MODIFY | CLOSE_WRITE | MOVED | CREATE | DELETE))
subprocess.run("echo 2 >> src/a; mkdir src/d; mv src/a src/b; rm src/b", shell=True)
events = os.read(watch, 4096)
while events:
    _, mask, _, size = struct.unpack_from("iIII", events)
    print(hex(mask), events[16:16 + size].rstrip(b"\0")); events = events[16 + size:]`),
	}, {
		name: "two SQLite writers share a write-ahead log",
		base: `sqlite3 app.db 'pragma journal_mode = wal; create table hits(writer, n)'`,
		script: `for writer in 1 2; do
				{ echo .timeout 60000; seq -f "insert into hits values($writer, %g);" 40; } | sqlite3 -bail app.db & pids+=($!)
			done; for pid in "${pids[@]}"; do wait $pid; done`,
		inspect: `sqlite3 app.db 'select writer, count(*), sum(n) from hits group by 1; pragma integrity_check'`,
		varies:  []string{"app.db"},
	}})
}
