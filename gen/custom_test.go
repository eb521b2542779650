package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/edgewise/edgewise/internal/expect"
)

// author writes a random marked function.
type author struct {
	*rand.Rand
	body strings.Builder
	// scalars and elements are what an expression can read outside and inside a loop.
	scalars, elements []string
	locals            int
}

func (a *author) pick(words []string) string { return words[a.IntN(len(words))] }

// expression stays finite, and small enough for finite differences.
func (a *author) expression(leaves []string, depth int) string {
	if depth == 0 {
		return a.pick(leaves)
	}
	formula := a.pick([]string{"(_ + _)", "(_ - _)", "(_ * _ / 2)", "(_ / (1 + math.Abs(_)))", "min(_, _)", "max(_, 0.25)", "(-_)", "(0.5 * _)",
		"math.Sqrt(0.5 + math.Abs(_))", "math.Exp(-math.Abs(_))", "math.Log(2 + math.Tanh(_))", "sigmoid(_)", "math.Tanh(_)", "ifLess(_, _ + 0.1, _, _)"})
	for strings.Contains(formula, "_") {
		formula = strings.Replace(formula, "_", a.expression(leaves, a.IntN(depth)), 1)
	}
	return formula
}

// declare adds locals, and returns them with the leaves.
func (a *author) declare(leaves []string, count int) []string {
	leaves = append([]string{}, leaves...)
	for range count {
		a.locals++
		fmt.Fprintf(&a.body, "t%d := %s\n_ = t%[1]d\n", a.locals, a.expression(leaves, 1+a.IntN(2)*min(1, 4/count)))
		leaves = append(leaves, fmt.Sprint("t", a.locals))
	}
	return leaves
}

// function returns the source, and its line for direct_test.go. A large one keeps all its locals alive at once.
func (a *author) function(number int, large bool) (source, entry string) {
	operands, locals := 1+a.IntN(4), a.IntN(4)
	if large {
		operands, locals = 10, 18
	}
	directive, parameters, letters := "//edgewise:kernel "+[]string{"sum", "mean", "max", "min", "prod", "none"}[number%6], "", ""
	a.scalars = []string{"p"}
	for i := range operands {
		name := fmt.Sprint("x", i)
		if directive += " " + a.pick([]string{"src", "dst", "edge"}) + "=" + name; i > 0 && a.IntN(3) == 0 {
			parameters, letters, a.scalars = parameters+name+" float64, ", letters+"s", append(a.scalars, name)
		} else {
			parameters, letters, a.elements = parameters+name+" []float64, ", letters+"v", append(a.elements, name+"[i]")
		}
	}
	loop := func(target string) {
		a.body.WriteString("for i := range x0 {\n")
		leaves := a.declare(append(a.elements, a.scalars...), locals)
		value := "x0[i] * " + a.expression(leaves, 3)
		for i := 0; large && i < len(leaves); i++ {
			value += fmt.Sprintf(" + %s*%s/16", leaves[i], leaves[(i+len(leaves)/2)%len(leaves)])
		}
		fmt.Fprintf(&a.body, "%s += math.Tanh(%s)\n}\n", target, value)
	}
	isScalar := a.IntN(3) == 0
	for i := range a.IntN(3 - min(operands/10, 1)) {
		sum := fmt.Sprint("sum", i)
		fmt.Fprintf(&a.body, "var %s float64\n", sum)
		loop(sum)
		fmt.Fprintf(&a.body, "%s /= float64(len(x0))\n_ = %[1]s\n", sum)
		a.scalars = a.declare(append(a.scalars, sum), 1)
	}
	result := ""
	if isScalar {
		result = "float64"
		a.body.WriteString("var total float64\n")
		loop("total")
		fmt.Fprintf(&a.body, "return sigmoid(total) + %s\n", a.expression(a.scalars, 2))
	} else {
		parameters, letters = "out []float64, "+parameters, "o"+letters
		loop("out[i]")
	}
	return fmt.Sprintf("%s\nfunc random%d(%sp float64) %s {\n%s}\n\n", directive, number, parameters, result, a.body.String()),
		fmt.Sprintf("marked{random%d, kernels.Random%[1]d[float64], %q},\n", number, letters+"p")
}

