package main_test

import "testing"

func TestReviewWalksTheSteps(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sh(`seq 30 > f`)
	p.agent(`sed -i 2s/.*/first/ f`, `sed -i 28d f`, `echo new > n`)
	s := startReview(p)
	s.press("", "M f", "@1 sed -i 2s/.*/first/ f", "@2 sed -i 28d f")
	s.press("T", "echo new > n", "+ new")
	s.press("j j", "+ first", "not + new")
	s.press("v", "Revert @1, and keep the later steps?")
	s.press("y", "Reverted @1", "left alone")
	s.press("Escape", "+ first")
	s.press("k k w", "Rewind to just before @3?")
	s.press("y", "Rewound to just before @3")
	wantEqual(t, "the view", p.staged(`ls; grep -c . f; sed -n 2p f`), "f\n29\nfirst\n")
}
