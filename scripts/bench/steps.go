package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

// Each row of what steps cost runs its scenario with them and without.
var withAndWithoutSteps = []system{withoutSteps, stagefs}

const (
	writeSources  = `mkdir new && for i in {1..300}; do echo "package p; func F$i() int { return $i }" > new/f$i.go; done`
	parallelBuild = `(cd new && ls *.go | xargs -P 4 -n 1 "$(go env GOTOOLDIR)/compile" -p p)`
)

// oneLineSteps measures a thousand commands that each add a line to a file, in a session that already
// has so many files staged.
func oneLineSteps(staged int) func(*subject) {
	const steps, perDirectory = 1000, 100
	return func(s *subject) {
		s.sh(`git init -q; seq 100 > f; git add .; git commit -qm import`)
		s.mount()
		s.sh(fmt.Sprintf(`mkdir "$VIEW"/package-{0..%d}`, staged/perDirectory))
		s.each(staged, func(i int) error {
			return os.WriteFile(fmt.Sprintf("%s/package-%d/source-%d.go", s.view, i/perDirectory, i), []byte("new\n"), 0o644)
		})
		const storeSize = `stagefs steps -n 1 > /dev/null; stagefs gc > /dev/null; du -sk "$XDG_STATE_HOME" | cut -f1`
		sizeBefore, _ := strconv.ParseFloat(s.sh(storeSize), 64) // a failure is in s.err

		// The same commands with no write show what starting them takes.
		run := func(target string) (wall, cpu time.Duration) {
			start, cpuBefore := time.Now(), s.cpu()
			s.sh(fmt.Sprintf(`cd "$VIEW"; for i in {1..%d}; do sh -c "echo $i >> %s"; done; cd "$OLDPWD"; stagefs steps -n 1`, steps, target))
			return time.Since(start), s.cpu() - cpuBefore
		}
		idle, _ := run("/dev/null")
		wall, cpu := run("f")
		s.sh(fmt.Sprintf(`test "$(stagefs steps f | wc -l)" = %d`, steps))
		sizeAfter, _ := strconv.ParseFloat(s.sh(storeSize), 64)
		each := func(total time.Duration) float64 { return total.Seconds() * 1000 / steps }
		s.report(fmt.Sprintf("1,000 one-line steps, %d files staged", staged),
			"%.2f ms each (aim: 2), %.2f ms of the daemon's CPU; %.1f MiB in all (aim: 20)", each(wall-idle), each(cpu), (sizeAfter-sizeBefore)/1024)
	}
}
