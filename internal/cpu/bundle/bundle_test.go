package bundle

import (
	"go/ast"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/edgewise/edgewise/internal"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

const shapes = `package shapes

type Kind int

const (
	Round Kind = iota + 1
	Square
	Oblong
)

type colour int

type Shape struct {
	Kind   Kind
	Width  int
	Height int
	Depth  int
	Weight int
	Name   string
	paint  colour
}

func (s *Shape) Area() int { return s.Width * s.Height }

func (s *Shape) Volume() int { return s.Area() * s.Depth }
`

const user = `package generated

import "example.com/core/shapes"

func area() int {
	s := shapes.Shape{Kind: shapes.Square, Width: 2}
	return s.Area()
}
`

func TestOnlyWhatIsReachedIsCopied(t *testing.T) {
	files := expect.Must(Merge(Config{
		Package: "user", Prefix: "example.com/", TestHome: "test.go",
		Sources: fstest.MapFS{"core/shapes/shapes.go": {Data: []byte(shapes)}},
		Home:    func(string) string { return "support.go" },
	}, []File{{Name: "user.go", Source: []byte(user)}}))

	const want = "package user type shapesKind int const shapesSquare shapesKind = 1 + 1 " +
		"type shapesShape struct { Kind shapesKind Width int Height int } " +
		"func (s *shapesShape) Area() int { return s.Width * s.Height }"
	if got := strings.Join(strings.Fields(string(files["support.go"])), " "); got != want {
		t.Errorf("the support is\n%s\nwant\n%s", got, want)
	}
}

// A literal without names would not compile once its struct has lost a field.
func TestLongLiteralsNameTheirFields(t *testing.T) {
	b := &bundler{Config: Config{Sources: internal.Source}}
	for _, s := range expect.Must(b.parseAll("*/*")) {
		for n := range ast.Preorder(s.file) {
			literal, isLiteral := n.(*ast.CompositeLit)
			if !isLiteral || len(literal.Elts) < leastPrunedLines {
				continue
			}
			_, isArray := literal.Type.(*ast.ArrayType)
			_, hasNames := literal.Elts[0].(*ast.KeyValueExpr)
			if !isArray && !hasNames {
				t.Errorf("package %s has %s", s.file.Name.Name, s.between(literal.Pos(), literal.End()))
			}
		}
	}
}
