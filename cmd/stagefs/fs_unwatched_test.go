package main_test

import (
	"fmt"
	"os"
	"strconv"
	"testing"
)

// withFewWatches runs a script beside a mount at $view, where a/b has no inotify watch: once with a
// watch on the directories above it, and once with none. a/b holds f, link and d/g.
func withFewWatches(t *testing.T, script, want string) {
	t.Parallel()
	for _, watches := range []int{0, 2} {
		t.Run(strconv.Itoa(watches), func(t *testing.T) {
			t.Parallel()
			p := newProject(t)
			p.sh(`mkdir -p a/b/d; cd a/b; echo one | tee f d/g; ln -s f link`)
			// The limit is that of a new user namespace, so the machine's stays as it is.
			got := p.execute(0, append([]string{"unshare", "--map-root-user", "--mount"}, bashArgv(fmt.Sprintf(`
				echo %d > /proc/sys/user/max_inotify_watches
				trap 'stagefs daemon stop > /dev/null' EXIT
				view=$(stagefs mount)
				echo staged > "$view/a/mine"
				%s
				cat /proc/$(stagefs daemon status --json | grep -oP '"pid": ?\K\d+')/fdinfo/* 2>&1 | grep -c '^inotify' || true`,
				watches, script))...)...)
			wantEqual(t, "output", got.stdout, fmt.Sprintf("%s%d\n", want, watches))
		})
	}
}

// Each look stands alone, since one that finds an edit tells the others of it.
func TestRealEditsShowWithTooFewWatches(t *testing.T) {
	for name, look := range map[string]string{
		"reading":            `cat f d/g e/g absent link`,
		"listing":            `echo * */*`,
		"listing, then read": `for f in *; do [[ -f $f ]] && read -r line < $f && echo $f $line; done`,
		"attributes":         `stat -c '%n %A %s %y' . f d e absent`,
	} {
		t.Run(name, func(t *testing.T) {
			withFewWatches(t, `show() (set +e; cd "$1/a/b"; { `+look+`; } 2>&1; true)
				keepingTimes() { touch -r "$1" ~/times; eval "$2"; touch -r ~/times "$1"; }
				for edit in 'echo two > f' 'echo six > f' 'keepingTimes f "echo ten > f"' 'echo longer >> f' \
					'echo saved > t; mv t f' 'chmod 700 f d' 'ln -sfn d link' 'touch absent' 'keepingTimes . "rm absent"' \
					'mv d e' 'echo ten > e/g' 'rm -r e f; mkdir f'
				do
					show "$view" > /dev/null
					(cd a/b; eval "$edit")
					sleep 0.1
					# One look must be enough: a build tool takes no second one.
					diff <(show "$view") <(show .) || echo "stale after: $edit"
				done`, "")
		})
	}
}

func TestRewritesShowWithTooFewWatches(t *testing.T) {
	withFewWatches(t, `for n in {10..39}; do
			echo $n > a/b/f; sleep 0.1
			((n % 2)) || : "$view"/a/b/*
			read -r got < "$view/a/b/f"; test $got = $n || echo "read $got for $n"
		done`, "")
}

func TestAChangedDirectoryShowsRealNamesWithTooFewWatches(t *testing.T) {
	withFewWatches(t, `chmod 700 "$view/a/b"; mv "$view/a/b/d" "$view/a/b/e"; ls "$view"/a/b/{,e} > /dev/null
		touch a/b/new a/b/d/h; sleep 0.1
		cd "$view/a/b"; echo * e/*; cd "$OLDPWD"`, "e f link new e/g e/h\n")
}

func TestCommitWithTooFewWatches(t *testing.T) {
	withFewWatches(t, `ls "$view/a/b" > /dev/null; echo real > a/b/theirs; stagefs commit > /dev/null
		cat a/mine "$view"/a/b/th*`, "staged\nreal\n")
}

// The kernel keeps names for long where the view can take them back. Each of these ends that.
func TestNamesThatLoseTheirWatchFollowTheRealTree(t *testing.T) {
	for name, c := range map[string]struct{ before, dir string }{
		"a committed directory":    {`mkdir $view/a/n; echo one > $view/a/n/f; look a/n; stagefs commit`, "a/n"},
		"one made on both sides":   {`mkdir $view/a/n; look a/n; mkdir a/n; echo one > a/n/f; stagefs status`, "a/n"},
		"one with many misses":     {`mkdir $view/a/n; ls $view/a/n/{1..200} || true; look a/n; stagefs commit`, "a/n"},
		"a file that was moved in": {`echo moved > $view/t; mv $view/t $view/a/b/f; stagefs commit`, "a/b"},
		"one equal to its base":    {`echo one > $view/t; mv $view/t $view/a/b/f; stagefs status`, "a/b"},
	} {
		t.Run(name, func(t *testing.T) {
			withFewWatches(t, `look() { cat "$view/$1"/{f,absent} 2>&1 || true; }
				{ `+c.before+`; look `+c.dir+`; } &> /dev/null
				(cd `+c.dir+`; echo saved > t; mv t f; echo appeared > absent); sleep 0.1
				look `+c.dir, "saved\nappeared\n")
		})
	}
}

func TestAWorkingDirectoryOutlastsItsCommitWithTooFewWatches(t *testing.T) {
	withFewWatches(t, `mkdir -p $view/n/d; project=$PWD
		(cd $view/n/d; echo > f; test ! -e absent; stagefs -C "$project" commit > /dev/null; basename "$(env pwd -P)")`, "d\n")
}

func TestHardLinksFollowTheRealTreeWithTooFewWatches(t *testing.T) {
	withFewWatches(t, `ln a/b/f a/g; stagefs status > /dev/null; cat $view/a/g $view/a/b/f > /dev/null
		echo two > a/b/f; sleep 0.1; cat $view/a/b/f
		echo six > a/b/f; sleep 0.1; cat $view/a/g`, "two\nsix\n")
}

func TestADirectoryThatBecomesUnreadableStillFollowsTheRealTree(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir d`)
	absent := p.mount() + "/d/absent"
	_, err := os.Lstat(absent)
	wantEqual(t, "missing at first", os.IsNotExist(err), true)
	p.sh(`chmod 311 d; stagefs status; touch d/absent`)
	waitUntil(t, "it shows", func() bool {
		_, err := os.Lstat(absent)
		return err == nil
	})
}
