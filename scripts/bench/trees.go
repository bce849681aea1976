package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A tree is a git repository to work on, and the script that fills it.
type tree struct {
	name, fill string
}

const copyGoSource = `cp -rLp "$(go env GOROOT)/src/." `

var (
	sourceTree = tree{"source", copyGoSource + `. && chmod -R u+w . && tar -cf "$TREES/source.tar" .`}
	largeTree  = tree{"large", copyGoSource + `0 && chmod -R u+w 0 && for n in {1..9}; do cp -al 0 $n; done`}
	moduleTree = tree{"module", `tar -C "$CHECKOUT" -c go.mod go.sum cmd control fusefs gitctl overlaystore | tar -x`}
	nodeTree   = tree{"node", `echo '{"name": "app"}' > package.json
		cp -r "$ARCHIVES" archives && npm install ./archives/*.tgz && rm -r node_modules`}
)

// realTree returns a clean copy of the tree. Systems that write to it directly have their own, so
// that it never changes under a mount.
func (b *bench) realTree(t tree, s system) (string, error) {
	path := filepath.Join(b.trees, t.name)
	if s == plain || s == worktree {
		path += "-plain"
	}
	// Set last, so that a tree left half made is not used, and no directory but ours is cleaned.
	made := path + "/.git/made-by-bench"
	if _, err := os.Stat(made); !errors.Is(err, fs.ErrNotExist) {
		_, err = b.sh(path, `git worktree prune && git clean -qfdx && git checkout -q . && git status`)
		return path, err
	}
	if err := os.Mkdir(path, 0o755); err != nil {
		return "", fmt.Errorf("%w; remove it, or choose another -trees", err)
	}
	_, err := b.sh(path, t.fill+`
		git init -q && git add -f . && git commit -qm import && git repack -adq && touch .git/made-by-bench`)
	return path, err
}
