// Package textfile reads user-edited text files: UTF-8, or UTF-16 with a byte-order mark, whose lines
// end in LF, CRLF or CR. It ignores blank lines and a missing final newline.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"

	"golang.org/x/text/transform"
)

// maxFileSize is far above the size of any configuration or secret. It keeps a mistaken path, such
// as a backup's, from being read into memory.
const maxFileSize = 1 << 20

// byteOrderMark also starts a line where two files were concatenated.
const byteOrderMark = "\ufeff"

var (
	// ErrLineTooLong is yielded by Lines for a line longer than maxSize.
	ErrLineTooLong = errors.New("the line is too long")
	// ErrNotText is the error for input with a NUL character.
	ErrNotText = errors.New("the input has a NUL byte, so it is binary, compressed, UTF-32, or UTF-16 without a byte-order mark; save it as UTF-8")
	// ErrMalformedUTF16 is the error for input that has a UTF-16 byte-order mark, but is not valid UTF-16.
	ErrMalformedUTF16 = errors.New("the input is malformed UTF-16: it has an unpaired surrogate or an odd number of bytes; save it as UTF-8")
)

// Read returns the contents of a small file, as Decode converts them.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	text, err = Decode(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// Decode returns data as UTF-8, with LF line endings and no trailing whitespace. It keeps other
// blank lines, so that a parser's line numbers are correct.
func Decode(data []byte) ([]byte, error) {
	var text []byte
	for line, err := range scanLines(bytes.NewReader(data), math.MaxInt) {
		if err != nil {
			return nil, err
		}
		text = append(append(text, line.Text...), '\n')
	}
	return bytes.TrimRight(text, " \t\n"), nil
}

// NewReader returns the text of r as UTF-8, without a leading byte-order mark. Line endings are unchanged.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, new(decoder)) }

// A Line is one line of a file, without its line end.
type Line struct {
	Number int    // 1-based; blank lines are counted
	Text   []byte // valid until the next line is read
}

// Lines yields the non-blank lines of r, buffering at most maxSize bytes. An error is yielded
// last, with the number of the line that caused it.
func Lines(r io.Reader, maxSize int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		for line, err := range scanLines(r, maxSize) {
			isBlank := err == nil && len(bytes.TrimSpace(line.Text)) == 0
			if !isBlank && !yield(line, err) {
				return
			}
		}
	}
}

// scanLines is Lines, blank lines included.
func scanLines(r io.Reader, maxSize int) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		scanner := bufio.NewScanner(NewReader(r))
		scanner.Buffer(nil, maxSize)
		scanner.Split(newLineSplitter())
		number := 1
		// After a read error, the scanner returns the incomplete line as if the input had ended.
		for ; scanner.Scan() && scanner.Err() == nil; number++ {
			if !yield(Line{number, bytes.TrimPrefix(scanner.Bytes(), []byte(byteOrderMark))}, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{Number: number}, ErrLineTooLong)
		} else if err != nil {
			yield(Line{Number: number}, err)
		}
	}
}

// newLineSplitter returns a function that splits at LF, CRLF and CR, and rejects NUL.
func newLineSplitter() bufio.SplitFunc {
	searched := 0 // rescanning a long line after each read would take quadratic time
	return func(data []byte, atEOF bool) (advance int, line []byte, err error) {
		end := len(data)
		if offset := bytes.IndexAny(data[searched:], "\n\r\x00"); offset >= 0 {
			end = searched + offset
		}
		switch rest := data[end:]; {
		case !atEOF && (len(rest) == 0 || string(rest) == "\r"):
			searched = end
			return 0, nil, nil
		case len(data) == 0:
			return 0, nil, nil
		case bytes.HasPrefix(rest, []byte{0}):
			return 0, nil, ErrNotText
		case bytes.HasPrefix(rest, []byte("\r\n")):
			advance = end + 2
		default:
			advance = min(end+1, len(data))
		}
		searched = 0
		return advance, data[:end], nil
	}
}
