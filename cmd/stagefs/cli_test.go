package main_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestWrongUsageExitsTwo(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo new > f`)
	for _, arguments := range []string{
		"nonsense", "status --nonsense", "status extra", "session", "session nonsense", "daemon nonsense", "restore", "session rm ''",
		"session new a/b", "-s .. status", "-s '' discard", "discard ''", "discard ../outside", "commit --expect ''", "commit --check ''",
		"commit --branch b", "commit -m text", "commit --branch b -m text --force", "gc --older-than 3", "gc --keep -1",
		"call", "call capabilities '[]'", "call capabilities '{'", `call session.status '{"unknown":1}'`,
	} {
		result := p.shExit(2, "stagefs "+arguments)
		wantContains(t, result.stderr, "stagefs: ")
	}
	wantContains(t, p.shExit(2, `stagefs stauts`).stderr, "Did you mean", "status")
	wantEqual(t, "changes", p.changes(), "added f")
}

func TestEveryCommandHasAnExampleAndIsDocumented(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	manual, err := os.ReadFile(checkoutPath("docs/commands.md"))
	noError(t, err)
	section := regexp.MustCompile(`(?s)\n(?:Available Commands|Everyday):\n(.*?)\n\nFlags:`)
	listed := regexp.MustCompile(`(?m)^  (\S+)`)
	var seen []string
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		command := queue[0]
		seen = append(seen, command)
		help := p.stagefs(append(strings.Fields(command), "--help")...)
		wantContains(t, help, "Examples:\n  ")
		children := section.FindStringSubmatch(help)
		if children == nil {
			if !strings.Contains(string(manual), "`"+command) {
				t.Errorf("docs/commands.md does not mention %s", command)
			}
			continue
		}
		for _, line := range listed.FindAllStringSubmatch(children[1], -1) {
			if name := line[1]; name != "help" && name != "completion" {
				queue = append(queue, strings.TrimSpace(command+" "+name))
			}
		}
	}
	wantContains(t, strings.Join(seen, ","), "session fork")
}

// jsonShape lists the keys of an object, and marks those whose value is null.
func jsonShape(t *testing.T, text string) string {
	t.Helper()
	var object map[string]json.RawMessage
	noError(t, json.Unmarshal([]byte(text), &object))
	keys := slices.Sorted(maps.Keys(object))
	for i, key := range keys {
		if string(object[key]) == "null" {
			keys[i] += "=null"
		}
	}
	return strings.Join(keys, " ")
}

func TestJSONShapes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const status = "changes digest git git_obstacles git_pending mode oldest_pending_age_ms revision session total_bytes_pending"
	for _, c := range []struct{ command, keys string }{
		{"status", status},
		{"diff", "encoding files patch"},
		{"log", "entries"},
		{"session list", "sessions"},
		{"commit", "committed_paths digest edited_meanwhile_paths failed_paths git merged_paths notes skipped skipped_paths went_along_paths"},
		{"status", status},
		{"discard", "discarded_paths"},
		{"sync", "marked_paths merged_paths notes unmerged"},
		{"checkpoint first", "after automatic changes id kind label name time"},
		{"restore first", "restored_paths"},
		{"session new a", "session"},
		{"session fork a b", "session"},
		{"session rm b", "session"},
		{"mount", "allow_other lasting lost_includes path runs session unstaged_dirs"},
		{"unmount", "path session"},
		{"gc", "bodies bytes history_entries"},
		{"fsck", "bodies problems sessions"},
		{"daemon status", "log mounts pid running socket started state_dir version workspace"},
		{"version", "commit version"},
	} {
		wantEqual(t, c.command, jsonShape(t, p.sh("stagefs --json "+c.command)), c.keys)
	}
	p.staged(`echo new > f`)
	var listed struct{ Changes []json.RawMessage }
	p.decode(&listed, "status")
	wantEqual(t, "a change", jsonShape(t, string(listed.Changes[0])), "bytes_added bytes_removed conflict edited_meanwhile ignored kind old_path path version")
	const step, wentBack = "command commands git id ignored_files open paths time", "git kept_paths merged_paths notes paths session step"
	var history struct{ Steps []json.RawMessage }
	p.decode(&history, "steps")
	wantEqual(t, "a step", jsonShape(t, string(history.Steps[0])), step)
	for _, c := range []struct{ command, keys string }{
		{"steps", "session steps"},
		{"show @1", "command commands encoding files git id ignored_files open patch paths time"},
		{"blame f", "lines path steps"},
		{"revert @1", wentBack},
		{"rewind @1", wentBack},
		{"restore @1", "notes restored_paths"},
	} {
		wantEqual(t, c.command, jsonShape(t, p.sh("stagefs --json "+c.command)), c.keys)
	}
	p.stagefs("discard")
	wantEqual(t, "undo", jsonShape(t, p.stagefs("undo", "--json")), "merged_paths operation session undone_paths")
}

