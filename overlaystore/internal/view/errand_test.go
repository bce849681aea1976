package view

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"stagefs/overlaystore/internal/bodies"
	"stagefs/overlaystore/internal/fdcache"
	"stagefs/overlaystore/internal/lower"
	"stagefs/overlaystore/internal/manifest"
	"stagefs/overlaystore/internal/realtree"
	"stagefs/overlaystore/internal/watch"
)

// meddlingPolicy calls meanwhile where git would run.
type meddlingPolicy struct{ meanwhile func(question string) }

func (*meddlingPolicy) Unit(path string) []string {
	if path == ".git/index" {
		return []string{".git/HEAD", ".git/index"}
	}
	return nil
}

func (p *meddlingPolicy) Cosmetic(string, io.Reader, io.Reader) bool {
	p.meanwhile("cosmetic")
	return true
}

func (p *meddlingPolicy) Position(string) string {
	p.meanwhile("position")
	return "main 1"
}

func (p *meddlingPolicy) IgnoredInRealTree(path string) bool {
	p.meanwhile("ignored")
	return strings.HasSuffix(path, ".o")
}

type errandScene struct {
	*testing.T
	Access
	real   string
	policy *meddlingPolicy
	// asked has the questions that the policy got, each once.
	asked []string
}

func checked[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newErrandScene fails the test whenever the policy is asked with mu held.
func newErrandScene(t *testing.T, files map[string]string) *errandScene {
	s := &errandScene{T: t, real: t.TempDir(), policy: &meddlingPolicy{}}
	for name, content := range files {
		s.writeReal(name, content)
	}
	shared := &Shared{
		Real: checked(realtree.Open(s.real)), Manifest: checked(manifest.Open(t.TempDir())),
		Watcher: watch.New(), Files: fdcache.New(), Policy: s.policy,
	}
	shared.Bodies = checked(bodies.Open(shared.Manifest))
	s.Access = checked(OpenOver(lower.Live{Tree: shared.Real, Watcher: shared.Watcher}, shared, 1, true, func(string) {})).Access(FromMount)
	s.policy.meanwhile = func(question string) {
		if !slices.Contains(s.asked, question) {
			s.asked = append(s.asked, question)
		}
		s.wantAnswersMeanwhile(question)
	}
	t.Cleanup(func() {
		s.v.Close()
		shared.Watcher.Close()
		s.succeeds(shared.Manifest.Close())
	})
	return s
}

func (s *errandScene) succeeds(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *errandScene) writeReal(name, content string) {
	path := filepath.Join(s.real, name)
	s.succeeds(os.MkdirAll(filepath.Dir(path), 0o755))
	s.succeeds(os.WriteFile(path, []byte(content), 0o644))
}

func (s *errandScene) id(path string) uint64 {
	id := uint64(RootID)
	for name := range strings.SplitSeq(path, "/") {
		id = checked(s.Lookup(id, name)).ID
	}
	return id
}

func (s *errandScene) wantAnswersMeanwhile(work string) {
	answered := make(chan struct{})
	go func() {
		_, _ = s.GetAttr(RootID)
		close(answered)
	}()
	select {
	case <-answered:
	case <-time.After(20 * time.Second):
		s.Errorf("the view answers nothing during: %s", work)
	}
}

func (s *errandScene) chmod(id uint64) error {
	_, err := s.SetAttr(id, AttrChange{Mode: new(uint32(0o755))})
	return err
}

func TestTheViewAnswersWhileGitRuns(t *testing.T) {
	s := newErrandScene(t, map[string]string{".git/HEAD": "head", ".git/index": "index", "f": "f"})
	git := s.id(".git")
	checked(s.Create(git, "index.lock", NewNode{Mode: unix.S_IFREG | 0o644}))
	s.succeeds(s.Rename(git, "index.lock", git, "index", 0))
	s.succeeds(s.chmod(s.id("f")))
	state := s.v.State()
	if snapshot, _ := s.v.Snapshot(); state.Positions["."] != "main 1" || snapshot.Bases[".git/HEAD"] != nil {
		t.Errorf("positions %v, bases %v; want the position noted and nothing pinned", state.Positions, snapshot.Bases)
	}

	later := time.Now().Add(time.Hour)
	for _, name := range []string{"out/a.o", "out/b.c", "out/c.o", "top.o"} {
		s.writeReal(name, "")
		s.succeeds(os.Chtimes(filepath.Join(s.real, name), later, later))
	}
	s.v.Settle()
	var listed, backdated []string
	s.succeeds(s.ReadDir(s.id("out"), dotEntries, true, func(name string, _ uint64, attr Attr) bool {
		if listed = append(listed, name); attr.Mtime < state.Since {
			backdated = append(backdated, name)
		}
		return true
	}))
	if !slices.Equal(listed, []string{"a.o", "b.c", "c.o"}) || !slices.Equal(backdated, []string{"a.o", "c.o"}) {
		t.Errorf("listed %v, of which backdated %v", listed, backdated)
	}
	if checked(s.Lookup(RootID, "top.o")).Mtime >= state.Since {
		t.Error("a lookup shows an ignored file as newer than the session's work")
	}
	if !slices.Equal(s.asked, []string{"cosmetic", "position", "ignored"}) {
		t.Errorf("the policy was asked %v", s.asked)
	}
}

func TestAChangeIsCheckedAgainAfterItsErrand(t *testing.T) {
	s := newErrandScene(t, map[string]string{".git/HEAD": "head"})
	file := NewNode{Mode: unix.S_IFREG | 0o644}
	s.policy.meanwhile = func(string) {
		s.policy.meanwhile = func(string) {}
		checked(s.Create(RootID, "contested", file))
	}
	if _, err := s.Create(RootID, "contested", file); !errors.Is(err, unix.EEXIST) {
		t.Errorf("making a name that was taken meanwhile: %v", err)
	}
}

func TestTheViewAnswersDuringASearchForHardLinks(t *testing.T) {
	for name, operation := range map[string]func(*errandScene) bool{
		"a change reaches the other name": func(s *errandScene) bool {
			return s.chmod(s.id("f")) == nil && checked(s.Lookup(s.id("secret"), "f")).Mode&0o777 == 0o755
		},
		"a link to a hidden file is hidden": func(s *errandScene) bool {
			defer s.v.Hide(func(path string, _ bool) bool { return strings.HasPrefix(path, "secret") })()
			return s.id("f") == 0 && s.id("g") != 0
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newErrandScene(t, map[string]string{"secret/f": "f", "public/g": "g"})
			s.succeeds(os.Link(s.real+"/secret/f", s.real+"/f"))
			s.succeeds(os.Link(s.real+"/public/g", s.real+"/g"))
			s.v.hardLinks.searching.Lock()
			right := make(chan bool, 1)
			go func() { right <- operation(s) }()
			time.Sleep(50 * time.Millisecond)
			s.wantAnswersMeanwhile("the search")
			if len(right) > 0 {
				t.Error("the operation did not wait for the search")
			}
			s.v.hardLinks.searching.Unlock()
			if !<-right {
				t.Error("it is not so")
			}
		})
	}
}

