// Package direct compares a generated kernel with the Go function that it came from.
// The generator's tests copy it into modules of their own, so it imports only the standard library.
package direct

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// Case is a marked function with its kernels in float64.
type Case struct {
	Function, Kernel, Gradient reflect.Value
	// Spec has the reducers, and then a word for each parameter, and one for a returned message. Its first letter
	// is u, v or e for the end, s for shared, l for looked up, p for a plain float, o for the message, or r for
	// the returned one. Its others are the axes: a, b and c for the kernel's widths, or a digit.
	Spec string
}

// Of returns the case of three functions.
func Of[F, K, G any](spec string, function F, kernel K, gradient G) Case {
	return Case{reflect.ValueOf(function), reflect.ValueOf(kernel), reflect.ValueOf(gradient), spec}
}

// Package has what all kernels of a package share.
type Package[Graph, Option any] struct {
	NewBipartite   func(numSrc, numDst int, src, dst []int) (Graph, error)
	Heads, Threads func(int) Option
}

// trial is a case on one graph, at some widths.
type trial struct {
	Case
	*testing.T
	random          *rand.Rand
	reducers, words []string
	result          string
	// rows holds each edge's row for a first letter, and counts how many rows there are.
	rows   map[byte][]int
	counts map[byte]int
	heads  int
	widths [3]int

	graph   reflect.Value
	options func(threads int) []reflect.Value
	// in has the numbers of each word.
	in [][]float64
}

// Check runs a case on a small graph, and on one whose hubs are cut into pieces.
func (p Package[Graph, Option]) Check(t *testing.T, c Case) {
	sizes := []struct {
		edges, heads int
		widths       [3]int
	}{
		{30, 1, [3]int{1, 1, 1}},
		{40, 3, [3]int{16, 7, 2}},
		{30, 1, [3]int{67, 19, 5}},
		{14_000, 2, [3]int{5, 3, 2}},
	}
	for i, size := range sizes {
		words := strings.Fields(c.Spec)
		if size.edges > 100 && strings.Contains(words[0], "prod") {
			continue
		}
		r := &trial{Case: c, T: t, random: rand.New(rand.NewPCG(uint64(i), 0)), heads: size.heads, widths: size.widths}
		r.reducers = strings.Split(words[0], ",")
		r.words = words[1:]
		r.draw(size.edges)
		g, err := p.NewBipartite(r.counts['u'], r.counts['v'], r.rows['u'], r.rows['v'])
		if err != nil {
			t.Fatal(err)
		}
		r.graph = reflect.ValueOf(g)
		r.options = func(threads int) []reflect.Value {
			return []reflect.Value{reflect.ValueOf(p.Heads(r.heads)), reflect.ValueOf(p.Threads(threads))}
		}
		r.checkForward()
		r.checkGradient()
	}
}

// draw gives two sources and two destinations most edges. No edge reads the last row of the nodes or of a table.
func (r *trial) draw(edges int) {
	r.counts = map[byte]int{'u': 6 + edges/40, 'v': 4 + edges/50, 'e': edges, 'l': 4, 's': 1}
	r.rows = map[byte][]int{}
	for edge := range edges {
		skewed := func(count int) int { return [...]int{0, 0, 1, 1, r.random.IntN(count)}[r.random.IntN(5)] }
		for i, row := range []int{skewed(r.counts['u'] - 1), skewed(r.counts['v'] - 1), edge, r.random.IntN(3), 0} {
			r.rows["uvels"[i]] = append(r.rows["uvels"[i]], row)
		}
	}
	for _, word := range r.words {
		switch word[0] {
		case 'o', 'r':
			r.in = append(r.in, nil)
			r.result = "v" + word[1:]
			if r.reducers[0] == "none" {
				r.result = "e" + word[1:]
			}
		case 'p':
			r.in = append(r.in, []float64{1 + r.random.Float64()})
		default:
			r.in = append(r.in, r.poisoned(r.numbers(word, 1/math.Sqrt(float64(r.length(word)))), word))
		}
		for i := 0; word == "s" && i < r.heads; i++ { // Like a plain float, it may be an exponent.
			r.in[len(r.in)-1][i] += 2
		}
	}
}

// numbers returns an array of a word's size, which float32 holds exactly.
// At the usual scale, a head lies within the unit ball.
func (r *trial) numbers(word string, scale float64) []float64 {
	all := make([]float64, r.counts[word[0]]*r.heads*r.length(word))
	for i := range all {
		all[i] = float64(float32(scale * (1.8*r.random.Float64() - 0.9)))
	}
	return all
}

// unread returns the row of a word's array that no edge reads, if there is one.
func (r *trial) unread(array []float64, word string) []float64 {
	if !strings.ContainsAny(word[:1], "uvl") {
		return nil
	}
	return array[len(array)-r.heads*r.length(word):]
}

