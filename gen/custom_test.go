package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/testutil/expect"
)

// The generated test compares the portable and the vector code with a plain loop and with finite differences.
func TestConstructsAndRandomFunctions(t *testing.T) {
	checkout := inModule(t, "1.22", "custom")
	expect.NoError(t, os.CopyFS("direct", os.DirFS(filepath.Join(checkout, "internal", "testutil", "direct"))))
	source := "package user\n\nimport \"math\"\n\nfunc ifLess(a, b, yes, no float64) float64 {\nif a < b {\nreturn " +
		"yes\n}\nreturn no\n}\n\n"
	entries := "package user\n\nimport (\n\"example.com/user/direct\"\n\"example.com/user/kernels\"\n)\n\nfunc " +
		"init() {\nfunctions = append(functions,\n"
	const count = 36
	for number := range count {
		function, entry := (&author{Rand: rand.New(rand.NewPCG(uint64(number), 0))}).function(number, number >= count-1)
		source += function
		entries += entry
	}
	write(t, ".", map[string]string{"random.go": source, "random_test.go": entries + ")\n}\n"})
	for _, feature := range []string{
		"param=", "lookup=", "softmax", "mean,min,max", "[3]float64", "m[i][j]", "m[j][i]", "= max(", "= min(",
		"math.Acosh",
	} {
		if !strings.Contains(source, feature) {
			t.Errorf("no random function has %s", feature)
		}
	}
	expect.NoError(t, gen("-o kernels -dtype f64 -isa avx512"))
	command(t, "go test . ./kernels")
	onARM64(t, "-run LargeAngles .")
	// Only a function that spills has a frame of a kilobyte.
	if !regexp.MustCompile(`random35\w*\(SB\), \$\d{4,}-8`).
		Match(expect.Must(os.ReadFile("kernels/edgewise_vector_amd64.s"))) {
		t.Error("the large function no longer spills")
	}
	expect.NoError(t,
		gen("-o single -dtype f32,bf16 -width 16,37 branches normalised hinge scalars constantRows steep "+
			"turned stepped rebased timed peaked layers torque random0 random1 random2 "+
			"ofDifference termByTerm twoProducts tied skipping abovePlane bearing "+
			"gate softplus highPower inverseCube repulsion"))
	command(t, "go vet ./single")
	command(t, "go test ./single")
	// The cache of test results does not see this variable.
	command(t, "EDGEWISE_ISA=generic go test -count=1 -run Accuracy ./single")
	onARM64(t, "./single")
}

// The example's own package has no code for arm64, and no narrow types.
func TestPapersInEverySetAndType(t *testing.T) {
	checkout := inModule(t, "1.22", "")
	write(t, ".", map[string]string{
		"papers.go": string(expect.Must(os.ReadFile(filepath.Join(checkout, "examples", "papers", "papers.go")))),
	})
	expect.NoError(t, gen("-o arm -isa neon"))
	expect.NoError(t, gen("-o narrow -isa avx2 -dtype f16 -index int64 GATv2 RGCN SchNet PowerMean PNA"))
	command(t, "go test ./narrow")
	onARM64(t, "./arm")
}

func TestAFormulaThatReusesItsPartsStaysSmall(t *testing.T) {
	inModule(t, "1.22", "")
	expect.NoError(t, os.Mkdir("kernels", 0o755))
	write(t, "kernels",
		map[string]string{"own.go": "package own\n\n//edgewise:kernel sum src=x\nfunc logistic(out, x []float32) " +
			"{\nfor i, v := range x {\nv = v*v/4\n" +
			strings.Repeat("v = 2.5 * v * (1 - v)\n", 60) + "out[i] = v * x[i]\n}\n}\n"})
	expect.NoError(t, gen("-o kernels"))
	expect.NoError(t, gen("-o kernels -check"))
	command(t, "go test ./...")
	// Each step reads the one before twice, so without sharing there would be 2^60 terms.
	for name, most := range map[string]int{"edgewise_portable.go": 1000, "edgewise_vector_amd64.s": 12_000} {
		if lines := strings.Count(string(expect.Must(os.ReadFile("kernels/"+name))), "\n"); lines > most {
			t.Errorf("%s has %d lines, want at most %d", name, lines, most)
		}
	}
}

