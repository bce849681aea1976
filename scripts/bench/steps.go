package main

import (
	"fmt"
	"strconv"
	"time"
)

// Each row of what steps cost runs its scenario with them and without.
var withAndWithoutSteps = []system{withoutSteps, stagefs}

const (
	writeSources  = `mkdir new && for i in {1..300}; do echo "package p; func F$i() int { return $i }" > new/f$i.go; done`
	parallelBuild = `cd new && ls *.go | xargs -P 4 -n 1 "$(go env GOTOOLDIR)/compile" -p p`
)

// oneLineSteps measures a thousand commands that each add a line to a file, in an empty session or in
// one that has -files staged.
func oneLineSteps(crowded bool) func(*subject) {
	const steps = 1000
	return func(s *subject) {
		staged := 0
		if s.startRepository(); crowded {
			staged = s.files
			s.makeFiles(s.view+"/new", staged)
		}
		const storeSize = `stagefs steps -n 1 > /dev/null; stagefs gc > /dev/null; du -sk "$XDG_STATE_HOME" | cut -f1`
		sizeBefore, _ := strconv.ParseFloat(s.sh(storeSize), 64) // a failure is in s.err

		// The same commands with no write show what starting them takes.
		run := func(target string) (wall, cpu time.Duration) {
			start, cpuBefore := time.Now(), s.cpu()
			s.sh(fmt.Sprintf(`cd "$VIEW"; for i in {1..%d}; do sh -c "echo $i >> %s"; done; cd "$OLDPWD"; stagefs steps -n 1`, steps, target))
			return time.Since(start), s.cpu() - cpuBefore
		}
		idle, _ := run("/dev/null")
		wall, cpu := run("edited")
		s.sh(fmt.Sprintf(`test "$(stagefs steps edited | wc -l)" = %d`, steps))
		sizeAfter, _ := strconv.ParseFloat(s.sh(storeSize), 64)
		each := func(total time.Duration) float64 { return total.Seconds() * 1000 / steps }
		s.report(fmt.Sprintf("1,000 one-line steps, %d files staged", staged),
			"%.2f ms each (aim: 2), %.2f ms of the daemon's CPU; %.1f MiB in all (aim: 20)", each(wall-idle), each(cpu), (sizeAfter-sizeBefore)/1024)
	}
}
