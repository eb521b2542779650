// Package cuda runs Edgewise's kernels and exported models on NVIDIA GPUs.
//
// It opens the driver at run time, so a program needs neither cgo nor the CUDA toolkit. Its calls mirror those of
// packages edgewise and model, for arrays and graphs that stay on the device:
//
//	device, err := cuda.Open(0)
//	g, err := device.UploadGraph(hostGraph)
//	x, err := device.Upload(hostFeatures)
//	y, err := cuda.Reduce(g, edgewise.Sum, cuda.Src(x))
//	result, err := y.Download()
//
// The garbage collector does not see the device's memory. Close each array, graph, plan, model and session when you
// are done with it, or close the device, which frees them all.
//
// A call returns when the device has finished. Goroutines may share everything here, and their calls on one device take
// turns. On one device, results have the same bits in every run.
package cuda
