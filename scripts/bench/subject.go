package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A subject is a daemon under measurement, with a workspace of its own. After its first error, which
// it keeps, it does nothing more.
type subject struct {
	top, real, view string
	env             []string
	// files is the size of the session, where that can be chosen.
	files int
	pid   int
	err   error
}

func (b *bench) newSubject(name string) *subject {
	top := filepath.Join(b.work, name)
	s := &subject{files: b.files, top: top, real: top + "/real", view: top + "/view"}
	s.env = append(b.environment(), "VIEW="+s.view, "XDG_STATE_HOME="+top+"/state", "XDG_RUNTIME_DIR="+top)
	s.err = errors.Join(os.Mkdir(top, 0o700), os.Mkdir(s.real, 0o755), os.Mkdir(s.view, 0o755))
	return s
}

func (s *subject) close() error {
	_, err := runScript(s.real, s.env, `stagefs daemon stop`)
	if err == nil {
		err = os.RemoveAll(s.top)
	}
	return errors.Join(s.err, err)
}

// sh runs a script in the real tree.
func (s *subject) sh(script string) (output string) {
	if s.err == nil {
		output, s.err = runScript(s.real, s.env, script)
	}
	return strings.TrimSpace(output)
}

func (s *subject) mount() {
	var status struct {
		PID int `json:"pid"`
	}
	if said := s.sh(`stagefs mount "$VIEW" &> /dev/null; stagefs daemon status --json`); s.err == nil {
		s.err = json.Unmarshal([]byte(said), &status)
	}
	s.pid = status.PID
}

// each does something count times.
func (s *subject) each(count int, do func(i int) error) {
	for i := 0; i < count && s.err == nil; i++ {
		s.err = do(i)
	}
}

// memory returns a field of the daemon's /proc/PID/status, in bytes.
func (s *subject) memory(field string) float64 {
	if s.err != nil {
		return 0
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	found := regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		s.err = errors.Join(err, fmt.Errorf("the daemon has no %s", field))
		return 0
	}
	kibibytes, _ := strconv.ParseFloat(string(found[1]), 64) // it matched digits
	return kibibytes * 1024
}

// cpu returns the time for which the daemon's threads have run.
func (s *subject) cpu() (total time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.pid))
	for _, thread := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(thread) // a thread may just have ended
		_, _ = fmt.Sscan(string(text), &ran)
		total += ran
	}
	return total
}

// rest gives the daemon time to give back memory.
func (s *subject) rest() {
	if s.err == nil {
		time.Sleep(12 * time.Second)
	}
}

func (s *subject) report(what, format string, args ...any) {
	if s.err == nil {
		fmt.Printf("| %s | %s |\n", what, fmt.Sprintf(format, args...))
	}
}

// reportEach times a number of like operations.
func (s *subject) reportEach(what string, count int, work func()) {
	start, cpu := time.Now(), s.cpu()
	work()
	each := func(total time.Duration) float64 { return float64(total.Microseconds()) / float64(count) }
	s.report(what, "%.1f µs each, %.1f µs of the daemon's CPU", each(time.Since(start)), each(s.cpu()-cpu))
}

// reportCommand times a script.
func (s *subject) reportCommand(what, script string) {
	start, cpu := time.Now(), s.cpu()
	s.sh(script)
	s.report(what, "%.2f s, %.2f s of the daemon's CPU, peak so far %.0f MiB",
		time.Since(start).Seconds(), (s.cpu() - cpu).Seconds(), s.memory("VmHWM")/mebibyte)
}

const mebibyte = 1 << 20

// reportMemory tells apart the daemon's own memory from the pages of files that it has mapped.
func (s *subject) reportMemory(what string) {
	s.report(what, "%.1f MiB resident, %.1f MiB of it anonymous", s.memory("VmRSS")/mebibyte, s.memory("RssAnon")/mebibyte)
}
