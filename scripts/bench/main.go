// Command bench times stagefs beside a plain directory and other ways to get a scratch copy of a
// project, and prints a Markdown table. Run it with `make bench`.
//
// A scenario is a list of shell steps, some of them timed. Each repeat runs it once on each system,
// starting with a different one, so that a busy moment does not fall on one system alone.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type options struct {
	binary, other, checkout, trees string
	rows                           []string
	systems                        []system
	repeats, files                 int
	scale                          bool
}

func main() {
	opts, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (options, error) {
	var opts options
	var rowNames []string
	for _, r := range rows {
		rowNames = append(rowNames, r.name)
	}
	rowList := flag.String("rows", "", "comma-separated rows or their prefixes, of "+strings.Join(rowNames, ", "))
	systemList := flag.String("systems", "", fmt.Sprint("comma-separated systems or their prefixes, of ", systems))
	flag.IntVar(&opts.repeats, "repeats", 5, "samples for each median")
	flag.StringVar(&opts.binary, "binary", "bin/stagefs", "the stagefs `program` to measure")
	flag.StringVar(&opts.other, "other", "", "a second build of stagefs, the `program` of the system \"other\"")
	flag.StringVar(&opts.trees, "trees", "", "keep the input trees in `DIR`, and reuse them next time")
	flag.IntVar(&opts.files, "files", 100_000, "how many files the rows of -scale named cost, new and steps-many stage")
	flag.BoolVar(&opts.scale, "scale", false, "measure stagefs alone on large inputs; the rows are then "+strings.Join(scaleRows(), ", "))
	flag.Parse()
	if opts.scale {
		rowNames = scaleRows()
	}
	switch {
	case flag.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case opts.repeats < 1 || opts.files < 1:
		return opts, errors.New("-repeats and -files must be at least 1")
	case os.Geteuid() == 0:
		return opts, errors.New("root's timings are not a user's; use `make bench`")
	}
	var errs [6]error
	opts.rows, errs[0] = choose(rowNames, *rowList)
	opts.systems, errs[1] = choose(systems, *systemList)
	opts.binary, errs[2] = filepath.Abs(opts.binary)
	opts.checkout, errs[3] = os.Getwd()
	if opts.trees != "" {
		opts.trees, errs[4] = filepath.Abs(opts.trees)
	}
	if opts.other != "" {
		opts.other, errs[5] = filepath.Abs(opts.other)
	} else {
		opts.systems = slices.DeleteFunc(opts.systems, func(sys system) bool { return sys == otherBuild })
	}
	return opts, errors.Join(errs[:]...)
}

// choose returns the names that start with one of the prefixes in a comma-separated list.
func choose[Name ~string](all []Name, list string) ([]Name, error) {
	chosen := map[Name]bool{}
	for prefix := range strings.SplitSeq(list, ",") {
		found := false
		for _, name := range all {
			if strings.HasPrefix(string(name), prefix) {
				chosen[name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("%q is none of %v", prefix, all)
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(name Name) bool { return !chosen[name] }), nil
}

func run(opts options) (err error) {
	b, err := newBench(opts)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	if opts.scale {
		return b.measureScale()
	}
	for _, s := range scenarios {
		if slices.ContainsFunc(s.steps, func(st step) bool { return slices.Contains(opts.rows, st.row) }) {
			if err = b.measure(s); err != nil {
				break
			}
		}
	}
	// What was measured before a failure is still worth having.
	fmt.Print(b.samples.table(opts.rows, opts.systems))
	if err != nil {
		return err
	}
	machine, err := b.sh(b.work, `echo "$(nproc) cores, $(uname -sr), $(findmnt -no FSTYPE -T .), $(go env GOVERSION), $(git --version)"`)
	fmt.Printf("\nMedians of %d, with multiples of the plain disk. %s", opts.repeats, machine)
	return err
}
