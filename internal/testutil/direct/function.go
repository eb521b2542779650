package direct

import (
	"math"
	"reflect"
	"slices"
)

// message calls the Go function itself, for one edge and head.
func (r *trial) message(edge, head int) (message []float64, score float64) {
	args, out := make([]reflect.Value, r.Function.Type().NumIn()), -1
	for i := range args {
		numbers := r.in[i]
		switch word := r.words[i]; word[0] {
		case 'o':
			numbers = make([]float64, r.length(word))
			out = i
		case 'p':
		default:
			numbers = r.at(numbers, word, edge, head)
		}
		args[i] = reflect.New(r.Function.Type().In(i)).Elem()
		r.fill(args[i], r.words[i][1:], numbers)
	}
	results := r.Function.Call(args)
	if out >= 0 {
		results = slices.Insert(results, 0, args[out])
	}
	if len(results) > 1 {
		score = results[1].Float()
	}
	return flatten(nil, results[0]), score
}

func (r *trial) fill(v reflect.Value, axes string, numbers []float64) {
	if axes == "" {
		v.SetFloat(numbers[0])
		return
	}
	n := r.axis(axes[0])
	if v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	}
	for i := range n {
		r.fill(v.Index(i), axes[1:], numbers[i*len(numbers)/n:][:len(numbers)/n])
	}
}

func flatten(numbers []float64, v reflect.Value) []float64 {
	if v.CanFloat() {
		return append(numbers, v.Float())
	}
	for i := range v.Len() {
		numbers = flatten(numbers, v.Index(i))
	}
	return numbers
}

// reduced returns each reducer's result, one after another.
func (r *trial) reduced() (all []float64) {
	size := r.counts[r.result[0]] * r.heads * r.length(r.result)
	messages, scores := make([][]float64, size), make([][]float64, size)
	for edge, row := range r.rows[r.result[0]] {
		for head := range r.heads {
			message, score := r.message(edge, head)
			for column, x := range message {
				at := (row*r.heads+head)*len(message) + column
				messages[at] = append(messages[at], x)
				scores[at] = append(scores[at], score)
			}
		}
	}
	for _, reducer := range r.reducers {
		for at := range size {
			all = append(all, reduce(reducer, messages[at], scores[at]))
		}
	}
	return all
}

func reduce(reducer string, messages, scores []float64) float64 {
	peak := slices.Max(append(slices.Clip(scores), math.Inf(-1)))
	sum, product, total := 0.0, 1.0, 0.0
	for i, x := range messages {
		weight := math.Exp(scores[i] - peak)
		sum += weight * x
		product *= x
		total += weight
	}
	switch {
	case reducer == "prod":
		return product
	case messages == nil:
		return 0
	case reducer == "max":
		return slices.Max(messages)
	case reducer == "min":
		return slices.Min(messages)
	case reducer == "mean" || reducer == "softmax":
		return sum / total
	}
	return sum
}
