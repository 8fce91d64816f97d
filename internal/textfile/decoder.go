package textfile

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// A decoder converts input that starts with a UTF-16 byte-order mark to UTF-8, and copies any other
// input. It drops a leading mark. The decoders of x/text would silently replace malformed input with U+FFFD.
type decoder struct {
	hasStarted bool
	byteOrder  binary.ByteOrder // nil unless the input is UTF-16
}

func (d *decoder) Reset() { *d = decoder{} }

func (d *decoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	switch {
	case d.hasStarted:
	case len(src) < len(byteOrderMark) && !atEOF:
		return 0, 0, transform.ErrShortSrc
	case bytes.HasPrefix(src, []byte(byteOrderMark)):
		nSrc = len(byteOrderMark)
	case bytes.HasPrefix(src, []byte("\xff\xfe")):
		d.byteOrder, nSrc = binary.LittleEndian, 2
	case bytes.HasPrefix(src, []byte("\xfe\xff")):
		d.byteOrder, nSrc = binary.BigEndian, 2
	}
	d.hasStarted = true
	if d.byteOrder == nil {
		nDst, _, err = transform.Nop.Transform(dst, src[nSrc:], atEOF)
		return nDst, nSrc + nDst, err
	}
	for nSrc < len(src) {
		r, size, err := d.decodeRune(src[nSrc:])
		switch {
		case err != nil && nDst > 0:
			return nDst, nSrc, transform.ErrShortDst // delivers the preceding lines before the error
		case err != nil, size == 0 && atEOF:
			return nDst, nSrc, ErrMalformedUTF16
		case size == 0:
			return nDst, nSrc, transform.ErrShortSrc
		case nDst+utf8.RuneLen(r) > len(dst):
			return nDst, nSrc, transform.ErrShortDst
		}
		nDst += utf8.EncodeRune(dst[nDst:], r)
		nSrc += size
	}
	return nDst, nSrc, nil
}

// decodeRune returns the first rune of src and its size in bytes, which is zero if the rune is incomplete.
func (d *decoder) decodeRune(src []byte) (r rune, size int, err error) {
	if len(src) < 2 {
		return 0, 0, nil
	}
	r = rune(d.byteOrder.Uint16(src))
	if !utf16.IsSurrogate(r) {
		return r, 2, nil
	}
	if len(src) < 4 {
		return 0, 0, nil
	}
	r = utf16.DecodeRune(r, rune(d.byteOrder.Uint16(src[2:])))
	if r == utf8.RuneError {
		return 0, 0, ErrMalformedUTF16
	}
	return r, 4, nil
}
