// Package nn has the layers, losses and optimisers of graph neural networks,
// with PyG's formulas and the names of its weights.
//
// A layer's constructor puts its weights in a [Store], and its Forward adds it
// to an autodiff program. Neither returns an error: [Store.Err] and
// autodiff.Prepare report the first. A [Model] is a ready-made stack of GCN,
// GraphSAGE or GAT layers, and a [Predictor] serves any layers.
package nn
