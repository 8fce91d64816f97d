package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// A style holds the formatting options of one output stream.
type style struct {
	terminal bool // the stream is a TTY
	color    bool
}

func getStdoutStyle() style { return detectStyle(os.Stdout) }
func getStderrStyle() style { return detectStyle(os.Stderr) }

func detectStyle(file *os.File) style {
	terminal := isTerminal(file)
	return style{terminal, terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// A textAttribute is an ANSI SGR code.
type textAttribute int

const (
	bold   textAttribute = 1
	faint  textAttribute = 2
	red    textAttribute = 31
	green  textAttribute = 32
	yellow textAttribute = 33
)

func (s style) applyAttribute(attribute textAttribute, text string) string {
	if !s.color {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", attribute, text)
}

// escapeUnprintable escapes what a terminal would interpret rather than display: control
// characters other than newline and tab, bidirectional controls, and invalid UTF-8.
func escapeUnprintable(text string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		isControl := unicode.In(r, unicode.Cc, unicode.Bidi_Control) && r != '\n' && r != '\t'
		if isControl || !utf8.ValidString(character) {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		safe.WriteString(character)
		text = text[size:]
	}
	return safe.String()
}

// printStdinHint prints a hint if standard input is a terminal, where a read looks like a hang.
func printStdinHint(what string) {
	if isTerminal(os.Stdin) {
		fmt.Fprintf(os.Stderr, "Reading %s from standard input; end with Ctrl-D.\n", what)
	}
}
