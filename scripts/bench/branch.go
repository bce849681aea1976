package main

import "fmt"

// diskOfBranchSession has the owner's checkout drift from a session's commit, and reads the whole view
// after each step.
func diskOfBranchSession(s *subject) {
	s.sh(copyGoSource + `. && chmod -R u+w . && git init -q && git add -f . && git commit -qm import
		stagefs -s task mount --from HEAD "$VIEW"`)
	for _, edited := range []int{0, 100, 1000} {
		differing := s.sh(fmt.Sprintf(`git ls-files | awk 'NR <= %d' > ../edited
			while read -r name; do echo >> "$name"; done < ../edited
			xargs -r -d '\n' du -k < ../edited | awk '{ sum += $1 } END { print sum + 0 }'`, edited))
		// In a new mount, so that the kernel has nothing cached.
		used := s.sh(`stagefs -s task unmount > /dev/null; stagefs -s task mount "$VIEW" > /dev/null
			find "$VIEW" -name .git -prune -o -type f -exec cat {} + > /dev/null
			du -sk "$XDG_STATE_HOME"/stagefs/*/store/grounds | cut -f 1`)
		s.report(fmt.Sprintf("a branch session, read whole, with %d real files changed", edited), "%s KiB; those files have %s KiB", used, differing)
	}
}
