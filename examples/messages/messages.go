// Package messages has five message functions in plain Go. The generator fuses
// each with its reducer, derives its gradients, and writes package kernels.
package messages

import "math"

//go:generate go run github.com/edgewise/edgewise/gen -o kernels -width 64 -autodiff u_mul_e_sum copy_u_max

// GINE adds up relu(h[u] + e).
//
//edgewise:kernel sum src=h edge=e
func GINE(out, h, e []float32) {
	for i := range out {
		out[i] = max(h[i]+e[i], 0)
	}
}

// GatedGCN adds up h[u], each column through a gate that both ends and the edge open.
//
//edgewise:kernel sum dst=a src=b,h edge=c
func GatedGCN(out, a, b, c, h []float32) {
	for i := range out {
		out[i] = sigmoid(a[i]+b[i]+c[i]) * h[i]
	}
}

// EdgeConv takes the maximum of relu(p[u] - q[v]).
//
//edgewise:kernel max src=p dst=q
func EdgeConv(out, p, q []float32) {
	for i := range out {
		out[i] = max(p[i]-q[i], 0)
	}
}

// Force2Vec adds up x[u], weighted by its likeness to x[v].
//
//edgewise:kernel sum src=xu dst=xv
func Force2Vec(out, xu, xv []float32) {
	pull := sigmoid(dot(xu, xv))
	for i := range out {
		out[i] = pull * xu[i]
	}
}

// TransE scores each edge by how near its relation takes the head to the tail.
//
//edgewise:kernel none src=head edge=relation dst=tail
func TransE(head, relation, tail []float32) float32 {
	var squares float32
	for i := range head {
		miss := head[i] + relation[i] - tail[i]
		squares += miss * miss
	}
	return -float32(math.Sqrt(float64(squares)))
}

// Weighted is the built-in u_mul_e_sum written by hand, to compare the two.
//
//edgewise:kernel sum src=x edge=w
func Weighted(out, x []float32, w float32) {
	for i := range out {
		out[i] = x[i] * w
	}
}

func sigmoid(x float32) float32 { return 1 / (1 + float32(math.Exp(float64(-x)))) }

func dot(x, y []float32) (sum float32) {
	for i := range x {
		sum += x[i] * y[i]
	}
	return sum
}
