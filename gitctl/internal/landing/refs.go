package landing

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"stagefs/gitctl/internal/gitcmd"
	"stagefs/gitctl/internal/intent"
	"stagefs/gitctl/internal/repo"
)

const (
	tagPrefix    = "refs/tags/"
	remotePrefix = "refs/remotes/"
	stashRef     = "refs/stash"
)

// verdicts maps each ref that the session set, and whose value the real repository lacks, to the
// reason why it cannot move there; "" if it can.
type verdicts map[string]string

func (p *planner) judgeRefs(ctx context.Context) (verdicts, error) {
	judged := verdicts{}
	for _, name := range p.changedRefs() {
		view, base, now := p.view.refs[name], p.base.refs[name], p.realRefs[name]
		if view == "" || view == now {
			continue
		}
		isTag, isBranch := strings.HasPrefix(name, tagPrefix), strings.HasPrefix(name, repo.BranchPrefix)
		// The session's own move of a real branch is no move of the owner's.
		if isBranch && slices.Contains(p.state.Published[strings.TrimPrefix(name, repo.BranchPrefix)], now) {
			base = now
		}
		var ahead, behind bool
		if now != "" && !isTag {
			common, err := p.git().Line(ctx, "merge-base", view, now)
			// Git fails where there is no common commit, or the ref names no commit.
			if err != nil && gitcmd.ExitCode(err) < 0 {
				return nil, err
			}
			ahead, behind = common == now, common == view
		}
		switch {
		case strings.HasPrefix(name, "refs/replace/"):
			judged[name] = "it changes what history shows"
		case now == "" && base != "":
			judged[name] = "it was deleted in the real repository"
		case now == "" && !p.final.free(name):
			judged[name] = "its name clashes with a real ref"
		case now == "", ahead && (now == base || !isBranch):
			judged[name] = ""
		case isTag:
			judged[name] = "the real repository has another tag of that name"
		case now == base:
			judged[name] = "the session rewrote its history"
		case !behind:
			judged[name] = "it has moved in the real repository too"
		}
	}
	return judged, nil
}

// planRefs moves the refs that can, and keeps the others. heads is where each work tree will stand.
func (p *planner) planRefs(judged verdicts, heads []repo.Head) {
	var created, advanced, held, deleted []string
	main := p.worktrees[0]
	for _, name := range p.changedRefs() {
		if p.view.refs[name] == "" && p.realRefs[name] != "" {
			deleted = append(deleted, name)
		}
		reason, pending := judged[name]
		if !pending {
			continue
		}
		if reason == "" {
			judged[name] = p.whyHeld(name, heads)
		}
		switch {
		case judged[name] != "":
			held = append(held, name)
			continue
		case p.realRefs[name] == "":
			created = append(created, name)
		default:
			advanced = append(advanced, name)
		}
		p.move(name, p.view.refs[name])
	}
	if advanced != nil {
		p.note(main, "Fast-forwarded %s.", list(advanced, refTitle))
	}
	if created != nil {
		p.note(main, "Created %s.", list(created, refTitle))
	}
	// Last, so that a kept ref never takes a name that the session itself used.
	for _, name := range held {
		p.note(main, "Left %s as it is, because %s; the session's version is at %s.",
			refTitle(name), judged[name], p.keep(strings.TrimPrefix(name, "refs/"), p.view.refs[name]))
	}
	if deleted != nil {
		p.note(main, "The real repository keeps %s, which the session deleted.", list(deleted, refTitle))
	}
}

// whyHeld says which work tree would not follow if a branch moved.
func (p *planner) whyHeld(name string, heads []repo.Head) string {
	for i, w := range p.worktrees {
		switch {
		case w.leaving, w.busy.Ref != name && heads[i].Ref != name:
		case w.busy.Name != "":
			return "a " + w.busy.Name + " is under way in the real repository"
		case heads[i].Commit == p.view.refs[name]:
		case w.begun.Name != "":
			return "the session has not finished its " + w.begun.Name
		case w.dir == ".":
			return "it is checked out, and the real HEAD cannot follow the session's"
		default:
			return "it is checked out in " + printable(w.WorkTree)
		}
	}
	return ""
}

