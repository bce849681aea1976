package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"stagefs/control"
	"stagefs/overlaystore"
)

// chooseCheck runs before the agent, which could otherwise remove the script that would fail it.
func (r *running) chooseCheck() (string, error) {
	switch {
	case r.choices.Answer:
		return "", nil
	case r.choices.Check != "" || !r.commit:
		return r.choices.Check, nil
	case r.commitCheck != "":
		return r.commitCheck, nil
	}
	command, err := packageCheck(r.view.Session.Tree())
	if err != nil {
		return "", control.NewError(control.Invalid, fmt.Sprintf("cannot look for a check in package.json: %v; the agent was not started", err),
			"Correct the file, or name the check with --check.")
	}
	return command, nil
}

// packageManager has how to run a script, and how to run a program of a dependency without fetching any.
type packageManager struct{ run, exec string }

// packageCheck returns the command for the script of package.json that checks types, if it has one.
func packageCheck(tree overlaystore.Tree) (string, error) {
	const largest = 8 << 20
	text, err := readInView(tree, "package.json", largest)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	var manifest struct{ Scripts, Dependencies, DevDependencies map[string]json.RawMessage }
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, byteOrderMark)), &manifest); err != nil {
		return "", err
	}
	exists := func(name string) bool {
		_, err := tree.Lstat(name)
		return err == nil
	}
	manager := packageManager{"npm run", "npm exec --no --"}
	if exists("pnpm-lock.yaml") {
		manager = packageManager{"pnpm run", "pnpm exec"}
	} else if exists("yarn.lock") {
		manager = packageManager{"yarn run", "yarn run"}
	}
	// Astro generates the types that the check needs, into a directory that git ignores.
	var first string
	hasAstroConfig := slices.ContainsFunc([]string{"mjs", "js", "ts", "mts", "cjs"}, func(suffix string) bool { return exists("astro.config." + suffix) })
	if hasAstroConfig || manifest.Dependencies["astro"] != nil || manifest.DevDependencies["astro"] != nil {
		first = manager.exec + " astro sync && "
	}
	for _, script := range []string{"check", "typecheck", "test:types"} {
		if _, found := manifest.Scripts[script]; found {
			return first + manager.run + " " + script, nil
		}
	}
	return "", nil
}
