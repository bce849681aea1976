package ask

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"stagefs/cmd/stagefs/internal/display"
	"stagefs/cmd/stagefs/internal/pieces"
	"stagefs/control"
)

type answer byte

const (
	undecided answer = ' '
	yes       answer = '+'
	no        answer = '-'
)

type question struct {
	pieces.Piece
	answer answer
	// edit, if set, is taken in place of the piece.
	edit *control.HunkEdit
}

// fileQuestions are those about one change. A whole one has a single question, with no piece.
type fileQuestions struct {
	*Dialogue
	change    control.Change
	file      *control.FileHunks
	whole     bool
	questions []question
	at        int
}

func newFileQuestions(d *Dialogue, change control.Change, file *control.FileHunks) *fileQuestions {
	f := &fileQuestions{Dialogue: d, change: change, file: file, questions: questionsFor(pieces.Of(file))}
	if f.whole = !file.Divisible || len(f.questions) == 0; f.whole {
		f.questions = []question{{answer: undecided}}
	}
	return f
}

func questionsFor(all []pieces.Piece) (questions []question) {
	for _, piece := range all {
		questions = append(questions, question{Piece: piece, answer: undecided})
	}
	return questions
}

func (f *fileQuestions) choice() (_ control.Choice, picked bool) {
	if f.whole {
		return control.Choice{Path: f.file.Path, Version: f.file.Version}, f.questions[0].answer == yes
	}
	var units []int
	var edits []control.HunkEdit
	for _, q := range f.questions {
		if q.edit != nil {
			edits = append(edits, *q.edit)
		} else if q.answer == yes {
			units = append(units, q.Units()...)
		}
	}
	choice := pieces.Choice(f.change.Kind, f.file, units)
	choice.Edits = edits
	return choice, len(units)+len(edits) > 0
}

// ask goes on until every question has an answer.
func (f *fileQuestions) ask() (quit bool) {
	f.say(display.Bold, "%s %s", f.change.Kind, display.Name(f.change))
	for _, fact := range slices.Concat(display.Warnings(f.change), pieces.Facts(f.change, f.file)) {
		f.say(display.Yellow, "%s", fact)
	}
	for show := true; f.at >= 0; {
		if show {
			// If the output has gone, so has whoever would answer.
			_ = display.WritePatch(f.Out, strings.NewReader(f.text(f.at)), f.Colour)
		}
		keys := f.keys()
		line, more := f.read(fmt.Sprintf("(%d/%d) %s [%s]", f.at+1, len(f.questions), f.subject(), strings.Join(keys, ",")))
		if !more || strings.HasPrefix(strings.ToLower(line), "q") {
			return true
		}
		show = line != "" && f.obey(line, keys)
	}
	fmt.Fprintln(f.Out)
	return false
}

func (f *fileQuestions) text(i int) string {
	shown := []pieces.Piece{f.questions[i].Piece}
	if f.whole {
		shown = pieces.Of(f.file)
	}
	var text strings.Builder
	for _, piece := range shown {
		if piece.IsMode() {
			text.WriteString(pieces.ModeChange(f.file) + "\n")
		} else {
			text.WriteString(piece.Patch(f.file))
		}
	}
	return text.String()
}

func (f *fileQuestions) subject() string {
	what := "this hunk"
	if f.whole {
		what = "this change"
	} else if f.questions[f.at].IsMode() {
		what = "the mode change"
	}
	return strings.ToUpper(f.Verb[:1]) + f.Verb[1:] + " " + what
}

// undecidedFrom returns the nearest open question in a direction, or -1.
func (f *fileQuestions) undecidedFrom(start, step int) int {
	for i := start; i >= 0 && i < len(f.questions); i += step {
		if f.questions[i].answer == undecided {
			return i
		}
	}
	return -1
}

