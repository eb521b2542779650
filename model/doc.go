// Package model runs a model that PyTorch has exported, such as any of PyG's:
//
//	torch.export.save(torch.export.export(model.eval(), (x, edge_index), dynamic_shapes=...), "model.pt2")
//
// [Load] compiles the file into sweeps over nodes and edges, which store no messages.
// A [Model] runs from any number of goroutines. A [Session] belongs to one: it also
// gives gradients, and allocates nothing when it runs again. With [Model.Apply], the
// model is a function inside a program of package autodiff.
//
// Errors over a file or an input match edgewise.ErrInvalid, or edgewise.ErrTooLarge.
package model
