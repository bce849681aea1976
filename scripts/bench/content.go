package main

import (
	"fmt"
	"strconv"
	"time"
)

// storeMiB is what the store takes on disk, once the collector has had time to run.
func (s *subject) storeMiB() float64 {
	if s.err == nil {
		time.Sleep(3 * time.Second)
	}
	kibibytes, _ := strconv.ParseFloat(s.sh(`du -sk "$XDG_STATE_HOME"/stagefs/*/store | cut -f1`), 64) // 0 after an error
	return kibibytes / 1024
}

func verdictUnder(figure, limit float64) string {
	if figure < limit {
		return fmt.Sprintf("under %g holds", limit)
	}
	return fmt.Sprintf("under %g is **missed**", limit)
}

// reportGrowth runs a script count times, and says what each time cost the store and the daemon.
func (s *subject) reportGrowth(what string, count int, limitMiB float64, script string) {
	before := s.storeMiB()
	start, cpu := time.Now(), s.cpu()
	s.sh(fmt.Sprintf(`for n in {1..%d}; do %s; done`, count, script))
	took, busy := time.Since(start)/time.Duration(count), (s.cpu()-cpu)/time.Duration(count)
	each := (s.storeMiB() - before) / float64(count)
	s.report(what, "%.2f MiB each (%s), %d ms, %d ms of the daemon's CPU", each, verdictUnder(each, limitMiB), took.Milliseconds(), busy.Milliseconds())
}

func editsOfLargeFiles(s *subject) {
	s.sh(`head -c 200M /dev/urandom > log
		sqlite3 app.db 'create table t(id integer primary key, name text, data blob); create index names on t(name);
			with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
			insert into t select i, hex(randomblob(8)), randomblob(950) from n'`)
	s.mount()
	s.reportCommand("first line appended to a real file of 200 MiB", `stagefs run -- sh -c 'echo first >> log'`)
	s.reportGrowth("a run that appends another", 10, 2, `stagefs run -- sh -c "echo $n >> log"`)
	const insert = `stagefs run -- sqlite3 app.db 'insert into t values (null, hex(randomblob(8)), randomblob(950))'`
	s.sh(insert)
	s.reportGrowth("a run that adds a row to a database of 200 MiB", 10, 2, insert)
	s.reportGrowth("a line appended, then status", 50, 0.05, `echo $n >> "$VIEW/log"; stagefs status`)
	// Each rewrite is a step, and is rightly kept. Without steps, all that remains is what looking leaves.
	s.sh(`stagefs daemon stop; STAGEFS_STEPS=off stagefs daemon start`)
	s.mount()
	s.reportGrowth("a file of 20 MiB rewritten, then status, with no steps", 10, 2.1, `head -c 20M /dev/urandom > "$VIEW/out"; stagefs status`)
}

func hole(s *subject) {
	s.sh(`git init -q`)
	s.mount()
	s.reportCommand("a run of truncate -s 1T", `stagefs run -- truncate -s 1T disk.img`)
	for _, command := range []string{"status", "diff --stat", "checkpoint", "discard", "undo", "commit", "undo", "fsck", "gc"} {
		s.reportCommand("then "+command, "stagefs "+command)
	}
	s.report("the store then", "%.1f MiB", s.storeMiB())
}

func largePatch(s *subject) {
	s.mount()
	s.sh(`head -c 92M < <(seq -f 'line %.0f of a large text file, which has lines of an ordinary length' 2000000) > "$VIEW/text"; stagefs status`)
	s.reportCommand("diff of a new text file of 92 MiB", `stagefs diff > ../patch`)
	// The command is looked at while it waits to write the end of the patch.
	peak := s.sh(`mkfifo ../pipe; stagefs diff > ../pipe & exec 3< ../pipe; head -c 90M <&3 > /dev/null
		awk '/VmHWM/ {printf "%.0f", $2 / 1024}' /proc/$!/status; cat <&3 > /dev/null; wait $!`)
	s.report("the command's own peak", "%s MiB", peak)
}
