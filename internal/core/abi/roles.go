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

// Helper is a kernel that programs and the executor need beside those of a message. The formulas are in package space.
type Helper uint8

// The executor itself needs those up to Divide.
const (
	NoHelper Helper = iota
	// Copy goes from the wide type to itself, Store from that to the data's, and Widen back.
	Copy
	Store
	StoreAdd
	Widen
	Divide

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

	NumHelpers
)

// Helpers holds the variants of each, best first. Those that its owner never needs may be left out.
type Helpers [NumHelpers][]Variant

func (h Helper) String() string {
	return [NumHelpers]string{
		"NoHelper", "Copy", "Store", "StoreAdd", "Widen", "Divide",
		"AdditiveScore", "AdditiveScoreBiased", "AdditiveScoreGrad", "AdditiveScoreBiasedGrad",
		"DotScore", "DotScoreBiased", "Rescale",
		"RowMax", "RowSum", "ExpShifted", "Normalize", "RowDot", "SoftmaxGrad", "WeightedSum", "EdgeDot",
	}[h]
}
