//go:build manuals

package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"
)

// Built with this tag, the program writes its man pages and shell completions into the directory
// that its argument names. The real binary is spared the Markdown libraries.
func init() {
	if err := writeManuals(os.Args[1]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}

func writeManuals(directory string) error {
	root := (&app{stdout: os.Stdout, stderr: os.Stderr}).rootCommand()
	root.DisableAutoGenTag = true
	root.InitDefaultCompletionCmd()
	return errors.Join(
		os.MkdirAll(directory, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "stagefs", Manual: "stagefs manual"}, directory),
		root.GenBashCompletionFileV2(filepath.Join(directory, "bash"), true),
		root.GenZshCompletionFile(filepath.Join(directory, "zsh")),
		root.GenFishCompletionFile(filepath.Join(directory, "fish"), true),
	)
}