func TestARefusedCommitNamesItsPaths(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`echo base > f`)
	p.staged(`echo session > f`)
	p.sh(`echo owner > f`)
	wantContains(t, p.stagefs("status"), "conflict: ", "stagefs sync")
	refused := p.shExit(3, `stagefs commit --json`)
	wantContains(t, refused.stderr, "nothing was written", "\n  f   ", "stagefs sync")
	var report struct {
		Error       struct{ Kind string }
		FailedPaths []struct{ Path, Reason string } `json:"failed_paths"`
	}
	noError(t, json.Unmarshal([]byte(refused.stdout), &report))
	wantEqual(t, "kind", report.Error.Kind, "conflict")
	if len(report.FailedPaths) != 1 || report.FailedPaths[0].Path != "f" || report.FailedPaths[0].Reason == "" {
		t.Errorf("failed_paths: %+v", report.FailedPaths)
	}
}

func TestOnlyTheDefaultSessionNeedNotExist(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	wantEqual(t, "default", p.sh(`stagefs status; stagefs diff; stagefs log`), "Session default: no changes\nSession default has no history.\n")
	for _, command := range []string{"status", "diff", "log", "commit", "discard", "undo", "unmount"} {
		wantContains(t, p.execute(1, "stagefs", "-s", "typo", command).stderr, "typo")
	}
	wantContains(t, p.stagefs("session", "list"), "No sessions")
	p.sh(`STAGEFS_SESSION=made stagefs checkpoint`)
	wantContains(t, p.stagefs("-s", "made", "call", "session.status"), `"session": "made"`)
}

func TestRemovingASessionNeedsForceForPendingChanges(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	view := p.mount("-s", "a")
	p.sh(`echo new > ` + view + `/f; stagefs session fork a b`)
	for _, name := range []string{"a", "b"} {
		wantContains(t, p.execute(4, "stagefs", "session", "rm", name).stderr, "--force")
	}
	wantEqual(t, "the mount after a refusal", p.sh(`cat `+view+`/f`), "new\n")
	p.sh(`stagefs session rm --force a; stagefs session rm --force b; stagefs mount; stagefs session rm default`)
	wantContains(t, p.stagefs("session", "list"), "No sessions")
}

func TestPathsAreRelativeToTheCurrentDirectory(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`mkdir sub; ln -s project ../link`)
	p.staged(`touch a sub/a sub/b sub/c sub/d`)
	p.sh(`cd ../link/sub; stagefs discard a "$PWD/b"; cd /; stagefs -C "$OLDPWD" discard c`)
	wantEqual(t, "changes", p.changes(), "added a, added sub/d")
	wantContains(t, p.shExit(1, `stagefs diff typo`).stderr, "typo")
}

func TestOddBytesSurviveTheAPI(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`printf 'caf\351\r\n' > $'caf\351'; echo a > '"quoted'; echo b > $'line\nbreak'`)
	wantEqual(t, "changes", p.changes(), `added "\"quoted", added "caf\351", added line`+"\nbreak")
	p.sh(`mkdir ../copy; stagefs diff > ../patch; cd ../copy; git apply ../patch`)
	p.sh(`stagefs commit $'caf\351' '"quoted' $'line\nbreak'`)
	wantEqual(t, "changes", p.changes(), "")
	wantSameTree(t, "the patch's result", fingerprintOf(t, p.top+"/copy"), p.fingerprint())
}

func TestControlCharactersNeverReachATerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`printf '\033]0;title\a\n' > $'a\033[2J\302\233'`)
	for _, command := range []string{
		"status", "status --json", "diff", "diff --stat", "commit --dry-run", "log", `discard $'no\033[2J'`, `commit --check 'cat a*; false'`,
	} {
		process := p.command("bash", "-c", "stagefs "+command)
		terminal, err := pty.Start(process)
		noError(t, err)
		output, _ := io.ReadAll(terminal) // it ends in EIO
		terminal.Close()
		_ = process.Wait() // two of the commands fail on purpose
		shown := string(output)
		if strings.HasPrefix(command, "commit") { // a slow one shows its progress, and erases that line
			shown = strings.ReplaceAll(shown, "\r\x1b[K", "")
		}
		if strings.ContainsAny(shown, "\x1b\a\u009b") || !regexp.MustCompile(`\\(033|u001b|x1b)`).Match(output) {
			t.Errorf("stagefs %s printed %q", command, output)
		}
	}
}

func TestCheckRunsAtTheProjectPathWithTheCallersEnvironment(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.staged(`echo new > f`)
	failed := p.shExit(4, `WORD=given stagefs commit --check 'seq 100000; echo "$WORD $PWD $(cat f)" >&2; touch litter; exit 9'`)
	wantContains(t, failed.stderr, "left out", fmt.Sprintf("100000\ngiven %s new\n", p.real), "status 9")
	if len(failed.stderr) > 70_000 {
		t.Errorf("%d bytes of output", len(failed.stderr))
	}
	wantEqual(t, "real tree", p.sh(`ls`), "")
	p.stagefs("commit", "--check", "touch litter; ! stagefs commit")
	wantEqual(t, "real tree", p.sh(`ls`), "f\n")
	wantEqual(t, "mounts", len(p.mounts()), 1)
}

func TestCommitToABranchUsesTheCallersIdentity(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`git init -q; git commit -q --allow-empty -m first`)
	p.staged(`echo new > f`)
	wantContains(t, p.sh(`GIT_AUTHOR_NAME=caller stagefs commit --branch topic -m 'Add f'`), "topic")
	wantEqual(t, "the commit", p.sh(`git log -1 --format='%an %s' topic; git show topic:f; ls`), "caller Add f\nnew\n")
	wantEqual(t, "changes", p.changes(), "added f")
}