// The generated test compares the portable and the vector code with a plain loop and with finite differences.
func TestConstructsAndRandomFunctions(t *testing.T) {
	inModule(t, "1.22", "custom")
	source := "package user\n\nimport \"math\"\n\nfunc ifLess(a, b, yes, no float64) float64 {\nif a < b {\nreturn yes\n}\nreturn no\n}\n\n"
	entries := "package user\n\nimport \"example.com/user/kernels\"\n\nfunc init() {\nfunctions = append(functions,\n"
	const count = 36
	for number := range count {
		function, entry := (&author{Rand: rand.New(rand.NewPCG(uint64(number), 0))}).function(number, number >= count-1)
		source, entries = source+function, entries+entry
	}
	write(t, ".", map[string]string{"random.go": source, "random_test.go": entries + ")\n}\n"})
	expect.NoError(t, gen("-o kernels -dtype f64"))
	command(t, "go test ./...")
	// Only a function that spills has a frame of a kilobyte.
	if !regexp.MustCompile(`random35\w*\(SB\), \$\d{4,}-8`).Match(expect.Must(os.ReadFile("kernels/edgewise_vector_amd64.s"))) {
		t.Error("the large function no longer spills")
	}
	expect.NoError(t, gen("-o single -dtype f32 -width 16,37 branches normalised hinge scalars constantRows steep random0 random1 random2"))
	command(t, "go vet ./single")
	command(t, "go test ./single")
}

func TestAFormulaThatReusesItsPartsStaysSmall(t *testing.T) {
	inModule(t, "1.22", "")
	expect.NoError(t, os.Mkdir("kernels", 0o755))
	write(t, "kernels", map[string]string{"own.go": "package own\n\n//edgewise:kernel sum src=x\nfunc logistic(out, x []float32) {\nfor i, v := range x {\nv = v*v/4\n" +
		strings.Repeat("v = 2.5 * v * (1 - v)\n", 60) + "out[i] = v * x[i]\n}\n}\n"})
	expect.NoError(t, gen("-o kernels"))
	expect.NoError(t, gen("-o kernels -check"))
	command(t, "go test ./...")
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
		{usual, signature, "out[0] = x[0]", "the index 0 is not"},
		{usual, signature, "for i := range x { out[i] = x[len(x)-1-i] }", "is not the innermost loop's column"},
		{usual, signature, "for i := range x { out[i] = float64(i) }", "i is the index of a column"},
		{usual, signature, "for i := range x { x[i] = 1 }", "x is an operand"},
		{usual, signature, "for i := range x { out[i] = math.Sin(x[i]) }", "math.Sin is not supported"},
		{usual, signature, "for i := range x { out[i] = math.Pow(2, x[i]) }", "a constant exponent"},
		{usual, signature, "for i := range x { out[i] = global }", "global is not a parameter"},
		{usual, signature, "global = 1", "a variable of the package"},
		{usual, signature, "for i := range x { out[i] = forever(x[i]) }", "forever calls itself"},
		{usual, signature, "f := func() {}; f()", "is not supported"},
		{usual, signature, "s := 0.0; for i := range x { s += x[i]; out[i] = s }", "s is read in the loop that adds to it"},
		{usual, signature, "s := 1.0; for i := range x { s *= x[i] }", "only sums are supported"},
		{usual, signature, "s := 1.0; for i := range x { s = x[i] }; _ = s", "only sums are supported"},
		{usual, signature, "for i, v := range x { s := 0.0; for _, w := range x { s += v * w }; out[i] = s }", "column of an outer loop"},
		{usual, signature, "for i := range x { for j := range x { out[j] += 1 }; _ = i }", "a loop within a loop"},
		{usual, signature, "for i := 1; i < len(x); i++ {}", "does not go over the columns"},
		{usual, signature, "for range 3 {}", "does not go over the columns"},
		{usual, signature, "for _, v := range x { if v > 0 { break } }", "break is not supported"},
		{usual, signature, "for range x { return }", "a return from within a loop"},
		{usual, signature, "if len(x) > 2 {}", "must be on floats"},
		{usual, signature, "defer println()", "this statement is not supported"},
	}
	source := "package user\n\nimport \"math\"\n\nvar global float64\n\nfunc forever(x float64) float64 { return forever(x) }\n"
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
		if own := line == 9+3*i || line == 10+3*i || line == 7; !own || !strings.Contains(lines[i], c.want) || !strings.Contains(lines[i], "; ") {
			t.Errorf("case %d gives %q, want %q", i, lines[i], c.want)
		}
	}
}
