package gitcmd

import (
	"context"
	"io"
	"strings"
)

// Command is a program to run in a view. Streams may be nil.
type Command struct {
	// Dir is absolute, and names the view by the project's own path.
	Dir       string
	Argv, Env []string
	// GitDirs are directories outside the workspace that the program must be able to read.
	GitDirs        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Runner runs a program to its end, with a session's view at the project's own path. The program
// obeys the session's configuration, so it must have no network and must write to nothing else.
type Runner func(ctx context.Context, command Command) (exitCode int, err error)

// Check runs a command, and turns a status other than 0 into an Error.
func (run Runner) Check(ctx context.Context, verb string, command Command) error {
	var stderr Excerpt
	command.Stderr = &stderr
	code, err := run(ctx, command)
	if err == nil && code != 0 {
		return &Error{Verb: verb, Stderr: stderr.String(), Code: code}
	}
	return err
}

// Excerpt keeps the first whole lines of what is written to it, for a message.
type Excerpt struct {
	kept []byte
	cut  bool
}

func (e *Excerpt) Write(data []byte) (int, error) {
	const limit = 8 << 10
	room := limit - len(e.kept)
	e.kept = append(e.kept, data[:min(room, len(data))]...)
	e.cut = e.cut || len(data) > room
	return len(data), nil
}

func (e *Excerpt) String() string {
	text := string(e.kept)
	if e.cut {
		// Half a secret could not be recognized and removed.
		text = text[:strings.LastIndexByte(text, '\n')+1] + "…"
	}
	return strings.TrimSpace(text)
}