// poisoned returns a copy with NaN and infinities in the unread row. They must reach no result and no gradient.
func (r *trial) poisoned(array []float64, word string) []float64 {
	array = slices.Clone(array)
	row := r.unread(array, word)
	for i := range row {
		row[i] = [...]float64{math.NaN(), math.Inf(1), math.Inf(-1)}[i%3]
	}
	return array
}

func (r *trial) axis(letter byte) int {
	if letter >= 'a' {
		return r.widths[letter-'a'] + 1 // A function may read its first two columns by constant.
	}
	return int(letter - '0')
}

func (r *trial) length(word string) int {
	if len(word) == 1 {
		return 1
	}
	return r.axis(word[1]) * r.length(word[1:])
}

func (r *trial) at(array []float64, word string, edge, head int) []float64 {
	return array[(r.rows[word[0]][edge]*r.heads+head)*r.length(word):][:r.length(word)]
}

// call passes the first slices, and then the operands and the rest.
func (r *trial) call(kernel reflect.Value, threads int, first ...[]float64) {
	args, parameters := []reflect.Value{r.graph}, []reflect.Value{}
	for _, slice := range first {
		args = append(args, reflect.ValueOf(slice))
	}
	for i, word := range r.words {
		switch word[0] {
		case 'o', 'r':
		case 'p':
			parameters = append(parameters, reflect.ValueOf(r.in[i][0]))
		case 'l':
			args = append(args, reflect.ValueOf(r.in[i]), reflect.ValueOf(r.rows['l']))
		default:
			args = append(args, reflect.ValueOf(r.in[i]))
		}
	}
	args = append(args, parameters...)
	for letter := byte('a'); len(args) < kernel.Type().NumIn()-1; letter++ {
		args = append(args, reflect.ValueOf(r.axis(letter)))
	}
	if err := kernel.Call(append(args, r.options(threads)...))[0]; !err.IsNil() {
		r.Fatal(err)
	}
}

func (r *trial) results() (all [][]float64) {
	for range r.reducers {
		all = append(all, r.numbers(r.result, 1))
	}
	return all
}

func (r *trial) forward(threads int) []float64 {
	results := r.results()
	r.call(r.Kernel, threads, results...)
	return slices.Concat(results...)
}

func (r *trial) String() string {
	return fmt.Sprintf("%s at %d × %v on %d edges", r.Spec, r.heads, r.widths, r.counts['e'])
}

func (r *trial) checkForward() {
	tolerance := 1e-9
	if strings.Contains(r.Function.Type().String(), "float32") {
		tolerance = 1e-4
	}
	got, want := r.forward(1), r.reduced()
	largest := max(1, slices.Max(want), -slices.Min(want))
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance*largest) {
			r.Fatalf("%v: element %d is %v, want %v", r, i, got[i], want[i])
		}
	}
	if !slices.Equal(got, r.forward(3)) {
		r.Errorf("%v: the result depends on the threads", r)
	}
}

// checkGradient compares each with the result's slope in a random direction.
func (r *trial) checkGradient() {
	var operands []int
	var grads [2][][]float64
	for i, word := range r.words {
		if strings.ContainsAny(word[:1], "uvesl") {
			operands = append(operands, i)
			grads[0] = append(grads[0], r.numbers(word, 1))
			grads[1] = append(grads[1], r.numbers(word, 1))
		}
	}
	seeds := r.results()
	var poisonedSeeds [][]float64
	for _, seed := range seeds {
		poisonedSeeds = append(poisonedSeeds, r.poisoned(seed, r.result))
	}
	for i, threads := range []int{1, 3} {
		r.call(r.Gradient, threads, slices.Concat(grads[i], poisonedSeeds)...)
	}
	for i, operand := range operands {
		const step = 1e-7
		original := r.in[operand]
		direction := r.numbers(r.words[operand], 1)
		got, size := 0.0, 1.0
		for j, x := range grads[0][i] {
			got += x * direction[j]
			size += math.Abs(x * direction[j])
		}
		var sides [2][]float64
		for side, distance := range []float64{-step, step} {
			r.in[operand] = slices.Clone(original)
			for j := range direction {
				r.in[operand][j] += distance * direction[j]
			}
			sides[side] = r.forward(1)
		}
		r.in[operand] = original
		want := 0.0
		for j, seed := range slices.Concat(seeds...) {
			want += seed * (sides[1][j] - sides[0][j]) / (2 * step)
		}
		if !(math.Abs(got-want) <= 1e-4*size) {
			r.Errorf("%v: the gradient of parameter %d has the slope %v, want %v", r, operand, got, want)
		}
		unread := r.unread(grads[0][i], r.words[operand])
		if slices.ContainsFunc(unread, func(x float64) bool { return x != 0 }) {
			r.Errorf("%v: a row of parameter %d that no edge reads has the gradient %v", r, operand, unread)
		}
		if !slices.Equal(grads[0][i], grads[1][i]) {
			r.Errorf("%v: the gradient of parameter %d depends on the threads", r, operand)
		}
	}
}
