// Package user has a marked function for each construct that the generator takes.
package user

import "math"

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

func dot(x, y []float64) (sum float64) {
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
