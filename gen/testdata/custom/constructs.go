// Package user has a marked function for each construct that the generator takes.
package user

import (
	"math"
	"slices"
)

const threshold = 0.9

//edgewise:kernel sum src=x edge=w
func branches(out, x []float64, w, slope float64) {
	for i := 0; i < len(x); i++ {
		switch v := x[i] * w; {
		case v > 1 || v <= -1.2:
			out[i] = 1
		case v != 0 && !(v < 0):
			out[i] = math.Log(v)
		default:
			out[i] = slope * v
		}
		if x[i] >= threshold {
			continue
		}
		out[i]--
		out[i] *= 2
	}
}

//edgewise:kernel max src=x dst=y
func normalised(x, y []float64) []float64 {
	centred := make([]float64, len(x))
	copy(centred, x)
	mean, variance := moments(y)
	for i, v := range centred {
		centred[i] = (v - mean) * math.Pow(variance+0.5, -0.5)
	}
	return centred
}

func moments(x []float64) (mean, variance float64) {
	for _, v := range x {
		mean = mean + v/float64(len(x))
	}
	for i := range len(x) {
		variance += math.Pow(x[i]-mean, 2)
	}
	return
}

//edgewise:kernel min src=x dst=y edge=unused
func hinge(x, y, unused []float64) float64 {
	var gap float64
	for i := range x {
		if large := math.Abs(x[i]) > math.Abs(y[i]); large {
			gap += x[i] * dot(x, y)
		} else {
			gap -= clamp(y[i], -1, 1)
		}
	}
	if gap < 0 {
		return 0
	}
	return math.Sqrt(gap)
}

func clamp[T float32 | float64](x, low, high T) T { return min(max(x, low), high) }

func dot[S ~[]float64](x, y S) (sum float64) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

//edgewise:kernel prod src=g dst=out edge=width
func scalars(g, out, width float64) float64 { return math.Tanh(g*out) + width/2 }

//edgewise:kernel none dst=s edge=x name=Spread
func constantRows(out, x []float64, s float64) {
	var count float64
	for range x {
		count++
	}
	for i := range out {
		out[i] = s * count
	}
}

// steep overflows in the power, and takes no logarithm of zero, although both are in the formula.
//
//edgewise:kernel sum src=x
func steep(out, x []float64) {
	for i, v := range x {
		if out[i] = sigmoid(1000 * v); v > 0 {
			out[i] += math.Log(v) * math.Log(v)
		}
	}
}

//edgewise:kernel none src=re,im edge=phase
func turned(re, im, phase []float64) (distance float64) {
	for i := range phase {
		sin, cos := math.Sincos(phase[i])
		distance += math.Hypot(re[i]*cos-im[i]*sin, re[i]*sin+im[i]*cos-1)
	}
	return math.Acosh(1 + distance)
}

//edgewise:kernel mean src=x edge=w
func stepped(out, x []float64, w float64) {
	for i, v := range x {
		out[i] = math.Expm1(v)*math.Floor(w+0.01) + math.Round(v+0.01) + math.Pow(2, v) + math.Pow(1+v*v, 0.3)
	}
}

//edgewise:kernel sum src=x
func rebased(out, x []float64) {
	for i, v := range x {
		out[i] = math.Log2(1+v*v)*math.Log10(1000) + math.Log10(2+v*v)*math.Exp2(v) + math.Erfc(v)
	}
}

//edgewise:kernel sum src=base,exponent
func raised(out, base, exponent []float64) {
	for i := range out {
		out[i] = math.Pow(base[i], exponent[i])
	}
}

// timed has two sines in each register's chain, and one of a scalar.
//
//edgewise:kernel sum src=rate edge=time
func timed(out, rate []float64, time float64) {
	for i := range out {
		out[i] = math.Cos(time*rate[i]) + math.Sin(rate[i])*math.Sin(time)
	}
}

// soft overflows in both powers.
//
//edgewise:kernel sum src=x
func soft(out, x []float64) {
	for i, v := range x {
		out[i] = math.Log1p(math.Exp(v)) + math.Log(math.Exp(2*v)+1)
	}
}

