package gosource

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// compileText returns the marked functions of a file without imports, and spares a test the go command.
func compileText(t *testing.T, text string) ([]Kernel, error) {
	t.Helper()
	files := token.NewFileSet()
	file := expect.Must(parser.ParseFile(files, "user.go", "package user\n"+text, parser.ParseComments))
	info := &types.Info{
		Types:     map[ast.Expr]types.TypeAndValue{},
		Defs:      map[*ast.Ident]types.Object{},
		Uses:      map[*ast.Ident]types.Object{},
		Instances: map[*ast.Ident]types.Instance{},
	}
	config := types.Config{Importer: importer.Default()}
	checked := expect.Must(config.Check("user", files, []*ast.File{file}, info))
	return kernelsOf(&packages.Package{Fset: files, Syntax: []*ast.File{file}, Types: checked, TypesInfo: info})
}

func TestFunctionsLowerToTheIR(t *testing.T) {
	for _, c := range []struct{ name, source, want string }{
		{"a branch is a select", `
			//edgewise:kernel sum src=h edge=e
			func f(out, h, e []float32) {
				for i := range out {
					if h[i] < e[i] {
						continue
					}
					out[i] = h[i] - e[i]
				}
			}`, `
			graph: int64[2, edges] = input
			h: f32[sources, heads, width] = input
			e: f32[edges, heads, width] = input
			%0: int64[1, edges] = slice(graph) axis 0 from 0
			%1: int64[edges] = reshape(%0)
			%2: f32[edges, heads, width] = take(h, %1)
			%3: f32[edges, heads, width] = select(%2 < e, 0, %2 - e)
			%4: int64[1, edges] = slice(graph) axis 0 from 1
			%5: int64[edges] = reshape(%4)
			%6: f32[destinations, heads, width] = fold(%3, %5) add
			return %6`},
		{"a running sum is a reduction", `
			//edgewise:kernel none src=x dst=y
			func f(x, y []float32, scale float32) (sum float32) {
				for i := range x {
					sum += x[i] * y[i]
				}
				return scale * sum
			}`, `
			graph: int64[2, edges] = input
			scale: f32[] = input
			x: f32[sources, heads, width] = input
			y: f32[destinations, heads, width] = input
			%0: f32[1, 1] = reshape(scale)
			%1: f32[edges, heads] = broadcast(%0)
			%2: int64[1, edges] = slice(graph) axis 0 from 0
			%3: int64[edges] = reshape(%2)
			%4: f32[edges, heads, width] = take(x, %3)
			%5: int64[1, edges] = slice(graph) axis 0 from 1
			%6: int64[edges] = reshape(%5)
			%7: f32[edges, heads, width] = take(y, %6)
			%8: f32[edges, heads, width] = %4 * %7
			%9: f32[edges, heads, 1] = reduce(%8) add axis 2
			%10: f32[edges, heads] = reshape(%9)
			%11: f32[edges, heads] = %1 * %10
			return %11`},
		{"a matrix times a vector is a product", `
			//edgewise:kernel sum src=x lookup=w
			func f(out, x []float32, w [][]float32) {
				for i := range out {
					for j := range x {
						out[i] += w[i][j] * x[j]
					}
				}
			}`, `
			graph: int64[2, edges] = input
			wIndex: int64[edges] = input
			x: f32[sources, heads, xWidth] = input
			w: f32[rows_of_w, heads, outWidth, xWidth] = input
			%0: int64[1, edges] = slice(graph) axis 0 from 0
			%1: int64[edges] = reshape(%0)
			%2: f32[edges, heads, xWidth] = take(x, %1)
			%3: f32[edges, heads, outWidth] = product(%2, w, wIndex) transposed
			%4: int64[1, edges] = slice(graph) axis 0 from 1
			%5: int64[edges] = reshape(%4)
			%6: f32[destinations, heads, outWidth] = fold(%3, %5) add
			return %6`},
	} {
		t.Run(c.name, func(t *testing.T) {
			lowered := expect.Must(compileText(t, c.source))[0].Message.Lower(dtype.F32)
			expect.NoError(t, tensor.Verify(lowered.Results...))
			got := tensor.Print(lowered.Results...)
			if !slices.Equal(strings.Fields(got), strings.Fields(c.want)) {
				t.Errorf("got\n%s\nwant\n%s", got, c.want)
			}
		})
	}
}

func TestOnlyAxesThatALoopLinksShareAWidth(t *testing.T) {
	for body, want := range map[string][]string{
		"for i := range out { out[i] = x[i] * y[i] }":                       {"width"},
		"for i := range out { out[i] = x[i] * y[0] }":                       {"outWidth", "yWidth"},
		"for i := range out { for j := range x { out[i] += x[j] * y[i] } }": {"outWidth", "xWidth"},
	} {
		source := "//edgewise:kernel sum src=x dst=y\nfunc f(out, x, y []float64) {" + body + "}"
		k := expect.Must(compileText(t, source))[0]
		if got := k.Message.WidthNames; !slices.Equal(got, want) || k.Type != dtype.F64 {
			t.Errorf("%s has the widths %v and the type %v, want %v and f64", body, got, k.Type, want)
		}
	}
}

func TestADifferenceIsNeverSplitIntoTwoProducts(t *testing.T) {
	for term, want := range map[string]int{
		"a[i][k] * (x[k] - y[k])":     1,
		"a[i][k]*x[k] - a[i][k]*y[k]": 1,
		"a[i][k]*x[k] + b[i][k]*y[k]": 2,
		"a[i][k]*x[k] - b[i][k]*y[k]": 0,
	} {
		source := "//edgewise:kernel sum src=x dst=y param=a,b\nfunc f(out, x, y []float32, a, b [][]float32) {\n" +
			"for i := range out { for k := range x { out[i] += " + term + " } } }"
		lowered := expect.Must(compileText(t, source))[0].Message.Lower(dtype.F32)
		if got := strings.Count(tensor.Print(lowered.Results...), "product("); got != want {
			t.Errorf("%s has %d products, want %d", term, got, want)
		}
	}
}

func TestAnErrorHasItsLineAndAHint(t *testing.T) {
	for body, want := range map[string]string{
		"s := 1.0; for i := range x { s *= x[i] }":             "only sums, maxima and minima",
		"for i := range x { out[i] = x[len(x)-1-i] }":          "pass the parts of a row as operands",
		"for i := range x { x[i] = 1 }":                        "x is an operand",
		"for _, v := range x { if v > 0 { break } }":           "every column must run",
		"s := 0.0; for i := range x { s += x[i]; out[i] = s }": "finish it in one loop",
		"y := out; if x[0] > 0 { y = x }; _ = y":               "choose between their elements",
	} {
		_, err := compileText(t, "//edgewise:kernel sum src=x\nfunc f(out, x []float64) {\n"+body+"\n}")
		expect.Error(t, err, "user.go:4:", want)
	}
}