func (f *fileQuestions) keys() []string {
	keys := []string{"y", "n", "q", "a", "d"}
	add := func(applies bool, more ...string) {
		if applies {
			keys = append(keys, more...)
		}
	}
	add(f.undecidedFrom(f.at-1, -1) >= 0, "k")
	add(f.at > 0, "K")
	add(f.undecidedFrom(f.at+1, 1) >= 0, "j")
	add(f.at+1 < len(f.questions), "J")
	add(len(f.questions) > 1, "g", "/")
	add(len(f.questions[f.at].Units()) > 1, "s")
	add(f.Edit != nil && !f.whole && !f.questions[f.at].IsMode(), "e")
	return append(keys, "p", "?")
}

var meanings = map[string]string{
	"y": "VERB this hunk",
	"n": "leave this hunk staged",
	"q": "quit, and VERB what was chosen so far",
	"a": "VERB this hunk and the later ones in the file",
	"d": "leave this hunk and the later ones in the file staged",
	"k": "go to the previous undecided hunk",
	"K": "go to the previous hunk",
	"j": "go to the next undecided hunk",
	"J": "go to the next hunk",
	"g": "go to a hunk by its number",
	"/": "go to a hunk that matches a regular expression",
	"s": "split this hunk into smaller ones",
	"e": "edit this hunk, and VERB the result",
	"p": "print this hunk again",
	"?": "print this help; Ctrl-C leaves without changing anything",
}

// obey acts on an answer, and reports whether there is a hunk to show.
func (f *fileQuestions) obey(line string, keys []string) bool {
	key, argument := line[:1], strings.TrimSpace(line[1:])
	if !slices.Contains(keys, key) && strings.Contains("YNAD", key) {
		key = strings.ToLower(key)
	}
	if !slices.Contains(keys, key) || key == "?" {
		for _, key := range keys {
			f.say(display.Red, "%s - %s", key, strings.ReplaceAll(meanings[key], "VERB", f.Verb))
		}
		return false
	}
	if strings.Contains("ynad", key) {
		f.questions[f.at].edit = nil // the answer is about the hunk that was shown
	}
	switch key {
	case "y":
		f.answer(yes, false)
	case "n":
		f.answer(no, false)
	case "a":
		f.answer(yes, true)
	case "d":
		f.answer(no, true)
	case "k":
		f.at = f.undecidedFrom(f.at-1, -1)
	case "j":
		f.at = f.undecidedFrom(f.at+1, 1)
	case "K":
		f.at--
	case "J":
		f.at++
	case "g":
		return f.goTo(argument)
	case "/":
		return f.search(argument)
	case "e":
		f.edit()
	case "s":
		parts := questionsFor(f.questions[f.at].Split())
		f.questions = slices.Replace(f.questions, f.at, f.at+1, parts...)
		f.say(display.Bold, "Split into %d hunks.", len(parts))
	}
	return true
}

func (f *fileQuestions) answer(given answer, alsoLater bool) {
	f.questions[f.at].answer = given
	for next := f.undecidedFrom(f.at, 1); alsoLater && next >= 0; next = f.undecidedFrom(next, 1) {
		f.questions[next].answer = given
	}
	if f.at = f.undecidedFrom(f.at, 1); f.at < 0 {
		f.at = f.undecidedFrom(0, 1)
	}
}

func (f *fileQuestions) goTo(argument string) bool {
	if argument == "" {
		for i, q := range f.questions {
			header, _, _ := strings.Cut(f.text(i), "\n")
			f.say("", "%c%2d: %s", q.answer, i+1, header)
		}
		argument, _ = f.read("Go to which hunk")
	}
	number, err := strconv.Atoi(argument)
	if err != nil || number < 1 || number > len(f.questions) {
		f.say(display.Red, "Give a number from 1 to %d.", len(f.questions))
		return false
	}
	f.at = number - 1
	return true
}

func (f *fileQuestions) search(argument string) bool {
	if argument == "" {
		argument, _ = f.read("Search for which regular expression")
	}
	pattern, err := regexp.Compile("(?m)" + argument)
	if err != nil {
		f.say(display.Red, "%v", err)
		return false
	}
	for step := range f.questions {
		if i := (f.at + step) % len(f.questions); pattern.MatchString(f.text(i)) {
			f.at = i
			return true
		}
	}
	f.say(display.Red, "No hunk matches.")
	return false
}
