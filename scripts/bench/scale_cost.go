package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// These scenarios compare what commands cost in a large session with what they cost in an empty
// one, or with what git and cp take for the same files.

const filesPerDirectory = 100

// makeFiles writes small files, each with its own content, below top.
func (s *subject) makeFiles(top string, count int) {
	s.each(count, func(i int) error {
		dir := fmt.Sprintf("%s/package-%d", top, i/filesPerDirectory)
		if i%filesPerDirectory == 0 {
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return err
			}
		}
		return os.WriteFile(fmt.Sprintf("%s/source-%d.js", dir, i), fmt.Appendf(nil, "export default %d\n", i), 0o644)
	})
}

func (s *subject) startRepository() {
	s.sh(`git init -q; echo ignored/ > .gitignore; echo 0 > edited; git add .; git commit -qm start`)
	s.mount()
}

// timed runs a script, and returns how long it took.
func (s *subject) timed(script string) time.Duration {
	start := time.Now()
	s.sh(script)
	return time.Since(start)
}

// A smallCommand has little to do, whatever the session holds.
type smallCommand struct{ name, prepare, script string }

var (
	editingRun      = smallCommand{name: "a run that edits one file", script: `stagefs run -- sh -c 'echo 1 >> edited'`}
	foldedStatus    = smallCommand{name: "status", script: `stagefs status`}
	commitOfPath    = smallCommand{name: "a commit of one path", prepare: `echo 1 >> "$VIEW/edited"`, script: `stagefs commit edited`}
	namedCheckpoint = smallCommand{name: "a checkpoint", prepare: `echo 1 >> "$VIEW/edited"`, script: `stagefs checkpoint`}
)

// cost is what a command takes: its median time, and the longest that a write waited meanwhile.
type cost struct{ time, stall time.Duration }

func (s *subject) costOf(command smallCommand) (c cost) {
	const samples = 11
	times := make([]time.Duration, samples)
	for i := range times {
		s.sh(command.prepare)
		times[i] = s.timed(command.script)
	}
	slices.Sort(times)
	c.time = times[samples/2]
	c.stall = s.longestWriteDuring(func() {
		for range samples {
			s.sh(command.prepare)
			s.sh(command.script)
		}
	})
	return c
}

// longestWriteDuring writes to the view about every millisecond, and takes that file away afterwards.
func (s *subject) longestWriteDuring(work func()) (longest time.Duration) {
	path := s.view + "/written"
	done, ended := make(chan struct{}), make(chan error)
	go func() {
		for {
			start := time.Now()
			err := os.WriteFile(path, []byte("x"), 0o644)
			longest = max(longest, time.Since(start))
			if err != nil {
				ended <- err
				return
			}
			select {
			case <-done:
				ended <- os.Remove(path)
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	work()
	close(done)
	s.err = errors.Join(s.err, <-ended)
	return longest
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// costOfAChange measures the commands before and after the directory top is staged.
func costOfAChange(top, kind string, commands ...smallCommand) func(*subject) {
	return func(s *subject) {
		s.startRepository()
		s.sh(`sync -f .`)
		empty := make([]cost, len(commands))
		for i, command := range commands {
			empty[i] = s.costOf(command)
			s.sh(`stagefs discard`)
		}
		s.makeFiles(s.view+"/"+top, s.files)
		staged := fmt.Sprintf("%d %s files staged", s.files, kind)
		s.reportCommand(staged+": the first run, which looks at them", `stagefs run -- true`)
		s.reportCommand(staged+": the first checkpoint", `stagefs checkpoint`)
		s.rest()
		s.sh(`sync -f .`)
		for i, command := range commands {
			large := s.costOf(command)
			s.report(staged+": "+command.name, "%.0f ms, %.1f times the %.0f ms of an empty session; a write waited %.0f ms at most, and %.0f ms there",
				milliseconds(large.time), large.time.Seconds()/empty[i].time.Seconds(), milliseconds(empty[i].time),
				milliseconds(large.stall), milliseconds(empty[i].stall))
			s.sh(`stagefs commit edited`)
		}
		const runs = 10
		before := s.storeBytes()
		for range runs {
			s.sh(fmt.Sprintf(`stagefs run -- sh -c 'echo 1 >> %s/package-0/source-0.js'; stagefs checkpoint`, top))
		}
		s.report(staged+": a run that edits one of them, and a checkpoint", "%.0f KiB more in the store", (s.storeBytes()-before)/runs/1024)
	}
}

func (s *subject) storeBytes() (size float64) {
	if said := s.sh(`du -sB1 "$XDG_STATE_HOME"/stagefs/*/store/bodies | cut -f1`); s.err == nil {
		_, s.err = fmt.Sscan(said, &size)
	}
	return size
}

// manyNewFiles compares status and commit with git and cp on the same files.
func manyNewFiles(s *subject) {
	s.startRepository()
	s.sh(`git clone -q . ../plain`)
	s.makeFiles(s.top+"/plain/new", s.files)
	s.makeFiles(s.view+"/new", s.files)
	s.rest()
	compare := func(what, script, other, otherScript string) {
		s.sh(`sync -f .`)
		base := s.timed(otherScript)
		cpu := s.cpu()
		took := s.timed(script)
		s.report(fmt.Sprintf("%d new files: %s", s.files, what), "%.2f s, %.1f times the %.2f s of %s; %.2f s of the daemon's CPU, peak so far %.0f MiB",
			took.Seconds(), took.Seconds()/base.Seconds(), base.Seconds(), other, (s.cpu() - cpu).Seconds(), s.memory("VmHWM")/mebibyte)
	}
	counted := func(command string) string {
		return fmt.Sprintf(`test "$(%s | grep -c source-)" = %d`, command, s.files)
	}
	for _, what := range []string{"first status", "second status"} {
		compare(what, counted(`stagefs status`), "`git status -uall`", counted(`git -C ../plain status -uall`))
	}
	compare("commit", `stagefs commit > /dev/null`, "`cp -a` and `sync`", `cp -a ../plain/new ../copy; sync -f ../copy`)
	s.sh(`diff -r ../plain/new new`)
}
