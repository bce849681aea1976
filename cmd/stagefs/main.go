// Command stagefs stages every write to a project in a session, for its owner to commit or discard.
//
// Each command is a method of app in a file of its own, listed in root.go. It gets a client from
// app.connect, prints through app.report, and returns its error: exit.go alone turns that into a
// message, a remedy and an exit status. The control API is the only way to the store.
//
// A hint is a command in backquotes, in the format of page.linef or in a remedy: see package hint.
//
// Trap: file names are not to be trusted. Print them with control.Path.Display.
package main

import (
	"os"

	"stagefs/control/sandbox"
)

func main() {
	sandbox.Main()
	os.Exit(execute(os.Args[1:], os.Stdout, os.Stderr))
}
