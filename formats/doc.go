// Package formats reads graphs and features from the files that people have:
// edge lists, tables, Parquet, GraphML, Matrix Market, npy, npz and safetensors,
// compressed or not. It writes npy, CSV and safetensors.
//
// [Open] recognises a file by its content. Where a file could mean two things,
// the error names the option that settles it. What a reader skips or guesses
// is listed in its result's Notes.
package formats
