package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

type bench struct {
	options
	work    string
	samples samples
	// answers holds the first output of each script on which the systems must agree.
	answers map[string][]string
}

func newBench(opts options) (*bench, error) {
	work, err := os.MkdirTemp("", "")
	if err != nil {
		return nil, err
	}
	b := &bench{options: opts, work: work, samples: samples{}, answers: map[string][]string{}}
	if b.trees == "" {
		b.trees = work + "/trees"
	}
	return b, errors.Join(
		os.MkdirAll(b.trees, 0o755),
		os.Symlink(b.binary, work+"/stagefs"),
		os.WriteFile(work+"/gitconfig", []byte("[user]\nname = bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n"), 0o644),
	)
}

func (b *bench) close() error { return os.RemoveAll(b.work) }

func (b *bench) environment() []string {
	return append(os.Environ(),
		"PATH="+b.work+":"+os.Getenv("PATH"),
		"OTHER="+b.other, "TREES="+b.trees, "CHECKOUT="+b.checkout, "ARCHIVES="+b.checkout+"/.tools/npm",
		"GIT_CONFIG_GLOBAL="+b.work+"/gitconfig", "GIT_CONFIG_NOSYSTEM=1", "CGO_ENABLED=0", "GOPROXY=off",
		"npm_config_cache="+b.trees+"/npm-cache", "npm_config_offline=true", "npm_config_audit=false",
		"npm_config_update_notifier=false",
	)
}

func (b *bench) sh(directory, script string) (string, error) {
	return runScript(directory, b.environment(), script)
}

func runScript(directory string, env []string, script string) (string, error) {
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", script)
	cmd.Dir, cmd.Env = directory, env
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %.2000s", script, err, output)
	}
	return string(output), nil
}

// measure takes every sample of one scenario.
func (b *bench) measure(s scenario) (err error) {
	chosen := slices.DeleteFunc(slices.Clone(s.systems), func(sys system) bool { return !slices.Contains(b.systems, sys) })
	kept := map[system]*view{}
	defer func() {
		for _, v := range kept {
			err = errors.Join(err, v.close())
		}
	}()
	for repeat := range b.repeats {
		for turn := range chosen {
			sys := chosen[(repeat+turn)%len(chosen)]
			v := kept[sys]
			var opening time.Duration
			if v == nil {
				if v, err = b.newView(s.tree, sys); err != nil {
					return err
				}
				kept[sys] = v
				if opening, err = b.open(s, v); err != nil {
					return err
				}
			}
			if err := b.runSteps(s, v, opening, b.samples); err != nil {
				return err
			}
			if s.kind != warm {
				delete(kept, sys)
				if err := v.close(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// open readies a view for the steps, and returns the time that counts towards the first of them.
func (b *bench) open(s scenario, v *view) (time.Duration, error) {
	if s.kind == unmounted {
		return 0, nil
	}
	if err := b.settle(); err != nil {
		return 0, err
	}
	took, err := v.timed(recipes[v.system].open)
	if s.kind == mountIncluded {
		return took, err
	}
	for round := 0; s.kind == warm && round < 2 && err == nil; round++ {
		err = b.runSteps(s, v, 0, samples{})
	}
	return 0, err
}

func (b *bench) runSteps(s scenario, v *view, opening time.Duration, into samples) error {
	for _, st := range s.steps {
		script := st.script
		if v.system == stagefs && st.onStagefs != "" {
			script = st.onStagefs
		}
		if st.row != "" && !st.atOnce {
			if err := b.settle(); err != nil {
				return err
			}
		}
		took, err := v.timed("(" + script + ")")
		if err != nil {
			return err
		}
		if st.agree {
			if err := b.checkAnswer(v, script); err != nil {
				return err
			}
		}
		if st.row != "" {
			into.add(st.row, v.system, opening+took)
		}
		opening = 0
	}
	return nil
}

// settle lets the disk catch up, so that the next step does not pay for earlier writes.
func (b *bench) settle() error {
	_, err := b.sh(b.work, `sync -f . "$TREES"`)
	return err
}

func (v *view) timed(script string) (time.Duration, error) {
	start := time.Now()
	err := v.send(script)
	return time.Since(start), err
}

func (b *bench) checkAnswer(v *view, script string) error {
	lines, err := v.output()
	if err != nil {
		return err
	}
	slices.Sort(lines)
	if want, known := b.answers[script]; known && !slices.Equal(lines, want) {
		return fmt.Errorf("%s: %s printed other lines than before:\n%.500s", v.system, script, strings.Join(lines, "\n"))
	}
	b.answers[script] = lines
	return nil
}
