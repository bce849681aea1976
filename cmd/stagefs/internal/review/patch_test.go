package review

import (
	"fmt"
	"strings"
	"testing"
)

const shownCommit = `commit 1234

    diff --git a/in the message b/in the message

diff --git a/two words b/two words
old mode 100644
new mode 100755
--- a/two words
+++ b/two words
@@ -1,2 +1,2 @@ func
 same
--- removed dashes
+++ added pluses
@@ -9 +9 @@
-old
\ No newline at end of file
+new
diff --git "a/caf\351" "b/caf\351"
new file mode 100644
Binary files /dev/null and "b/caf\351" differ
diff --git a/short b/much longer
rename from short
rename to much longer
diff --cc merged
@@@ -4,2 -7,2 +5,2 @@@
  same
- ours
 -theirs
++both
`

func TestAPatchIsTakenApart(t *testing.T) {
	parsed := parsePatch(shownCommit)
	got := fmt.Sprintf("%q\n", parsed.preamble)
	for _, s := range parsed.sections {
		got += fmt.Sprintf("%q %q", s.path, s.facts)
		for _, line := range s.lines {
			got += fmt.Sprintf(" %d%c%q", line.Number, line.Sign, line.Text)
		}
		got += "\n"
	}
	const want = `["commit 1234" "" "    diff --git a/in the message b/in the message" ""]
"two words" ["old mode 100644" "new mode 100755"] 1 "same\n" 2-"-- removed dashes\n" 2+"++ added pluses\n"
"two words" [] 9-"old" 9+"new\n"
"caf\xe9" ["new file" "binary"]
"much longer" ["rename from short"]
"merged" [] 5 "same\n" 5-"ours\n" 6-"theirs\n" 6+"both\n"
`
	if got != want || parsed.cut {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	if long := parsePatch("diff --git a/f b/f\n@@ -0,0 +1 @@\n" + strings.Repeat("+\n", 2*mostPatchLines)); !long.cut || len(long.sections[0].lines) > mostPatchLines {
		t.Errorf("a long patch keeps %d lines", len(long.sections[0].lines))
	}
}