// peaked has a running maximum in each of its spellings, and a softmax across the columns.
//
//edgewise:kernel sum src=x dst=y
func peaked(out, x, y []float64) {
	top, bottom := math.Inf(-1), math.Inf(1)
	for i := range x {
		if top = max(top, x[i]*y[i]); y[i] < bottom {
			bottom = y[i]
		}
	}
	var total float64
	for i := range x {
		total += math.Exp(x[i]*y[i] - top)
	}
	for i := range out {
		out[i] = math.Exp(x[i]*y[i]-top)/total + bottom*slices.Max(x)
	}
}

// layers is a perceptron on both ends. Its second matrix is transposed.
//
//edgewise:kernel max src=x dst=y param=first,bias,second
func layers(out, x, y []float64, first [][]float64, bias []float64, second [][]float64) {
	hidden := make([]float64, len(bias))
	for k, row := range first {
		for j := range row {
			hidden[k] += row[j] * (x[j] - y[j])
		}
		hidden[k] = math.Tanh(hidden[k] + bias[k])
	}
	for k := range hidden {
		for i := range out {
			out[i] += hidden[k] * second[k][i]
		}
	}
}

// bilinear multiplies once for each node, and once for each row of its table.
//
//edgewise:kernel none src=x dst=y param=w,c lookup=m,gain
func bilinear(x, y []float64, w, m [][]float64, c []float64, gain float64) (score float64) {
	for i := range y {
		score += math.Sin(dot(w[i], x)) * y[i] * math.Exp(dot(m[i], c))
	}
	return gain * score
}

// reused has one matrix in several terms of a sum, in several products with one gradient, and transposed.
//
//edgewise:kernel sum src=x dst=y edge=gain lookup=w
func reused(out, x, y []float64, gain float64, w [][]float64) {
	for i := range out {
		var mixed, back float64
		for k := range x {
			mixed += (-w[i][k]*x[k]*gain + y[k]*w[i][k]) * math.Pow(1+x[i]*x[i], -2.5)
			back += w[k][i] * y[k]
		}
		if gain > 0 {
			out[i] = mixed + gain*dot(w[i], x) - gain*dot(w[i], y) + gain*back
		}
	}
}

// ownMatrix reads one for each edge, by rows, by columns and along the diagonal.
//
//edgewise:kernel sum,max src=x edge=m
func ownMatrix(out, x []float64, m [][]float64) {
	for i := range out {
		low := math.Inf(1)
		for j := range x {
			out[i] += m[i][j] * math.Sin(m[j][i]*x[j])
			low = min(low, m[j][i]+x[j])
		}
		out[i] += m[i][i] * low
	}
}

// outer has a matrix for its message.
//
//edgewise:kernel mean src=x dst=y
func outer(out [][]float64, x, y []float64) {
	for i, row := range out {
		for j := range row {
			if i != j {
				row[j] = x[i] * y[j]
			}
		}
	}
}

// torque takes arrays by value, and reads and writes them by constant.
//
//edgewise:kernel sum src=a dst=b lookup=turn
func torque(a, b [3]float64, turn [3][3]float64) [3]float64 {
	arm, turned := a, [3]float64{}
	arm[0], arm[1] = arm[1], arm[0]
	for i := range 3 {
		turned[i] = dot(turn[i][:], arm[:])
	}
	if a[2] > b[2] {
		return cross(turned, b)
	}
	turned[1] += a[0]
	return turned
}

func cross(a, b [3]float64) [3]float64 {
	return [3]float64{a[1]*b[2] - a[2]*b[1], a[2]*b[0] - a[0]*b[2], a[0]*b[1] - a[1]*b[0]}
}

// encoded has a width that no operand has, and adds to single columns in a loop.
//
//edgewise:kernel sum src=x edge=time param=rate
func encoded(out, x []float64, time, rate float64) {
	for i := range out {
		out[i] = math.Cos(time*rate*float64(2*i+1)/float64(len(out))) * x[1]
	}
	for _, v := range x {
		out[0] += v
		out[1] -= v * v
	}
}

// masked leaves some edges out of the softmax, and its message is a scalar.
//
//edgewise:kernel softmax src=x edge=w
func masked(x, w float64) (message, score float64) {
	if w > 0.8 {
		return x, -1000
	}
	return x * w, 3 * w
}
