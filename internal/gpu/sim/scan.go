package sim

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// A scanner splits PTX into words and punctuation. After its first error it yields only the empty token, which also
// marks the end of the text. So the parser needs to check for errors only where it loops.
type scanner struct {
	rest  string
	token string
	line  int32
	err   error
}

// An opcode with all its modifiers is one word, and so is a number.
var isWordByte = func() (table [256]bool) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$%." {
		table[c] = true
	}
	return table
}()

// failf records an error on the current line, unless there is one already.
func (s *scanner) failf(format string, arguments ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("line %d: %s", s.line, fmt.Sprintf(format, arguments...))
	}
	s.rest = ""
	s.token = ""
}

// next returns the current token, and moves on.
func (s *scanner) next() string {
	current := s.token
	s.skipSpace()
	length := tokenLength(s.rest)
	s.token = s.rest[:length]
	s.rest = s.rest[length:]
	return current
}

func (s *scanner) skipSpace() {
	for s.rest != "" {
		skip := 1
		switch c := s.rest[0]; {
		case c == ' ' || c == '\t' || c == '\r':
		case c == '\n':
			s.line++
		case c != '/':
			return
		case strings.HasPrefix(s.rest, "//"):
			comment, _, _ := strings.Cut(s.rest, "\n")
			skip = len(comment)
			if strings.ContainsFunc(comment, func(r rune) bool { return r > unicode.MaxASCII }) {
				s.failf("PTX must be ASCII, even in comments")
				return
			}
		case strings.HasPrefix(s.rest, "/*") && strings.Contains(s.rest[2:], "*/"):
			skip = strings.Index(s.rest[2:], "*/") + len("/**/")
			s.line += int32(strings.Count(s.rest[:skip], "\n"))
		default:
			return
		}
		s.rest = s.rest[skip:]
	}
}

func tokenLength(text string) int {
	switch {
	case text == "":
		return 0
	case text[0] == '"':
		return strings.IndexByte(text[1:], '"') + 2
	case !isWordByte[text[0]]:
		return 1
	}
	length := 1
	for length < len(text) {
		switch {
		case isWordByte[text[length]]:
			length++
		case text[length] == ':' && strings.HasPrefix(text[length:], "::"):
			length += 2
		default:
			return length
		}
	}
	return length
}

// accept moves past the current token if it has the given text.
func (s *scanner) accept(token string) bool {
	if s.token != token {
		return false
	}
	s.next()
	return true
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.failf("expected %q, found %q", token, s.token)
	}
}

func isDigit(c byte) bool {
	return '0' <= c && c <= '9'
}

// atNumber reports whether a number, or its sign, comes next.
func (s *scanner) atNumber() bool {
	return s.token == "-" || s.token != "" && isDigit(s.token[0])
}

// identifier reads the name of a kernel, variable, register or label.
func (s *scanner) identifier() string {
	if s.token == "" || !isWordByte[s.token[0]] || s.atNumber() || strings.ContainsAny(s.token, ".:") {
		s.failf("expected a name, found %q", s.token)
	}
	return s.next()
}

// integer reads a literal with an optional sign, in two's complement.
func (s *scanner) integer() uint64 {
	negative := s.accept("-")
	value, err := strconv.ParseUint(strings.TrimSuffix(s.token, "U"), 0, 64)
	if err != nil {
		s.failf("expected an integer, found %q", s.token)
	}
	s.next()
	if negative {
		return -value
	}
	return value
}

// count reads an integer between 1 and limit.
func (s *scanner) count(limit uint64) uint64 {
	value := s.integer()
	if value < 1 || value > limit {
		s.failf("%d is not between 1 and %d", int64(value), limit)
		return 1
	}
	return value
}

// literal reads an immediate, and returns its bits as a value of type t.
func (s *scanner) literal(t dataType) uint64 {
	var written dataType
	switch {
	case len(s.token) == 2+8 && strings.EqualFold(s.token[:2], "0f"):
		written = f32
	case len(s.token) == 2+16 && strings.EqualFold(s.token[:2], "0d"):
		written = f64
	case t.kind == floatKind:
		s.failf("expected a hexadecimal float for %s, found %q", t.name, s.token)
		return 0
	default:
		return s.integer()
	}
	value, err := strconv.ParseUint(s.token[2:], 16, 64)
	if err != nil || !t.fits(written, false) {
		s.failf("%s does not fit type %s", s.token, t.name)
	}
	s.next()
	return value
}

func (s *scanner) dataType() dataType {
	for _, t := range allTypes {
		if s.accept(t.name) {
			return t
		}
	}
	s.failf("expected a type, found %q", s.token)
	return b8
}
