// Package single has a marked function for each rewrite that could cost accuracy. Its kernels are in float32.
package single

import "math"

type number interface{ float32 | float64 }

// The first four functions are all W(xj - xi), where the two matrices of tied are equal.

//edgewise:kernel sum src=xj dst=xi param=w
func ofDifference[T number](out, xj, xi []T, w [][]T) {
	for i := range out {
		for k := range xj {
			out[i] += w[i][k] * (xj[k] - xi[k])
		}
	}
}

//edgewise:kernel sum src=xj dst=xi param=w
func termByTerm[T number](out, xj, xi []T, w [][]T) {
	for i := range out {
		for k := range xj {
			out[i] += w[i][k]*xj[k] - xi[k]*w[i][k]
		}
	}
}

//edgewise:kernel sum src=xj dst=xi param=w
func twoProducts[T number](out, xj, xi []T, w [][]T) {
	for i := range out {
		var there, here T
		for k := range xj {
			there += w[i][k] * xj[k]
			here += w[i][k] * xi[k]
		}
		out[i] = there - here
	}
}

//edgewise:kernel sum src=xj dst=xi param=wj,wi
func tied[T number](out, xj, xi []T, wj, wi [][]T) {
	for i := range out {
		for k := range xj {
			out[i] += wj[i][k]*xj[k] - wi[i][k]*xi[k]
		}
	}
}

// skipping reads neither the matrix nor the source of an edge without weight.
//
//edgewise:kernel sum src=x edge=weight lookup=w
func skipping(out, x []float32, weight float32, w [][]float32) {
	for i := range out {
		for k := range x {
			if weight > 0 {
				out[i] += weight * w[i][k] * x[k]
			}
		}
	}
}

// abovePlane starts its sum with a number that cancels the first term.
//
//edgewise:kernel none edge=point,normal,offset
func abovePlane(point, normal [3]float32, offset float32) float32 {
	height := -offset
	for k := range point {
		height += normal[k] * point[k]
	}
	return height
}

// bearing has only the terms -0 in its sum where both ends are at one place.
//
//edgewise:kernel none src=from dst=to edge=north
func bearing(from, to, north [2]float32) float32 {
	var along float32
	for k := range north {
		along += (to[k] - from[k]) * north[k]
	}
	return float32(math.Atan2(float64(to[0]-from[0]), float64(along)))
}

//edgewise:kernel none edge=x
func gate(x float32) float32 { return 1.7e9 / (1 + float32(math.Exp(float64(-x)))) }

//edgewise:kernel none edge=x
func softplus(x float32) float32 { return float32(math.Log(1 + math.Exp(float64(x)))) }

//edgewise:kernel none edge=x
func highPower(x float32) float32 { return float32(math.Pow(float64(x), 15.5)) }

//edgewise:kernel none edge=x
func inverseCube(x float32) float32 { return float32(math.Pow(float64(x), -3)) }

//edgewise:kernel none edge=x
func repulsion(x float32) float32 { return float32(math.Pow(float64(x), -12)) }
