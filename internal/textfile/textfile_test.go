package textfile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// encodings are the forms in which editors save the lines "a" and "b".
var encodings = map[string]string{
	"plain":              "a\nb",
	"trailing newline":   "a\nb\n",
	"CRLF":               "a\r\nb\r\n",
	"byte-order mark":    "\ufeffa\nb\n",
	"CR":                 "a\rb\r",
	"concatenated files": "\ufeffa\r\n\ufeffb\r\n",
	"UTF-16LE":           "\xff\xfea\x00\r\x00\n\x00b\x00",
	"UTF-16BE":           "\xfe\xff\x00a\x00\r\x00b\x00\r",
	"blank lines":        "a\nb\n\n \r\n",
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readNumberedLines(text string) (lines []string, err error) {
	for line, err := range Lines(strings.NewReader(text), 64) {
		if err != nil {
			return lines, fmt.Errorf("%d:%w", line.Number, err)
		}
		lines = append(lines, fmt.Sprintf("%d:%s", line.Number, line.Text))
	}
	return lines, nil
}

func TestAllEncodingsReadTheSame(t *testing.T) {
	for name, text := range encodings {
		t.Run(name, func(t *testing.T) {
			if got, err := Read(writeFile(t, text)); err != nil || string(got) != "a\nb" {
				t.Errorf("Read = %q, %v", got, err)
			}
			if got, err := readNumberedLines(text); err != nil || !slices.Equal(got, []string{"1:a", "2:b"}) {
				t.Errorf("Lines = %q, %v", got, err)
			}
		})
	}
}

func TestUnsupportedEncodingsAreRejected(t *testing.T) {
	for name, text := range map[string]string{
		"UTF-16LE without a byte-order mark": "a\x00\n\x00b\x00",
		"UTF-16BE without a byte-order mark": "\x00a\x00\n\x00b",
		"UTF-32LE":                           "\xff\xfe\x00\x00a\x00\x00\x00",
		"UTF-32BE":                           "\x00\x00\xfe\xff\x00\x00\x00a",
		"gzip":                               "\x1f\x8b\x08\x00",
		"NUL separators":                     "a\x00b\x00",
	} {
		if got, err := Read(writeFile(t, text)); !errors.Is(err, ErrNotText) {
			t.Errorf("%s: Read = %q, %v", name, got, err)
		}
		if got, err := readNumberedLines(text); !errors.Is(err, ErrNotText) || len(got) > 0 {
			t.Errorf("%s: Lines = %q, %v", name, got, err)
		}
	}
}

func TestMalformedUTF16IsRejectedWithItsLineNumber(t *testing.T) {
	for name, text := range map[string]string{
		"odd byte count":          "\xff\xfea\x00\n\x00b",
		"unpaired high surrogate": "\xff\xfea\x00\n\x00\x3d\xd8b\x00",
		"unpaired low surrogate":  "\xfe\xff\x00a\x00\n\xde\x00\x00b",
		"truncated pair":          "\xff\xfea\x00\n\x00\x3d\xd8",
	} {
		actual, err := readNumberedLines(text)
		if !errors.Is(err, ErrMalformedUTF16) || !strings.HasPrefix(err.Error(), "2:") || !slices.Equal(actual, []string{"1:a"}) {
			t.Errorf("%s: Lines = %q, %v", name, actual, err)
		}
	}
}

// FuzzDecoder checks that exactly the input that survives a round trip through unicode/utf16 is accepted.
func FuzzDecoder(f *testing.F) {
	f.Add([]byte("a\x00\xfd\xff\x3d\xd8\x00\xde"))
	f.Add([]byte("\x00\xde\x3d\xd8"))
	f.Add([]byte(strings.Repeat("\xac\x20", 4096))) // its UTF-8 overflows the reader's buffer
	f.Fuzz(func(t *testing.T, data []byte) {
		var units []uint16
		for i := 0; i+1 < len(data); i += 2 {
			units = append(units, binary.LittleEndian.Uint16(data[i:]))
		}
		runes := utf16.Decode(units)
		isValid := len(data)%2 == 0 && slices.Equal(utf16.Encode(runes), units)
		input := "\xff\xfe" + string(data)
		for _, source := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			actual, err := io.ReadAll(transform.NewReader(source, new(decoder)))
			if isValid != (err == nil) || isValid && string(actual) != string(runes) {
				t.Errorf("decoded %q, %v; isValid = %t", actual, err, isValid)
			}
		}
	})
}

func TestLinesOmitsLineTruncatedByReadError(t *testing.T) {
	for line, err := range Lines(io.MultiReader(strings.NewReader("truncated"), iotest.ErrReader(io.ErrClosedPipe)), 64) {
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("Lines yields %q, %v", line.Text, err)
		}
	}
}

// FuzzLines reads one byte at a time, so that every CRLF spans two reads.
func FuzzLines(f *testing.F) {
	f.Add("a\r\n\rb\r\r\n \nc\rd")
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00"+byteOrderMark) {
			return
		}
		var actual, expected []string
		for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
			if strings.TrimSpace(line) != "" {
				expected = append(expected, fmt.Sprint(i+1, ":", line, nil))
			}
		}
		for line, err := range Lines(iotest.OneByteReader(strings.NewReader(text)), len(text)+1) {
			actual = append(actual, fmt.Sprint(line.Number, ":", string(line.Text), err))
		}
		if !slices.Equal(actual, expected) {
			t.Errorf("Lines = %q, expected %q", actual, expected)
		}
	})
}

func TestReadRejectsLargeFile(t *testing.T) {
	_, err := Read(writeFile(t, strings.Repeat("x", maxFileSize+1)))
	if err == nil || !strings.Contains(err.Error(), "larger than 1 MiB") {
		t.Errorf("Read = %v, expected a size error", err)
	}
}

func TestLinesCountBlankLinesAndKeepBytes(t *testing.T) {
	got, err := readNumberedLines("\ufeff\n a \n\n\xff\n")
	if expected := []string{"2: a ", "4:\xff"}; err != nil || !slices.Equal(got, expected) {
		t.Errorf("Lines = %q, %v, expected %q", got, err, expected)
	}
}

func TestLinesReportsNumberOfTooLongLine(t *testing.T) {
	_, err := readNumberedLines("a\n\n" + strings.Repeat("x", 100))
	if !errors.Is(err, ErrLineTooLong) || !strings.HasPrefix(err.Error(), "3:") {
		t.Errorf("Lines = %v, expected line 3 to be too long", err)
	}
}

func TestNewReaderDropsLeadingByteOrderMark(t *testing.T) {
	for input, expected := range map[string]string{
		"": "", "a": "a", "\ufeff": "", "\ufeffa\r\n\ufeff": "a\r\n\ufeff", "\xff\xfe": "", "\xff\xfea\x00": "a", "\xfe\xff\x00a": "a",
	} {
		for _, r := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			if text, err := io.ReadAll(NewReader(r)); string(text) != expected || err != nil {
				t.Errorf("%q gives %q, %v; expected %q", input, text, err, expected)
			}
		}
	}
}
