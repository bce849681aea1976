package main_test

import "testing"

const listTree = "find . -mindepth 1 -printf '%p %y\\n' | sort\n"

func TestRename(t *testing.T) {
	compareWithPlain(t, []behaviour{{
		name: "a directory moves by one system call",
		base: `mkdir -p vendor/left/pad attic; echo code > vendor/left/pad/main.c`,
		script: python(`
attempt(os.rename, "vendor/left", "attic/left")
attempt(os.rename, "attic", "vendor/attic")
attempt(os.stat, "vendor/left/pad")
print(read("vendor/attic/left/pad/main.c"))`),
	}, {
		name: "a moved directory keeps edited, untouched and deleted children apart",
		base: `mkdir -p app/{x,y/z}; for f in app/{1,2,x/3,x/4,y/z/5}; do echo $f > $f; done`,
		script: `echo early >> app/1; rm app/x/3; mv app srv; echo late >> srv/2; mv srv/y/z srv/x/; mv srv/x/4 four
			mkdir app; echo fresh > app/2; grep -r '' . | sort`,
	}, {
		name: "a replaced file's other names get a new ctime",
		base: `echo old > replaced; ln replaced twin; echo new > f`,
		script: python(`
before = os.stat("twin").st_ctime_ns
time.sleep(0.05)
os.rename("f", "replaced")
print(os.stat("twin").st_ctime_ns > before, os.stat("twin").st_nlink)`),
	}, {
		name:   "a directory moves away and back",
		base:   `mkdir -p d/e; echo 1 > d/e/f`,
		script: `mv d t; echo 2 > t/e/g; mv t d;` + listTree,
	}, {
		name:   "a parent and its child change places",
		base:   `mkdir -p outer/inner; echo o > outer/o; echo i > outer/inner/i`,
		script: `mv outer/inner t; mv outer t/inner; mv t outer; grep -r '' . | sort`,
	}, {
		name:   "a directory outlives its deleted parent",
		base:   `mkdir -p old/keep/deep old/junk; echo k > old/keep/deep/k; echo j > old/junk/j`,
		script: `mv old/keep .; rm -r old; grep -r '' .`,
	}, {
		name:   "files rotate",
		base:   `for n in 1 2 3; do echo $n > log.$n; done`,
		script: `mv log.3 t; mv log.2 log.3; mv log.1 log.2; mv t log.1; grep '' *`,
	}, {
		name: "what may replace what",
		base: `mkdir -p busy empty emptied src/sub; touch busy/.hidden emptied/f file src/s; ln -s busy link`,
		script: python(`
attempt(os.rename, "src", "busy")
attempt(os.rename, "src", "file")
attempt(os.rename, "src", "link")
attempt(os.rename, "file", "empty")
attempt(os.rename, "src", "src/sub/in")
attempt(os.rename, "absent", "file")
attempt(os.rename, "file", "file")
attempt(os.rename, "file", "link")
attempt(os.rename, "src", "empty")
os.unlink("emptied/f")
attempt(os.rename, "empty", "emptied")`) + listTree,
	}, {
		name: "descriptors follow their file and directory",
		base: `mkdir var; echo a > var/out`,
		script: python(`
out, parent = os.open("var/out", O_WRONLY | O_APPEND), os.open("var", O_RDONLY)
os.rename("var/out", "var/out.old"); os.write(out, b"b\n")
os.rename("var", "spool"); os.write(out, b"c\n")
os.close(os.open("out", O_CREAT | O_EXCL, 0o644, dir_fd=parent))
print(read("spool/out.old"), sorted(os.listdir(parent)))`),
	}, {
		name: "a replaced file stays open",
		base: `echo first > conf; echo second > conf.new`,
		script: python(`
fd = os.open("conf", O_RDWR)
os.rename("conf.new", "conf")
os.pwrite(fd, b"F", 0)
print(os.pread(fd, 99, 0), os.fstat(fd).st_nlink, read("conf"))`),
	}, {
		name: "flags",
		base: `mkdir -p one/in two; echo 1 > one/in/f; echo 2 > two/g; echo x > x; echo y > y; echo z > z`,
		script: python(`
attempt(renameat2, "x", "y", NOREPLACE)
attempt(renameat2, "x", "absent", EXCHANGE)
attempt(renameat2, "x", "y", NOREPLACE | EXCHANGE)
attempt(renameat2, "one", "one/in", EXCHANGE)
attempt(renameat2, "x", "y", EXCHANGE)
attempt(renameat2, "one", "two", EXCHANGE)
attempt(renameat2, "two/in", "y", EXCHANGE)
os.unlink("z")
attempt(renameat2, "x", "z", NOREPLACE)
print([os.stat(d).st_nlink for d in (".", "one", "two")])`) + `grep -r '' . | sort`,
	}, {
		name:   "two names of one file",
		base:   `echo same > a`,
		script: `ln a b; ` + python(`attempt(os.rename, "a", "b")`) + `stat -c '%n %h' *`,
	}, {
		name: "the working directory keeps its place",
		base: `mkdir -p p/q/r`,
		script: `top=$PWD; cd p/q/r; echo 1 > made; chmod 750 ..; ls -R "$top" > /dev/null; env pwd -P
			mv "$top/p" "$top/moved"; env pwd -P; cat made; ls ../..`,
	}})
}
