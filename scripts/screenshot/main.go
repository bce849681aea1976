// Command screenshot turns the output of `tmux capture-pane -e -N -p` into an SVG picture.
package main

import (
	"flag"
	"fmt"
	"html"
	"io"
	"log"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const cellWidth, cellHeight, margin = 9, 19, 10

var sgr = regexp.MustCompile(`^\x1b\[([0-9;]*)m`)

// pen is the state that SGR sequences set. An empty colour is the default.
type pen struct {
	foreground, background string
	bold, faint, reverse   bool
}

func paletteColour(index int) string {
	r, g, b, _ := ansi.IndexedColor(index).RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}

func (p *pen) apply(parameters string) {
	var codes []int
	for field := range strings.SplitSeq(parameters, ";") {
		code, _ := strconv.Atoi(field) // an empty field is 0
		codes = append(codes, code)
	}
	for ; len(codes) > 0; codes = codes[1:] {
		code, colour := codes[0], &p.foreground
		if code/10 == 4 {
			colour = &p.background
		}
		switch {
		case code == 0:
			*p = pen{}
		case code == 1:
			p.bold = true
		case code == 2:
			p.faint = true
		case code == 7:
			p.reverse = true
		case code < 30 || code > 49:
		case code%10 == 9:
			*colour = ""
		case code%10 < 8:
			*colour = paletteColour(code % 10)
		case codes[1] == 5:
			*colour, codes = paletteColour(codes[2]), codes[2:]
		default:
			*colour, codes = fmt.Sprintf("#%02x%02x%02x", codes[2], codes[3], codes[4]), codes[4:]
		}
	}
}

// picture collects backgrounds and text apart, so that all text lies on top.
type picture struct {
	foreground, background string
	shapes, texts          strings.Builder
}

// draw places each word by itself, so the columns hold in any monospaced font.
func (c *picture) draw(p pen, text string, column, row int) {
	if p.foreground == "" {
		p.foreground = c.foreground
	}
	if p.reverse {
		p.foreground, p.background = c.background, p.foreground
	}
	x, y := margin+column*cellWidth, margin+row*cellHeight
	rectangle := func(x, y, width, height int, colour string) {
		fmt.Fprintf(&c.shapes, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, y, width, height, colour)
	}
	width := ansi.StringWidth(text) * cellWidth
	if p.background != "" && p.background != c.background {
		rectangle(x, y, width, cellHeight, p.background)
	}
	attributes := ""
	if p.bold {
		attributes += ` font-weight="bold"`
	}
	if p.faint {
		attributes += ` opacity=".6"`
	}
	switch {
	case text[0] == ' ':
	case text == "│":
		rectangle(x+cellWidth/2, y, 1, cellHeight, p.foreground)
	case text == "▌":
		rectangle(x, y, cellWidth/2, cellHeight, p.foreground)
	case strings.HasPrefix(text, "─"):
		rectangle(x, y+cellHeight/2, width, 1, p.foreground)
	default:
		fmt.Fprintf(&c.texts, `<text x="%d" y="%d" fill="%s"%s>%s</text>`+"\n", x, y+cellHeight-5, p.foreground, attributes, html.EscapeString(text))
	}
}

var word = regexp.MustCompile(`^(?: +|─+|[!-~]+|.)`)

func main() {
	var c picture
	flag.StringVar(&c.foreground, "foreground", "#e6edf3", "the terminal's text `colour`")
	flag.StringVar(&c.background, "background", "#14181f", "the terminal's background `colour`")
	flag.Parse()
	capture, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	var current pen
	rows, columns := strings.Split(strings.TrimSuffix(string(capture), "\n"), "\n"), 0
	for row, rest := range rows {
		for column := 0; rest != ""; {
			if sequence := sgr.FindStringSubmatch(rest); sequence != nil {
				current.apply(sequence[1])
				rest = rest[len(sequence[0]):]
				continue
			}
			text := word.FindString(rest)
			c.draw(current, text, column, row)
			column, rest = column+ansi.StringWidth(text), rest[len(text):]
			columns = max(columns, column)
		}
	}
	fmt.Printf(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-size="15" font-family="%s">
<rect width="100%%" height="100%%" rx="8" fill="%s"/>
<g shape-rendering="crispEdges">
%s</g>
%s</svg>
`, 2*margin+columns*cellWidth, 2*margin+len(rows)*cellHeight, "'DejaVu Sans Mono', Menlo, 'Liberation Mono', monospace", c.background, &c.shapes, &c.texts)
}
