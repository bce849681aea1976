package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

var scaleScenarios = []struct {
	row     string
	measure func(*subject)
}{
	{"idle", idleDaemon}, {"files", manyFiles}, {"large", largeFiles}, {"edits", editsOfLargeFiles}, {"hole", hole}, {"patch", largePatch},
	{"sessions", manySessions}, {"directory", wideDirectory}, {"branch", diskOfBranchSession},
	{"cost-ignored", costOfAChange("ignored", "ignored", editingRun, foldedStatus, commitOfPath, namedCheckpoint)},
	{"cost-listed", costOfAChange("new", "new", editingRun, commitOfPath, namedCheckpoint)}, {"new", manyNewFiles},
	{"steps-few", oneLineSteps(false)}, {"steps-many", oneLineSteps(true)},
}

func scaleRows() (names []string) {
	for _, scenario := range scaleScenarios {
		names = append(names, scenario.row)
	}
	return names
}

// measureScale takes each figure once, and prints it as it comes.
func (b *bench) measureScale() error {
	fmt.Println("| work | measured |\n|---|---|")
	for _, scenario := range scaleScenarios {
		if slices.Contains(b.rows, scenario.row) {
			s := b.newSubject(scenario.row)
			scenario.measure(s)
			if err := s.close(); err != nil {
				return fmt.Errorf("%s: %w", scenario.row, err)
			}
		}
	}
	return nil
}

func idleDaemon(s *subject) {
	s.mount()
	s.sh(`echo staged > "$VIEW/f"; stagefs status`)
	s.rest()
	start, cpu := time.Now(), s.cpu()
	s.rest()
	s.report("idle with a mount", "%.1f ms of CPU in %.0f s", (s.cpu()-cpu).Seconds()*1000, time.Since(start).Seconds())
	s.reportMemory("idle with a mount")
}

func manyFiles(s *subject) {
	const files, staged, perDirectory = 110_000, 100_000, 100
	name := func(top string, i int) string {
		return fmt.Sprintf("%s/package-%d/source-%d.go", top, i/perDirectory, i)
	}
	s.sh(fmt.Sprintf(`mkdir package-{0..%d}`, files/perDirectory-1))
	s.each(files, func(i int) error { return os.WriteFile(name(s.real, i), []byte("old\n"), 0o644) })
	s.sh(`git init -q; git add .; git commit -qm import`)
	s.mount()
	perFile := func(what string) {
		s.rest()
		s.reportMemory(what)
		s.report(what, "%.0f anonymous bytes for each file", s.memory("RssAnon")/files)
	}
	s.sh(fmt.Sprintf(`test "$(find "$VIEW"/package-* -type f -size 1 | wc -l)" = %d`, files))
	perFile("110,000 files known")

	probe := func(when string) {
		const count = 2000
		fresh := func(i int) string { return name(s.view, staged+i) + ".new" }
		for _, operation := range []struct {
			name string
			do   func(i int) error
		}{
			{"create", func(i int) error { return os.WriteFile(fresh(i), []byte("new\n"), 0o644) }},
			{"chmod", func(i int) error { return os.Chmod(fresh(i), 0o755) }},
			{"rename", func(i int) error { return os.Rename(fresh(i), fresh(i)+"er") }},
			{"unlink", func(i int) error { return os.Remove(fresh(i) + "er") }},
		} {
			s.reportEach(operation.name+", "+when, count, func() { s.each(count, operation.do) })
		}
	}
	probe("none staged")
	rewrite := func(from, to int) {
		s.reportEach(fmt.Sprintf("rewrite real files %d to %d", from, to), to-from, func() {
			s.each(to-from, func(i int) error { return os.WriteFile(name(s.view, from+i), fmt.Appendln(nil, from+i), 0o644) })
		})
	}
	rewrite(0, staged/10)
	rewrite(staged/10, staged-staged/10)
	rewrite(staged-staged/10, staged)
	probe("100,000 staged")
	perFile("110,000 files known, 100,000 staged")
	s.reportCommand("first status", `stagefs status`)
	s.reportCommand("second status", `stagefs status`)
	s.reportCommand("commit", `stagefs commit`)
	s.sh(fmt.Sprintf(`test "$(git diff-files --name-only | wc -l)" = %d; stagefs unmount`, staged))
	s.rest()
	s.reportMemory("idle after that commit, unmounted")
}

func largeFiles(s *subject) {
	s.mount()
	s.reportCommand("stage a sparse file of 4 GiB", `truncate -s 4G "$VIEW/sparse"; echo end >> "$VIEW/sparse"`)
	s.reportCommand("commit it", `stagefs commit`)
	s.reportCommand("append to it, and commit", `echo more >> "$VIEW/sparse"; stagefs commit`)
	s.report("on disk", "%s KiB in the real tree, %s KiB in the store", s.sh(`du -k sparse | cut -f1`), s.sh(`du -sk "$XDG_STATE_HOME" | cut -f1`))
	const content = `head -c 4G < <(yes 0123456789abcdefghijklmnopqrstuvwxyz)`
	s.reportCommand("stage a full file of 4 GiB", content+` | dd of="$VIEW/full" bs=1M iflag=fullblock`)
	s.reportCommand("commit it", `stagefs commit`)
	s.sh(content + ` | cmp - full`)
}

func manySessions(s *subject) {
	s.sh(`echo real > f`)
	s.mount()
	s.reportCommand("mount 50 more sessions, and write in each", `for n in {1..50}; do
		mkdir "$VIEW$n"; stagefs -s s$n mount "$VIEW$n"; echo $n >> "$VIEW$n/f"; done`)
	s.sh(`for n in {1..50}; do test "$(cat "$VIEW$n/f")" = "real"$'\n'$n; done`)
	s.rest()
	s.reportMemory("idle with those mounts")
}

func wideDirectory(s *subject) {
	sizes := []int{10_000, 100_000}
	for _, size := range sizes {
		s.sh(fmt.Sprintf(`mkdir real-%d; cd $_; seq %[1]d | xargs touch`, size))
	}
	s.mount()
	list := func(kind string, size int) {
		s.reportEach(fmt.Sprintf("first listing of %d %s entries", size, kind), size, func() {
			entries, err := os.ReadDir(fmt.Sprintf("%s/%s-%d", s.view, kind, size))
			if err == nil && len(entries) != size {
				err = fmt.Errorf("listed %d entries of %d", len(entries), size)
			}
			s.err = errors.Join(s.err, err)
		})
	}
	for _, size := range sizes {
		list("real", size)
		s.sh(fmt.Sprintf(`mkdir "$VIEW/staged-%d"; cd $_; seq %[1]d | xargs touch`, size))
		list("staged", size)
	}
}
