package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/hooks"
	"stagefs/control"
)

// maxHookRunes is more than the daemon keeps of a prompt, and far less than a request may hold.
const maxHookRunes = 4000

// hookCommand is run by an agent at each prompt, and by `stagefs shell` at each line. It prints nothing
// and never fails, since an agent would pass either on to its model.
func (a *app) hookCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "hook [LINE]",
		Short:  "Tell the session of a prompt on standard input, or of a line typed at its shell",
		Hidden: true,
		Args:   cobra.MaximumNArgs(1),
		Run: func(command *cobra.Command, args []string) {
			ctx, cancel := context.WithTimeout(command.Context(), 2*time.Second)
			defer cancel()
			var params control.InputParams
			if len(args) > 0 {
				params.Typed = fmt.Sprintf("%.*s", maxHookRunes, cmp.Or(strings.TrimSpace(args[0]), "shell"))
			} else if prompt, err := hooks.Prompt(os.Stdin); err == nil {
				params.Prompt = fmt.Sprintf("%.*s", maxHookRunes, prompt)
			}
			// The working directory may be anywhere by now.
			a.dir = cmp.Or(a.dir, os.Getenv("STAGEFS_WORKSPACE"))
			if t, reached := a.connectIfStored(ctx); reached {
				params.Session = t.session
				_ = t.Input(ctx, params)
			}
		},
	}
}

// withPromptHooks has Claude Code and Codex report their prompts. Any other command line stays as it is.
func withPromptHooks(argv []string) []string {
	// A confined run may not see this program where it is, but then PATH may lead to another.
	command := fmt.Sprintf("{ %s hook || stagefs hook || true; } 2>/dev/null", shellWord(ownPath()))
	return hooks.Add(argv, command, isTerminal(os.Stdin))
}

func ownPath() string {
	path, _ := os.Executable()
	return cmp.Or(path, "stagefs")
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
