package main

import (
	"cmp"
	"os"

	"stagefs/control"
	"stagefs/control/daemon"
	"stagefs/control/hint"
)

// reader describes this command's user, for whom its hints are completed.
func (a *app) reader() hint.Reader { return a.readerIn(a.hintSession) }

// readerIn is reader for hints about a session; empty for the one that the command line names.
func (a *app) readerIn(session string) hint.Reader {
	place := cmp.Or(a.place, &daemon.Place{Session: control.DefaultSession})
	reader := hint.Reader{
		Session:   cmp.Or(session, a.session, place.Session),
		Workspace: cmp.Or(place.Root, a.dir), Elsewhere: a.dir != "", InSubdirectory: place.Dir != place.Top,
	}
	// The variable may have been set for this one command, so its session is named too.
	nothingNamesOne := a.session == "" && os.Getenv("STAGEFS_SESSION") == "" && place.Session == control.DefaultSession
	if nothingNamesOne && reader.Session == control.DefaultSession {
		reader.Session = ""
	}
	// A commit can remove the directory that the user is in.
	if reader.InSubdirectory && place.Top == place.Root {
		if _, err := os.Stat(place.Dir); err != nil {
			reader.Elsewhere = true
		}
	}
	return reader
}

// newPage returns an empty page for this command's user.
func (a *app) newPage() *page { return &page{reader: a.reader()} }
