package main

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stagefs/control"
	"stagefs/control/daemon"
)

// completionPatience is how long a busy or hung daemon may hold up the user's prompt.
const completionPatience = 3 * time.Second

// lister gives the candidates for a word. They need not begin with what was typed.
type lister func(ctx context.Context, t *target, typed string) ([]cobra.Completion, error)

// addCompletions completes each argument by its placeholder in the command's usage line.
func (a *app) addCompletions(command *cobra.Command) {
	if !command.HasParent() {
		// These fail only for a flag that does not exist.
		_ = command.RegisterFlagCompletionFunc("session", a.completeFrom(listSessions))
		_ = command.MarkPersistentFlagDirname("directory")
	}
	for _, flag := range []string{"from", "to"} {
		if command.Name() == "diff" {
			_ = command.RegisterFlagCompletionFunc(flag, a.completeFrom(listMoments))
		}
	}
	for _, child := range command.Commands() {
		a.addCompletions(child)
	}
	if !command.HasParent() || command.ValidArgsFunction != nil || command.ValidArgs != nil {
		return
	}
	placeholders := slices.DeleteFunc(strings.Fields(command.Use)[1:], func(word string) bool {
		return word == "[flags]" || strings.HasPrefix(strings.TrimPrefix(word, "["), "--")
	})
	command.ValidArgsFunction = func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		placeholder := ""
		if last := len(placeholders) - 1; len(args) <= last || last >= 0 && strings.Contains(placeholders[last], "...") {
			placeholder = strings.Trim(placeholders[min(len(args), last)], "[].")
		}
		return a.completerFor(command, placeholder)(command, args, typed)
	}
}

func (a *app) completerFor(command *cobra.Command, placeholder string) cobra.CompletionFunc {
	switch {
	case placeholder == "PATH":
		return a.completeFrom(listChangedPaths)
	case placeholder == "ID|NAME":
		return a.completeFrom(listMoments)
	case placeholder == "STEP":
		return a.completeFrom(listSteps)
	case placeholder == "FROM", placeholder == "TO" && command.Name() == "compare", placeholder == "NAME" && slices.Contains([]string{"rm", "start", "stop"}, command.Name()):
		return a.completeFrom(listSessions)
	case placeholder == "METHOD":
		return a.completeFrom(func(_ context.Context, t *target, _ string) ([]cobra.Completion, error) { return t.Offers.Methods, nil })
	case placeholder == "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case placeholder == "CMD", placeholder == "ARG":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case strings.Contains(placeholder, "|"):
		return cobra.FixedCompletions(strings.Split(placeholder, "|"), cobra.ShellCompDirectiveNoFileComp)
	}
	return cobra.NoFileCompletions
}

// completeFrom offers nothing when anything goes wrong: a prompt is no place for an error.
func (a *app) completeFrom(list lister) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionPatience)
		defer cancel()
		found := make(chan []cobra.Completion, 1)
		go func() {
			var candidates []cobra.Completion
			if t, ok := a.connectIfStored(ctx); ok {
				candidates, _ = list(ctx, t, typed)
			}
			found <- candidates
		}()
		var candidates []cobra.Completion
		select {
		case candidates = <-found:
		case <-ctx.Done():
		}
		candidates = slices.DeleteFunc(candidates, func(candidate string) bool { return !strings.HasPrefix(candidate, typed) })
		directive := cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
		// Bash quotes a lone candidate, but inserts what several have in common as it is.
		if shared := commonPrefix(candidates); len(candidates) > 1 && strings.ContainsAny(shared, "$`;&|<>") {
			return []cobra.Completion{shared}, directive | cobra.ShellCompDirectiveNoSpace
		}
		if len(candidates) == 1 && strings.HasSuffix(candidates[0], "/") && !strings.Contains(candidates[0], "\t") {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return candidates, directive
	}
}

func commonPrefix(words []string) string {
	if len(words) == 0 {
		return ""
	}
	first, last := []rune(slices.Min(words)), []rune(slices.Max(words))
	length := 0
	for length < len(first) && first[length] == last[length] {
		length++
	}
	return string(first[:length])
}

// connectIfStored makes no store. Unlike connect it leaves the daemon's notices for a command whose
// messages are seen.
func (a *app) connectIfStored(ctx context.Context) (*target, bool) {
	place, err := daemon.Find(a.dir)
	if err == nil && place.RunSocket == "" {
		_, err = os.Stat(place.StoreDir())
	}
	if err != nil {
		return nil, false
	}
	conn, err := daemon.Connect(ctx, place)
	return &target{Connection: conn, place: place, session: cmp.Or(a.session, place.Session)}, err == nil
}

func listSessions(ctx context.Context, t *target, _ string) (names []cobra.Completion, err error) {
	list, err := t.ListSessions(ctx, control.ListSessionsParams{Brief: true})
	for _, session := range list.Sessions {
		names = append(names, session.Name)
	}
	return names, err
}

func listCheckpoints(ctx context.Context, t *target, _ string) (candidates []cobra.Completion, err error) {
	log, err := t.Log(ctx, control.SessionParams{Session: t.session})
	for _, entry := range log.Entries {
		if entry.Kind == "checkpoint" {
			about := entry.Time.Local().Format(time.DateTime) + " " + strings.Join(strings.Fields(harmless(entry.Label)), " ")
			candidates = append(candidates, cobra.CompletionWithDesc(cmp.Or(entry.Name, decimal(entry.ID)), strings.TrimSpace(about)))
		}
	}
	return candidates, err
}

// listChangedPaths goes one directory at a time, as the shell does for files.
func listChangedPaths(ctx context.Context, t *target, typed string) ([]cobra.Completion, error) {
	typedDir := typed[:strings.LastIndexByte(typed, '/')+1]
	dir, err := t.place.Relative(cmp.Or(typedDir, "."))
	if err != nil {
		return nil, err
	}
	status, err := t.Status(ctx, control.StatusParams{Session: t.session})
	candidates := map[string]bool{}
	for _, change := range status.Changes {
		for _, path := range []control.Path{change.Path, change.OldPath} {
			below, inside := strings.CutPrefix(string(path), dir+"/")
			name := strings.SplitAfter(below, "/")[0]
			// The shells' protocol has no room for control characters.
			if !inside && dir != "." || name == "" || harmless(name) != name || strings.ContainsAny(name, "\t\n") {
				continue
			}
			if typedDir == "" && name[0] == '-' {
				name = "./" + name
			}
			candidates[typedDir+name] = true
		}
	}
	return slices.Sorted(maps.Keys(candidates)), err
}
