package nn

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/edgewise/edgewise/autodiff"
	"github.com/edgewise/edgewise/graph"
	"github.com/edgewise/edgewise/internal/core/dtype"
	"github.com/edgewise/edgewise/internal/core/expr"
	"github.com/edgewise/edgewise/internal/core/flow"
	"github.com/edgewise/edgewise/internal/core/index"
	"github.com/edgewise/edgewise/internal/frontend/symbolic"
	"github.com/edgewise/edgewise/internal/sys/fault"
	"github.com/edgewise/edgewise/internal/tensor"
	"github.com/edgewise/edgewise/internal/tensor/loss"
	"github.com/edgewise/edgewise/ndarray"
	"github.com/edgewise/edgewise/shape"
)

// CrossEntropy is the mean of -log softmax(logits)[label] over the rows of a
// matrix. Labels are int64, and a negative one masks its row.
func CrossEntropy(logits, labels autodiff.Value) autodiff.Value {
	return apply(crossEntropy, logits, labels)
}

// WeightedCrossEntropy is [CrossEntropy] with a constant weight for each class. As in
// PyTorch, it divides by the sum of the labelled rows' weights.
func WeightedCrossEntropy(logits, labels, classWeights autodiff.Value) autodiff.Value {
	return apply(crossEntropy, logits, labels, classWeights)
}

// MaskLabels returns the labels in int64, with -1 for all but the given nodes.
func MaskLabels[I graph.Index](labels *ndarray.Array, nodes []I) (*ndarray.Array, error) {
	if len(labels.Shape()) != 1 || !dtype.Type(labels.DType()).IsInteger() {
		return nil, fault.Errorf("nn: the labels are %v%v, want a vector of integers", labels.DType(), labels.Shape())
	}
	if err := index.Check("nodes", nodes, labels.Size()); err != nil {
		return nil, fault.Errorf("nn: %w", err)
	}
	all, err := labels.Convert(ndarray.I64)
	if err != nil {
		return nil, err
	}
	masked := slices.Repeat([]int64{-1}, labels.Size())
	for _, node := range nodes {
		masked[node] = elements[int64](all)[node]
	}
	return ndarray.From(masked)
}

var crossEntropy = symbolic.Op{Name: "CrossEntropy", Infer: inferCrossEntropy, Build: buildCrossEntropy}

// The operands of a loss. The weights may be left out.
const (
	predictionsOperand = iota
	targetsOperand
	weightsOperand
)

func inferCrossEntropy(in []symbolic.Type, _ shape.Bounds) (symbolic.Type, error) {
	logits, labels := in[predictionsOperand], in[targetsOperand]
	switch {
	case len(logits.Bounds) != 2 || len(labels.Bounds) != 1 || !symbolic.MayEqual(logits.Bounds[0], labels.Bounds[0]):
		return logits, fmt.Errorf("the logits have shape %v and the labels %v, want (rows, classes) and (rows)",
			logits.Bounds, labels.Bounds)
	case labels.DType != dtype.I64:
		return logits, fmt.Errorf("the labels have dtype %v, want int64", labels.DType)
	}
	return logits.WithBounds(), cmp.Or(checkFloats(logits), checkLossWeights(in, logits.Bounds[1]))
}

// buildCrossEntropy reads only the labelled rows, so the others take no time and may hold anything.
func buildCrossEntropy(c *symbolic.Context) *tensor.Node {
	logits := c.In[predictionsOperand]
	labels := c.WithRows(c.In[targetsOperand], logits.Rows())
	classes := c.Length(logits.Dims[1])
	labels.Compute(flow.Less, classes).
		Check("row %v has the label %v, want less than the %v classes", c.Iota(labels.Rows()), labels, classes)

	labelled := tensor.Index{Entries: c.Integer(-1).Compute(flow.Less, labels).Nonzero()}
	labels = labels.Take(labelled)
	weights := lossWeights(c, logits.Dims[1])
	total := c.Length(labelled.Length())
	if len(c.In) > weightsOperand {
		total = weights.Broadcast(logits.Dims[1]).Take(tensor.Index{Entries: labels}).Sum(0)
	}
	total.Convert(dtype.Bool).Check("no row has a label that counts, so there is no mean")
	return loss.CrossEntropy(logits.Take(labelled), labels, weights)
}

// checkFloats wants one of the types that the layers compute in.
func checkFloats(in ...symbolic.Type) error {
	for _, t := range in {
		if t.DType != dtype.F32 && t.DType != dtype.F64 {
			return fmt.Errorf("the dtype is %v, want f32 or f64", t.DType)
		}
		if t.DType != in[0].DType {
			return fmt.Errorf("the dtypes are %v and %v, want the same", in[0].DType, t.DType)
		}
	}
	return nil
}

// checkLossWeights wants one weight, or one for each column, if there are any.
func checkLossWeights(in []symbolic.Type, columns shape.Dim) error {
	if len(in) <= weightsOperand {
		return nil
	}
	weights, want := in[weightsOperand], in[predictionsOperand].DType
	count := weights.Count()
	if weights.DType != want || !symbolic.MayEqual(count, columns) && count != shape.Fixed(1) {
		return fmt.Errorf("the weights are %v, want one of %v for each of the %v columns", weights, want, columns)
	}
	return nil
}

// lossWeights returns a loss's weights as a constant that broadcasts over the columns. Without any, that is 1.
func lossWeights(c *symbolic.Context, columns tensor.Size) *tensor.Node {
	if len(c.In) <= weightsOperand {
		return c.In[predictionsOperand].Number(1)
	}
	if c.Types[weightsOperand].Count() == shape.Fixed(1) {
		columns = tensor.One
	}
	weights := c.WithRows(c.In[weightsOperand].Detach().Flat(), columns)

	weight, no := tensor.Arg(0), expr.Const(0)
	isFinite := expr.Select(expr.Less(weight, expr.Const(math.Inf(1))), expr.Const(1), no)
	tensor.Map(expr.Select(expr.Less(weight, no), no, isFinite), weights).
		Check("weight %v is %v, want a finite number from 0 up", c.Iota(columns), weights)
	return weights
}
