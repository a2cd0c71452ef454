package upstream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// maxDepth bounds the nesting of maps and lists. Upstream's own go about 15 deep.
const maxDepth = 64

var (
	errShort = errors.New("it is cut short")
	errDeep  = fmt.Errorf("it is nested more than %d deep", maxDepth)
)

type tokenKind int

const (
	tokenNil tokenKind = iota
	tokenBool
	tokenUnsigned
	tokenNegative
	tokenFloat
	tokenBytes
	tokenList
	tokenMap
)

// A token is one value of msgpack, or the start of a list or map.
type token struct {
	kind tokenKind
	// number is the bits of a bool or a number, or the length of a list or map.
	number uint64
	// bytes is part of the input. Upstream writes text, binary data and times alike.
	bytes []byte
}

// children is how many values follow as part of this one.
func (t token) children() uint64 {
	switch t.kind {
	case tokenList:
		return t.number
	case tokenMap:
		return 2 * t.number
	default:
		return 0
	}
}

// scanner splits msgpack into tokens. It allocates nothing.
type scanner struct{ rest []byte }

func (s *scanner) take(n uint64) ([]byte, error) {
	if n > uint64(len(s.rest)) {
		return nil, errShort
	}
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken, nil
}

func (s *scanner) next() (token, error) {
	if len(s.rest) == 0 {
		return token{}, errShort
	}
	first := s.rest[0]
	s.rest = s.rest[1:]
	switch {
	case first < 0x80:
		return token{kind: tokenUnsigned, number: uint64(first)}, nil
	case first < 0x90:
		return s.sized(tokenMap, uint64(first&0x0f), 0)
	case first < 0xa0:
		return s.sized(tokenList, uint64(first&0x0f), 0)
	case first < 0xc0:
		return s.sized(tokenBytes, uint64(first&0x1f), 0)
	case first >= 0xe0:
		return token{kind: tokenNegative, number: uint64(int8(first))}, nil
	}
	switch first {
	case 0xc0:
		return token{}, nil
	case 0xc2, 0xc3:
		return token{kind: tokenBool, number: uint64(first & 1)}, nil
	case 0xc4, 0xc5, 0xc6:
		return s.sized(tokenBytes, 0, 1<<(first-0xc4))
	case 0xca:
		t, err := s.sized(tokenFloat, 0, 4)
		t.number = math.Float64bits(float64(math.Float32frombits(uint32(t.number))))
		return t, err
	case 0xcb:
		return s.sized(tokenFloat, 0, 8)
	case 0xcc, 0xcd, 0xce, 0xcf:
		return s.sized(tokenUnsigned, 0, 1<<(first-0xcc))
	case 0xd0, 0xd1, 0xd2, 0xd3:
		width := uint64(1) << (first - 0xd0)
		t, err := s.sized(tokenUnsigned, 0, width)
		if signed := int64(t.number<<(64-8*width)) >> (64 - 8*width); signed < 0 {
			t = token{kind: tokenNegative, number: uint64(signed)}
		}
		return t, err
	case 0xd9, 0xda, 0xdb:
		return s.sized(tokenBytes, 0, 1<<(first-0xd9))
	case 0xdc, 0xdd:
		return s.sized(tokenList, 0, 2<<(first-0xdc))
	case 0xde, 0xdf:
		return s.sized(tokenMap, 0, 2<<(first-0xde))
	}
	return token{}, fmt.Errorf("it has a value of the unknown type %#x", first)
}

// sized finishes a token whose number is given, or else is in the next width bytes.
func (s *scanner) sized(kind tokenKind, number, width uint64) (token, error) {
	digits, err := s.take(width)
	if err != nil {
		return token{}, err
	}
	var padded [8]byte
	copy(padded[8-width:], digits)
	t := token{kind: kind, number: number | binary.BigEndian.Uint64(padded[:])}
	if kind == tokenBytes {
		t.bytes, err = s.take(t.number)
	} else if t.children() > uint64(len(s.rest)) {
		err = errShort
	}
	return t, err
}

// skip passes one whole value, and reports whether anything but zeros was in it.
func (s *scanner) skip(depth int) (holdsSomething bool, err error) {
	if depth > maxDepth {
		return false, errDeep
	}
	t, err := s.next()
	if err != nil || t.children() == 0 {
		return t.number != 0 && !isZeroTime(t.bytes), err
	}
	for i := range t.children() {
		holds, err := s.skip(depth + 1)
		if err != nil {
			return false, err
		}
		isKey := t.kind == tokenMap && i%2 == 0
		holdsSomething = holdsSomething || holds && !isKey
	}
	return holdsSomething, nil
}

// pass is skip without the answer. Most of the time of reading goes here, so the usual values take no call.
func (s *scanner) pass(depth int) error { return s.passMany(1, depth) }

func (s *scanner) passMany(count uint64, depth int) error {
	if depth > maxDepth {
		return errDeep
	}
	rest := s.rest
	for ; count > 0; count-- {
		if len(rest) == 0 {
			return errShort
		}
		switch first := rest[0]; {
		case first&0xe0 == 0xa0 && int(first&0x1f) < len(rest):
			rest = rest[1+first&0x1f:]
		case first <= 0x80, first == 0x90, first == 0xc0, first == 0xc2, first == 0xc3:
			rest = rest[1:]
		default:
			s.rest = rest
			t, err := s.next()
			if err == nil && t.children() > 0 {
				err = s.passMany(t.children(), depth+1)
			}
			if rest = s.rest; err != nil {
				return err
			}
		}
	}
	s.rest = rest
	return nil
}

// value returns the bytes of the next whole value.
func (s *scanner) value() ([]byte, error) {
	start := s.rest
	err := s.pass(0)
	return start[:len(start)-len(s.rest)], err
}

func isZeroTime(encoded []byte) bool {
	return string(encoded) == "\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff"
}
