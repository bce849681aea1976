package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/control"
)

func (a *app) commentCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "comment PATH:LINE[-LINE] TEXT",
		Short: "Leave a review comment on lines of the session",
		Long: `Leave a review comment on lines of a file, as the session has it. The comment stays
with the session, and follows its lines. A TEXT of - is read from standard input.`,
		Example: `  stagefs comment src/api.go:40 "this needs a timeout"
  stagefs comment src/api.go:40-60 "split this up"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("comment needs PATH:LINE and one TEXT; put the text in quotes")
			}
			if _, first, _ := splitLines(args[0]); first == 0 {
				return fmt.Errorf("%q names no line; write PATH:LINE, counting from 1", args[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			text, err := promptText(args[1], os.Stdin)
			if err != nil {
				return err
			}
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			name, first, last := splitLines(args[0])
			paths, err := t.paths([]string{name})
			if err != nil {
				return err
			}
			comment, err := t.AddComment(command.Context(), control.CommentParams{Session: t.session, Path: paths[0], Line: first, EndLine: last, Text: text})
			if err != nil {
				return err
			}
			return a.report(comment, func(p *page) {
				p.linef("Comment %d is on %s; `stagefs comments` prints them all.", comment.ID, display.Place(comment))
			})
		},
	}
}

func (a *app) commentsCommand() *cobra.Command {
	var params control.CommentsParams
	command := &cobra.Command{
		Use:   "comments",
		Short: "Print the open review comments as a prompt for an agent",
		Example: `  stagefs comments
  stagefs run -- claude "$(stagefs comments)"`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = t.session
			listed, err := t.Comments(command.Context(), params)
			switch {
			case err != nil:
			case a.json:
				err = a.printJSON(listed)
			case len(listed.Comments) == 0: // and nothing that a pipe would take for a prompt
				a.warnf("session %s has no open comments", t.session)
			default:
				_, err = io.WriteString(a.stdout, commentsPrompt(listed.Comments))
			}
			return err
		},
	}
	command.Flags().BoolVar(&params.All, "all", false, "also print the resolved ones")
	command.AddCommand(a.resolveCommand())
	return command
}

func (a *app) resolveCommand() *cobra.Command {
	var params control.ResolveParams
	command := &cobra.Command{
		Use:     "resolve ID...",
		Short:   "Mark comments as dealt with",
		Example: `  stagefs comments resolve 1 3`,
		Args: func(command *cobra.Command, args []string) error {
			for _, arg := range args {
				id, err := strconv.Atoi(arg)
				if err != nil {
					return fmt.Errorf("%q is not the number of a comment", arg)
				}
				params.IDs = append(params.IDs, id)
			}
			return cobra.MinimumNArgs(1)(command, args)
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			t, err := a.connect(command.Context())
			if err != nil {
				return err
			}
			params.Session = t.session
			result, err := t.ResolveComments(command.Context(), params)
			if err != nil {
				return err
			}
			return a.report(result, func(p *page) { p.linef("Session %s has %s now.", t.session, count(result.Open, "open comment")) })
		},
	}
	command.Flags().BoolVar(&params.Reopen, "reopen", false, "open them again")
	return command
}

// commentsPrompt words comments for an agent, and for people. Nothing in it can act on a terminal.
func commentsPrompt(comments []control.Comment) string {
	var text strings.Builder
	text.WriteString("Address these review comments. Paths are from the top of the project.\n")
	text.WriteString("When one is dealt with, run: stagefs comments resolve NUMBER\n")
	for _, comment := range comments {
		fmt.Fprintf(&text, "\nComment %d on %s", comment.ID, display.Place(comment))
		if state := display.CommentState(comment); state != "" {
			fmt.Fprintf(&text, " (%s)", state)
		}
		text.WriteString("\n")
		for line := range strings.Lines(string(comment.Code)) {
			fmt.Fprintf(&text, "> %s\n", strings.TrimRight(line, "\r\n"))
		}
		if comment.CodeCut {
			text.WriteString("> [...]\n")
		}
		text.WriteString(comment.Text + "\n")
	}
	return harmless(text.String())
}

// withComments adds the session's open comments to a prompt, which may be empty.
func (t *target) withComments(ctx context.Context, prompt string) (string, error) {
	listed, err := t.Comments(ctx, control.CommentsParams{Session: t.session})
	if err != nil {
		return "", err
	}
	if len(listed.Comments) == 0 {
		return "", control.NewError(control.NotFound, fmt.Sprintf("session %s has no open comments; the agent was not started", t.session),
			"Leave some with the key m in `stagefs review`.")
	}
	return strings.TrimSpace(prompt + "\n\n" + commentsPrompt(listed.Comments)), nil
}
