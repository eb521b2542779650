package abi

// Role names an array in a formula, so that the generator and the planner
// agree on it wherever canonical ordering moves it.
type Role string

// The roles in binary reduce and its gradients.
const (
	LHS Role = "lhs"
	RHS Role = "rhs"
	// Grad is the gradient of the result.
	Grad Role = "grad"
	// Scale is a factor: one over the degree for a mean, or attention's slope or temperature.
	Scale Role = "scale"
	// Rank is an edge's place within its row, and Winner the rank that a max or min chose.
	Rank   Role = "rank"
	Winner Role = "winner"
	// Product and Others are the two states of FoldProdOthers.
	Product Role = "product"
	Others  Role = "others"
)

// The further roles in helpers.
const (
	// Value is a helper's main input.
	Value Role = "value"
	// Old is the output's present contents.
	Old  Role = "old"
	Bias Role = "bias"
	// Weight is a softmax's result.
	Weight Role = "weight"
	// PerRow is a statistic of the edge's row.
	PerRow Role = "perRow"
)

// Helper is a kernel outside the binary-reduce space. The formulas are in package space.
type Helper uint8

// The helpers that write results, and those that make up softmax and attention.
const (
	Store Helper = iota
	StoreAdd
	Widen
	AdditiveScore
	AdditiveScoreBiased
	AdditiveScoreGrad
	AdditiveScoreBiasedGrad
	DotScore
	DotScoreBiased
	Rescale
	RowMax
	RowSum
	ExpShifted
	Normalize
	RowDot
	SoftmaxGrad
	WeightedSum
	EdgeDot

	// The helpers of package ndarray follow. The element-wise ones take their
	// operands as LHS and RHS, and their parameters as Scale and Bias.

	ArrayAdd
	ArraySub
	ArrayMul
	ArrayDiv
	ArrayMod
	ArrayHypot
	ArrayMin
	ArrayMax
	ArrayScaledAdd
	ArrayReLU
	ArrayLeakyReLU
	ArrayELU
	ArraySigmoid
	ArrayTanh
	ArrayExp
	ArrayLog
	ArraySqrt
	// ArrayWhere is RHS where LHS is positive, and RHS times Scale elsewhere.
	ArrayWhere
	ArrayNarrow
	AxisSum
	AxisMax
	LastAxisSum

	NumHelpers
)
