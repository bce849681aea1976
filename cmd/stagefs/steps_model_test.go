package main_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// drawCommand returns a shell command that works below a directory, and always leaves a mark there.
func drawCommand(r *rapid.T, dir string, number int) string {
	name := rapid.SampledFrom([]string{"a", "b", "d", "d/a", "d/b", "d/e", "d/e/a"})
	script := "cd " + dir
	for range rapid.IntRange(1, 3).Draw(r, "edits") {
		x, y := name.Draw(r, "x"), name.Draw(r, "y")
		if strings.HasPrefix(y, x+"/") {
			y = "c" // how far cp gets with copying a directory into itself depends on the numbers of its inodes
		}
		script += "; " + strings.NewReplacer("X", x, "Y", y, "#", fmt.Sprint(number)).Replace(rapid.SampledFrom([]string{
			"echo # > X", "echo # >> X", "sed -i 1s/.*/#/ X", "rm -r X", "mv -T X Y", "cp -rT X Y", "mkdir -p X", "ln -sfT # X", "ln -fT X Y",
			"chmod 700 X", "truncate -s 1 X", "rm -r X; mkdir X", "seq 9000 > X",
		}).Draw(r, "edit"))
	}
	return fmt.Sprintf("%s; echo %d > mark", script, number)
}

// TestModelOfSteps runs the same commands in a view and in a plain directory, of which it keeps a copy
// after each round. The commands of one round run at once, each in a directory of its own.
func TestModelOfSteps(t *testing.T) {
	useRapidSettings(t)
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		p := newProject(t)
		defer p.finish()
		p.sh(`for top in 0 1 2; do mkdir -p $top/d/e; seq 3 | tee $top/a $top/d/a $top/d/e/a; printf '\0' > $top/d/b; done; cp -a . ../plain`)
		rounds := rapid.IntRange(3, 8).Draw(r, "rounds")
		var program strings.Builder
		for round := 1; round <= rounds; round++ {
			commands := rapid.SampledFrom([]int{1, 1, 2, 3}).Draw(r, "commands")
			first := rapid.IntRange(0, 2).Draw(r, "directory")
			for i := range commands {
				// None ends before all have written, so that they share a step.
				fmt.Fprintf(&program, "sh -c '%s; echo > $0/%d.%d; until test $(ls $0 | grep -c ^%d) = %d; do echo %d > mark; done' $1 2> /dev/null &\n",
					drawCommand(r, fmt.Sprint((first+i)%3), round), round, i, round, commands, round)
			}
			fmt.Fprintf(&program, "wait; test -z \"$2\" || cp -a . $2.%d\n", round)
		}
		r.Log(program.String())
		noError(t, os.WriteFile(p.top+"/program", []byte(program.String()), 0o644))
		p.sh(`mkdir ../met ../met-too; stagefs run -- bash ../program $PWD/../met; cd ../plain; bash ../program $PWD/../met-too $PWD`)

		if steps := p.steps(); len(steps) != rounds {
			r.Fatalf("%d rounds made these steps: %v", rounds, steps)
		}
		mount := p.mount()
		for _, round := range rapid.Permutation([]int{1, 2, 3, 4, 5, 6, 7, 8}[:rounds]).Draw(r, "order") {
			p.stagefs("restore", fmt.Sprint("@", round))
			mustMatch(r, fmt.Sprint("the view at step ", round), fingerprintOf(t, mount), fingerprintOf(t, fmt.Sprint(p.top, "/plain.", round)))
		}
	})
}