func TestLargeTextIsKeptByAnErrand(t *testing.T) {
	text := strings.Repeat("a line of text\n", 100_000)
	s := newErrandScene(t, map[string]string{"moved": text, "saved": text + "more\n", "edited": text})
	wantBase := func(path, content string) {
		t.Helper()
		snapshot, _ := s.v.Snapshot()
		if base := snapshot.Bases[path]; base == nil || !base.Kept || base.Hash != bodies.HashOf([]byte(content)) {
			t.Errorf("the base of %s is %+v", path, base)
		}
	}
	s.succeeds(s.Rename(RootID, "moved", RootID, "saved", 0))
	wantBase("moved", text)
	wantBase("saved", text+"more\n")

	// The real file changes between the copy and the claim.
	id, attempts := s.id("edited"), 0
	s.v.mu.Lock()
	n := s.v.nodes[id]
	err := s.v.withErrands(func() error {
		if attempts++; attempts == 2 {
			s.writeReal("edited", text+"the owner's line\n")
			s.v.refresh(s.v.root, "edited", true)
			n.ignoreKnown = true
		}
		return s.v.claim(n)
	})
	s.v.unlock()
	if s.succeeds(err); attempts != 2 {
		t.Errorf("the claim took %d attempts; want one for the errand, and one more", attempts)
	}
	wantBase("edited", text)
	shown := make([]byte, 2*len(text))
	if count := checked(s.Read(id, shown, 0)); !bytes.Equal(shown[:count], []byte(text)) {
		t.Errorf("the view shows %d bytes; want the %d of its base", count, len(text))
	}
}