func (p *planner) move(name, id string) {
	p.plan.Refs = append(p.plan.Refs, intent.RefMove{Name: intent.Bytes(name), Old: p.realRefs[name], New: id})
	p.final.set(name, id)
}

// notInRefName matches what git allows in no component of a ref's name.
var notInRefName = regexp.MustCompile(`[\x00-\x20\x7f~^:?*[\\/]|\.\.+|@\{|^\.|\.lock$`)

// keep plans a ref for id below the session's name, and returns it for a note. What an earlier
// commit kept under the same name stays, and this one goes into a numbered directory.
func (p *planner) keep(name, id string) string {
	prefix := "refs/stagefs/" + notInRefName.ReplaceAllString(p.state.Session, "_")
	// A ref cannot lie below another.
	if p.final.ids["refs/stagefs"] != "" {
		prefix = strings.Replace(prefix, "stagefs/", "stagefs-", 1)
	}
	for p.final.ids[prefix] != "" {
		prefix += "_"
	}
	for n := 1; ; n++ {
		ref := path.Join(prefix, name)
		if n > 1 {
			ref = path.Join(prefix, fmt.Sprint(n), name)
		}
		if p.final.free(ref) {
			p.move(ref, id)
		}
		if p.final.ids[ref] == id {
			p.keptAt[id] = ref
			return printable(ref)
		}
	}
}

// keepStashes keeps each stash entry that the session made. The real stash is a stack that the
// owner pops by position, so nothing is pushed onto it.
func (p *planner) keepStashes(ctx context.Context) error {
	if p.view.refs[stashRef] == p.base.refs[stashRef] && !p.touched("logs/"+stashRef) {
		return nil
	}
	inView, err := stashEntries(ctx, p.git(), p.view.refs)
	if err != nil {
		return err
	}
	inBase, err := stashEntries(ctx, p.base.shadow.Borrowing(p.real.CommonDir), p.base.refs)
	if err != nil {
		return err
	}
	for position, id := range inView {
		if !slices.Contains(inBase, id) {
			p.note(p.worktrees[0], "The session's stash@{%d} is at %s, for `git stash apply`.", position, p.keep(fmt.Sprint("stash/", position), id))
		}
	}
	if slices.ContainsFunc(inBase, func(id string) bool { return !slices.Contains(inView, id) }) {
		p.note(p.worktrees[0], "The real stash keeps the entries that the session dropped.")
	}
	return nil
}

func stashEntries(ctx context.Context, git gitcmd.Git, refs repo.Refs) ([]string, error) {
	top := refs[stashRef]
	if top == "" {
		return nil, nil
	}
	out, err := git.Output(ctx, "", "rev-list", "--ignore-missing", "--walk-reflogs", stashRef, "--")
	entries := gitcmd.Split(out, "\n")
	if !slices.Contains(entries, top) {
		entries = slices.Insert(entries, 0, top)
	}
	return entries, err
}

// refNames knows which names are taken. As with files, "a" and "a/b" cannot both exist.
type refNames struct {
	ids  repo.Refs
	dirs map[string]bool
}

func newRefNames(refs repo.Refs) *refNames {
	names := &refNames{ids: repo.Refs{}, dirs: map[string]bool{}}
	for name, id := range refs {
		names.set(name, id)
	}
	return names
}

func (n *refNames) set(name, id string) {
	n.ids[name] = id
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		n.dirs[dir] = true
	}
}

func (n *refNames) free(name string) bool {
	for above := name; above != "."; above = path.Dir(above) {
		if n.ids[above] != "" {
			return false
		}
	}
	return !n.dirs[name]
}