func TestUnsupportedCodeGetsItsLineAndAHint(t *testing.T) {
	inModule(t, "1.22", "")
	const usual, signature = "//edgewise:kernel sum src=x", "(out, x []float64)"
	cases := []struct{ directive, signature, body, want string }{
		{"//edgewise:kernel avg src=x", signature, "", `the reducer is "avg"`},
		{"// edgewise:kernel sum src=x", signature, "", "a space after its slashes"},
		{"//edgewise:kernel sum", signature, "", "lists no operand"},
		{"//edgewise:kernel sum src=y", signature, "", "has no parameter y"},
		{"//edgewise:kernel sum src=x dst=x", signature, "", "x is listed twice"},
		{"//edgewise:kernel sum node=x", signature, "", "not src=, dst="},
		{usual, "(out, x, y []float64)", "", "the slice y is neither"},
		{usual, "(out, x []float64, n int)", "", "has the type int"},
		{usual, "(x []float64)", "", "does not have one result"},
		{usual, signature, "out[0] = missing", "undefined: missing"},
		{"//edgewise:kernel sum,none src=x", signature, "", "none does not go with other"},
		{"//edgewise:kernel softmax,max src=x", signature, "", "softmax does not go with other"},
		{"//edgewise:kernel max,max src=x", signature, "", "max is listed twice"},
		{"//edgewise:kernel softmax src=x", signature, "", "does not have a message and a score"},
		{
			usual, "(out []float64, x [3]float64)", "for i := range 2 { out[i] = x[i] }",
			"does not go with the length of x",
		},
		{
			usual, "(out []float64, x [3]float64)", "for i := range x { out[i] = x[i] }; out[3] = 1",
			"does not go with the length of out",
		},
		{usual, "(out, x [][]float64)", "out[0] = x[0]", "a row cannot be replaced"},
		{usual, "(out, x [][]float64)", "copy(out, x)", "would share rows"},
		{usual, signature, "copy(out, x[1:])", "x[1:] is not supported"},
		{usual, signature, "for i := range x { out[i] = x[len(x)-1-i] }", "is neither a loop's own nor a constant"},
		{usual, signature, "for i := range x { out[i] = float64(i / 2) }", "i / 2 is not supported"},
		{usual, signature, "for i := range x { x[i] = 1 }", "x is an operand"},
		{usual, signature, "for i := range x { out[i] = math.Gamma(x[i]) }", "math.Gamma is not supported"},
		{usual, signature, "for i := range x { out[i] = math.Mod(2, x[i]) }", "use Abs, Acosh, Atan2"},
		{usual, signature, "for i := range x { out[i] = global }", "global is not a parameter"},
		{usual, signature, "global = 1", "a variable of the package"},
		{usual, signature, "for i := range x { out[i] = forever(x[i]) }", "forever calls itself"},
		{usual, signature, "f := func() {}; f()", "is not supported"},
		{
			usual, signature, "s := 0.0; for i := range x { s += x[i]; out[i] = s }",
			"s is read in the loop that adds to it",
		},
		{usual, signature, "s := 1.0; for i := range x { s *= x[i] }", "only sums, maxima and minima"},
		{usual, signature, "s := 1.0; for i := range x { s = x[i] }; _ = s", "only sums, maxima and minima"},
		{usual, signature, "for i := range x { out[i] = out[0] + x[i] }", "out is declared outside the loop"},
		{
			usual, signature, "seen := false; for _, v := range x { seen = seen || v > 0 }; _ = seen",
			"the loop changes a bool",
		},
		{usual, signature, "for i := 1; i < len(x); i++ {}", "does not go over the columns"},
		{usual, signature, "for range len(x) - 1 {}", "does not go over the columns"},
		{usual, signature, "for _, v := range x { if v > 0 { break } }", "break is not supported"},
		{usual, signature, "for range x { return }", "a return from within a loop"},
		{usual, signature, "y := out; if x[0] > 0 { y = x }; _ = y", "choose between slices"},
		{usual, signature, "defer println()", "this statement is not supported"},
	}
	source := "package user\n\nimport \"math\"\n\nvar global float64\n\nfunc forever(x float64) float64 { return " +
		"forever(x) }\n"
	for i, c := range cases {
		source += fmt.Sprintf("\n%s\nfunc kernel%d%s { %s }\n", c.directive, i, c.signature, c.body)
	}
	write(t, ".", map[string]string{"bad.go": source})
	err := gen("-o kernels")
	lines := strings.Split(fmt.Sprint(err), "\n")
	if len(lines) != len(cases) {
		t.Fatalf("got %d errors, want %d: %v", len(lines), len(cases), err)
	}
	for i, c := range cases {
		var line int
		_, _ = fmt.Sscanf(lines[i], "bad.go:%d:", &line)
		if own := line == 9+3*i || line == 10+3*i || line == 7; !own || !strings.Contains(lines[i], c.want) ||
			!strings.Contains(lines[i], "; ") {
			t.Errorf("case %d gives %q, want %q", i, lines[i], c.want)
		}
	}
}
