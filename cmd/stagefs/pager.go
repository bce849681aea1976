package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
)

// colourWhen is the value of --color.
type colourWhen string

const (
	colourAuto   colourWhen = "auto"
	colourAlways colourWhen = "always"
	colourNever  colourWhen = "never"
)

func (w *colourWhen) String() string { return string(*w) }
func (w *colourWhen) Type() string   { return "when" }

func (w *colourWhen) Set(value string) error {
	if *w = colourWhen(value); *w != colourAuto && *w != colourAlways && *w != colourNever {
		return errors.New("use auto, always or never")
	}
	return nil
}

func (w colourWhen) appliesTo(stream io.Writer) bool {
	return w == colourAlways || w == colourAuto && isCapableTerminal(stream) && os.Getenv("NO_COLOR") == ""
}

func isCapableTerminal(stream io.Writer) bool {
	kind := os.Getenv("TERM")
	return kind != "" && kind != "dumb" && isTerminal(stream)
}

// paged gives write the pager that git would use in the workspace, if output goes to a terminal.
func (a *app) paged(t *target, write func(io.Writer) error) error {
	if !isCapableTerminal(a.stdout) {
		return write(a.stdout)
	}
	// Not the current directory: in a mount, git would take the pager from a session's configuration.
	query := exec.Command("git", "var", "GIT_PAGER")
	query.Dir = t.place.Root
	answer, err := query.Output()
	command := strings.TrimSpace(string(answer))
	if err != nil || command == "" || command == "cat" {
		return write(a.stdout)
	}
	pager := exec.Command("/bin/sh", "-c", command)
	pager.Dir, pager.Stdout, pager.Stderr = t.place.Root, a.stdout, a.stderr
	// Later entries win, so these are defaults: pass colour, and do not wait after a short text.
	pager.Env = append([]string{"LESS=FRX", "LV=-c"}, pager.Environ()...)
	input, err := pager.StdinPipe()
	if err != nil {
		return err
	}
	// Ctrl-C is for the pager. Leaving before it would give the terminal to it and the shell at once.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGQUIT)
	defer signal.Stop(interrupts)
	if err := pager.Start(); err != nil {
		return err
	}
	if err = write(input); errors.Is(err, syscall.EPIPE) {
		err = nil
	}
	_ = input.Close()
	const cannotExecute, notFound = 126, 127
	if _ = pager.Wait(); pager.ProcessState.ExitCode() == notFound || pager.ProcessState.ExitCode() == cannotExecute {
		return fmt.Errorf("the pager %q cannot be run; set GIT_PAGER to another, or to cat", command)
	}
	return err
}
