package main

import (
	"cmp"
	"errors"
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestEveryHintInTheSourceIsAWholeCommand(t *testing.T) {
	hint, found := regexp.MustCompile("`stagefs ([^`]*)`"), 0
	for _, top := range []string{"cmd", "control", "fusefs", "gitctl", "overlaystore"} {
		dir := filepath.Join(cmp.Or(os.Getenv("STAGEFS_TEST_CHECKOUT"), "../.."), top)
		err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			for _, text := range stringsIn(source) {
				for _, match := range hint.FindAllStringSubmatch(text, -1) {
					found++
					if err := tryToParse(match[1]); err != nil {
						t.Errorf("%s suggests %s: %v", path, match[0], err)
					}
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if found < 30 {
		t.Errorf("found only %d hints", found)
	}
}

func stringsIn(source []byte) (texts []string) {
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for _, kind, literal := s.Scan(); kind != token.EOF; _, kind, literal = s.Scan() {
		if text, err := strconv.Unquote(literal); kind == token.STRING && err == nil {
			texts = append(texts, text)
		}
	}
	return texts
}

// tryToParse takes a command line as far as cobra does before it runs one.
func tryToParse(line string) error {
	if regexp.MustCompile(`\b[A-Z]{2,}\b|…`).MatchString(line) {
		return errors.New("it has a placeholder")
	}
	line = regexp.MustCompile(`%[^a-z]*[a-z]`).ReplaceAllString(line, "1")
	command, rest, err := (&app{}).rootCommand().Find(strings.Fields(line))
	if err != nil || strings.HasSuffix(line, "--help") {
		return err
	}
	if err := command.ParseFlags(rest); err != nil {
		return err
	}
	return cmp.Or(command.ValidateArgs(command.Flags().Args()), command.ValidateFlagGroups())
}
