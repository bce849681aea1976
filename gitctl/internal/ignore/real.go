package ignore

import (
	"bufio"
	"context"
	"io"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"stagefs/gitctl/internal/repo"
)

const (
	// burstLife bounds how stale an answer can be, since git never rereads a rule file.
	burstLife = 500 * time.Millisecond
	// patience ends a git that hangs, as it does on a FIFO named .gitignore.
	patience = 5 * time.Second
	// maxStreamedDepth keeps clear of the 24 directories from which check-ignore --verbose crashes.
	// Without --verbose it is silent about a path that it does not ignore, so it cannot be kept running.
	maxStreamedDepth = 16
	// replyFields is the length of a verbose reply: the rule's file, its line, the rule, and the path.
	replyFields = 4
)

// RealTree answers for single files of the real tree. Questions come in bursts, which share one
// git process a repository; no process outlives its burst.
type RealTree struct {
	Indexes *repo.Indexes

	mu sync.Mutex // guards the rest, and the checkers' pipes
	// checkers maps a directory to its repository's checker, or to nil outside any.
	checkers map[string]*checker
	timer    *time.Timer
}

// Ignored reports whether git ignores a file. It says no when git cannot tell.
func (r *RealTree) Ignored(file string) bool {
	if _, _, found := repo.SplitAtGit(file); found {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.checkers == nil {
		r.checkers = map[string]*checker{}
		r.timer = time.AfterFunc(burstLife, r.Close)
	}
	c := r.checkerFor(path.Dir(file))
	if c == nil {
		return false
	}
	rel, _ := repo.Below(c.dir, file)
	if ignored, err := c.ask(rel); err != nil || !ignored {
		return false
	}
	index, err := c.index()
	return err == nil && len(index.At(rel)) == 0
}

// Close ends the burst and waits for its processes. A later question starts another.
func (r *RealTree) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
	for _, c := range r.checkers {
		if c != nil {
			c.stop()
		}
	}
	r.checkers = nil
}

func (r *RealTree) checkerFor(dir string) *checker {
	c, known := r.checkers[dir]
	if known {
		return c
	}
	if repository, ok := r.Indexes.Workspace.At(dir); ok {
		c = &checker{dir: dir, repository: repository, index: sync.OnceValues(func() (repo.Index, error) {
			ctx, cancel := context.WithTimeout(context.Background(), patience)
			defer cancel()
			index, _, err := r.Indexes.OfReal(ctx, repository)
			return index, err
		})}
	} else if dir != "." && !repo.AboveWorkspace(dir) {
		c = r.checkerFor(path.Dir(dir))
	}
	r.checkers[dir] = c
	return c
}

// checker is a running check-ignore.
type checker struct {
	dir        string
	repository repo.Repository
	index      func() (repo.Index, error)

	requests *os.File // nil while no process runs
	replies  *bufio.Reader
	end      func()
}

func (c *checker) start() error {
	stdin, requests, err := os.Pipe()
	if err != nil {
		return err
	}
	replies, stdout := io.Pipe()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stdout.CloseWithError(c.repository.Git().WithEnv("GIT_FLUSH=1").Stream(ctx, stdin, stdout,
			"check-ignore", "--no-index", "--stdin", "-z", "--verbose", "--non-matching"))
		_ = stdin.Close()
	}()
	c.requests, c.replies = requests, bufio.NewReader(replies)
	c.end = func() {
		cancel()
		_, _ = requests.Close(), replies.Close()
		<-ended
	}
	return nil
}

func (c *checker) stop() {
	if c.requests != nil {
		c.end()
		c.requests = nil
	}
}

func (c *checker) ask(file string) (bool, error) {
	if strings.Count(file, "/") > maxStreamedDepth {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		ignored, err := ignoredRequests(ctx, c.repository.Git(), []string{request(file)})
		return len(ignored) > 0, err
	}
	if c.requests == nil {
		if err := c.start(); err != nil {
			return false, err
		}
	}
	_, err := c.requests.WriteString(request(file) + "\x00")
	var reply []string
	for err == nil && len(reply) < replyFields {
		var field string
		field, err = c.replies.ReadString(0)
		reply = append(reply, strings.TrimSuffix(field, "\x00"))
	}
	if err != nil {
		// Git dies on a path below a symbolic link. The next question gets a new process.
		c.stop()
		return false, err
	}
	rule := reply[2]
	return rule != "" && rule[0] != '!', nil
}
