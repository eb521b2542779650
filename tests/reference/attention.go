package reference

import "math"

// Softmax normalises each column of scores over the edges into each destination.
func Softmax(g Graph, scores Tensor) Tensor {
	heads, weights := size(scores.Shape[1:]), Zeros(scores.Shape...)
	peaks, totals := make([]float64, g.NumDst*heads), make([]float64, g.NumDst*heads)
	for i := range peaks {
		peaks[i] = math.Inf(-1)
	}
	slot := func(i int) int { return g.Dst[i/heads]*heads + i%heads }
	for i, score := range scores.Data {
		peaks[slot(i)] = math.Max(peaks[slot(i)], score)
	}
	for i, score := range scores.Data {
		if !math.IsInf(score, -1) {
			weights.Data[i] = math.Exp(score - peaks[slot(i)])
			totals[slot(i)] += weights.Data[i]
		}
	}
	for i := range weights.Data {
		if total := totals[slot(i)]; total != 0 {
			weights.Data[i] /= total
		}
	}
	return weights
}

// SoftmaxGrad returns the gradient of the scores, given the weights and theirs.
func SoftmaxGrad(g Graph, weights Tensor, grad []float64) Tensor {
	heads, result := size(weights.Shape[1:]), Zeros(weights.Shape...)
	averages := make([]float64, g.NumDst*heads)
	for i, weight := range weights.Data {
		averages[g.Dst[i/heads]*heads+i%heads] += weight * grad[i]
	}
	for i, weight := range weights.Data {
		result.Data[i] = weight * (grad[i] - averages[g.Dst[i/heads]*heads+i%heads])
	}
	return result
}

// Attention is additive or scaled dot-product attention.
type Attention struct {
	Graph
	Dot   bool
	Slope float64
	// Operands holds the source's and the destination's part of the score, the
	// value, and optionally the bias. The first three have three axes.
	Operands []Tensor
	// Mask, if set, multiplies each weight, as dropout does.
	Mask []float64
}

// Run returns the output, the weights and, if gradOut is not nil, each operand's gradient.
func (a Attention) Run(gradOut []float64) (out, weights Tensor, grads []Tensor) {
	src, dst, value := a.Operands[0], a.Operands[1], a.Operands[2]
	heads, width, depth := value.Shape[1], value.Shape[2], src.Shape[2]
	ends := func(i int) (u, v int) { return a.Src[i/heads]*heads + i%heads, a.Dst[i/heads]*heads + i%heads }
	mask := func(i int) float64 {
		if a.Mask == nil {
			return 1
		}
		return a.Mask[i]
	}
	scale := 1 / math.Sqrt(float64(depth))

	scores := Zeros(len(a.Src), heads)
	slopes := make([]float64, len(scores.Data))
	for i := range scores.Data {
		u, v := ends(i)
		if slopes[i] = 1; len(a.Operands) > 3 {
			scores.Data[i] = a.Operands[3].Data[i]
		}
		if a.Dot {
			for c := range depth {
				scores.Data[i] += src.Data[u*depth+c] * dst.Data[v*depth+c] * scale
			}
		} else if scores.Data[i] += src.Data[u] + dst.Data[v]; scores.Data[i] <= 0 && !math.IsInf(scores.Data[i], -1) {
			scores.Data[i], slopes[i] = scores.Data[i]*a.Slope, a.Slope
		}
	}
	weights, out = Softmax(a.Graph, scores), Zeros(a.NumDst, heads, width)
	for _, operand := range a.Operands {
		grads = append(grads, Zeros(operand.Shape...))
	}
	weightGrads := make([]float64, len(weights.Data))
	for i, weight := range weights.Data {
		u, v := ends(i)
		for c := range width {
			out.Data[v*width+c] += weight * mask(i) * value.Data[u*width+c]
			if gradOut != nil {
				grads[2].Data[u*width+c] += weight * mask(i) * gradOut[v*width+c]
				weightGrads[i] += mask(i) * value.Data[u*width+c] * gradOut[v*width+c]
			}
		}
	}
	for i, grad := range SoftmaxGrad(a.Graph, weights, weightGrads).Data {
		u, v := ends(i)
		if grad *= slopes[i]; len(grads) > 3 {
			grads[3].Data[i] = grad
		}
		for c := range depth {
			bySrc, byDst := 1.0, 1.0
			if a.Dot {
				bySrc, byDst = dst.Data[v*depth+c]*scale, src.Data[u*depth+c]*scale
			}
			grads[0].Data[u*depth+c] += grad * bySrc
			grads[1].Data[v*depth+c] += grad * byDst
		}
	}
	return out, weights, grads
}
