package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// author writes a random marked function.
type author struct {
	*rand.Rand
	body strings.Builder
	// scalars and elements are what an expression can read outside and inside a loop.
	scalars, elements []string
	locals            int
	// parameters and directive are the function's so far, and spec is its direct.Case.Spec.
	parameters, directive, spec string
}

func (a *author) pick(words []string) string { return words[a.IntN(len(words))] }

// expression stays finite, and small enough for finite differences.
func (a *author) expression(leaves []string, depth int) string {
	if depth == 0 {
		return a.pick(leaves)
	}
	formula := a.pick([]string{"(_ + _)", "(_ - _)", "(_ * _ / 2)", "(_ / (1 + math.Abs(_)))", "min(_, _)",
		"max(_, 0.25)", "(-_)", "(0.5 * _)",
		"math.Sqrt(0.5 + math.Abs(_))", "math.Exp(-math.Abs(_))", "math.Log(2 + math.Tanh(_))", "sigmoid(_)",
		"math.Tanh(_)", "ifLess(_, _ + 0.1, _, _)",
		"math.Sin(_)", "math.Erf(_)", "math.Log1p(math.Exp(_))", "math.Atan2(_, 2 + math.Cos(_))",
		"math.Pow(1 + sigmoid(_), math.Tanh(_))",
		"math.Hypot(_, 0.5)", "math.Expm1(-sigmoid(_))", "math.Acosh(1.5 + sigmoid(_))",
		"(math.Floor(_+100.3) - math.Round(_+100.3)) / 4"})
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

// operand adds one of any kind, with the given axes.
func (a *author) operand(name, goType, axes string, kinds int) {
	kind := a.IntN(kinds)
	if kinds == 2 { // Only a matrix that many edges share makes a product.
		kind += 3
	}
	a.directive += " " + []string{"src", "dst", "edge", "param", "lookup"}[kind] + "=" + name
	a.parameters = a.parameters + name + " " + goType + ", "
	a.spec += " " + "uvesl"[kind:kind+1] + axes
}

// loop adds a term to the target for each column, or raises or lowers it.
// A large one keeps all its locals alive at once.
func (a *author) loop(target, step string, locals int) {
	a.body.WriteString("for i := range x0 {\n")
	leaves := a.declare(append(a.elements, a.scalars...), locals)
	value := "x0[i] * " + a.expression(leaves, 3)
	for i := 0; locals > 4 && i < len(leaves); i++ {
		value += fmt.Sprintf(" + %s*%s/16", leaves[i], leaves[(i+len(leaves)/2)%len(leaves)])
	}
	// The blanks give every slice its width, whether it is used or not.
	fmt.Fprintf(&a.body, step+"\n_ = "+strings.Join(a.elements, " + ")+"\n}\n", target, "math.Tanh("+value+")")
}

// matrix adds a second width, and a slice that a nested loop fills from it.
func (a *author) matrix() {
	axes, element := "ab", "m[i][j]"
	if a.IntN(2) == 0 {
		axes = "ba"
		element = "m[j][i]"
	}
	a.operand("y", "[]float64", "b", 5)
	a.operand("m", "[][]float64", axes, []int{2, 2, 5}[a.IntN(3)])
	term := element + " * (y[j] + " + a.expression(append([]string{"y[j]"}, a.scalars...), 2) + ")"
	if a.IntN(4) == 0 {
		term = "math.Sin(" + term + " * x0[i])"
	}
	fmt.Fprintf(&a.body, "mixed := make([]float64, len(x0))\nfor i := range mixed {\nfor j := range y {\nmixed[i] "+
		"+= %s / 4\n}\n}\n", term)
	a.elements = append(a.elements, "mixed[i]", "mixed[i]", "float64(i)/float64(len(x0))")
}

var reducerLists = []string{
	"sum", "mean", "max", "min", "prod", "none", "softmax", "mean,min,max", "softmax", "max,sum",
}

// function returns the source, and its direct.Case. Every third has only plain rows.
func (a *author) function(number int, large bool) (source, entry string) {
	operands := 1 + a.IntN(4)
	locals := a.IntN(4)
	kinds := []int{3, 5, 5}[number%3]
	if large {
		operands = 10
		locals = 18
		kinds = 3
	}
	reducers := reducerLists[number%len(reducerLists)]
	isScalar := a.IntN(3) == 0
	a.directive = "//edgewise:kernel " + reducers
	a.spec = reducers
	a.scalars = []string{"p"}
	if !isScalar {
		a.parameters = "out []float64, "
		a.spec += " oa"
	}
	for i := range operands {
		switch name, form := fmt.Sprint("x", i), a.IntN(6); {
		case i > 0 && form < 2:
			a.operand(name, "float64", "", kinds)
			a.scalars = append(a.scalars, name)
		case i > 0 && form == 2 && kinds > 3:
			a.operand(name, "[3]float64", "3", kinds)
			a.scalars = append(a.scalars, name+"[2]", "dot("+name+"[:], "+name+"[:])")
		default:
			a.operand(name, "[]float64", "a", kinds)
			a.elements = append(a.elements, name+"[i]")
		}
	}
	if kinds > 3 && a.IntN(2) == 0 {
		a.matrix()
	}
	for i := range a.IntN(3 - min(operands/10, 1)) {
		name := fmt.Sprint("across", i)
		step := a.pick([]string{
			"%s += %s / float64(len(x0))", "%s -= %s / 8", "%s = max(%[1]s, %s)", "%s = min(%[1]s, %s)",
		})
		fmt.Fprintf(&a.body, "%s := 0.01\n", name)
		a.loop(name, step, locals)
		a.scalars = a.declare(append(a.scalars, name), 1)
		fmt.Fprintf(&a.body, "_ = %s\n", name)
	}
	var results []string
	a.spec += " p"
	if isScalar {
		a.body.WriteString("var total float64\n")
		a.loop("total", "%s += %s", locals)
		results = append(results, "sigmoid(total) + "+a.expression(a.scalars, 2))
		a.spec += " r"
	} else {
		a.loop("out[i]", "%s += %s", locals)
	}
	if reducers == "softmax" {
		a.body.WriteString("var score float64\n")
		a.loop("score", "%s += %s", locals)
		results = append(results, "score")
	}
	types := "[float64]"
	if strings.Contains(a.spec, " l") {
		types = "[float64, int]"
	}
	return fmt.Sprintf("%s\nfunc random%d(%sp float64) (%s) {\n%sreturn %s\n}\n\n",
			a.directive, number, a.parameters, strings.Repeat("float64, ", len(results)), a.body.String(),
			strings.Join(results, ", ")),
		fmt.Sprintf("direct.Of(%q, random%d, kernels.Random%[2]d%[3]s, kernels.Random%[2]dGrad%[3]s),\n", a.spec,
			number, types)
}
